#include <cub/device/device_radix_sort.cuh>

#include "cub_call.cuh"

namespace peers {

void cub_sort_pairs(Context& context, const uint32_t* keys, const int* values, int size,
                    uint32_t* sorted_keys, int* sorted_values) {
  call_cub(context, [&](void* scratch, size_t& bytes, cudaStream_t stream) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, sorted_keys, values, sorted_values, size, 0,
                                           32, stream);
  });
}

}  // namespace peers
