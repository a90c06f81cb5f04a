#include <cub/device/device_radix_sort.cuh>

#include "cub_call.cuh"

namespace peers {

// CUB's DoubleBuffer overload is not used, since it overwrites its input and ours does not.
template <class Key, class Count>
void cub_sort_keys(Context& context, const Key* keys, int size, Key* sorted) {
  call_cub(context, [&](void* scratch, size_t& bytes, cudaStream_t stream) {
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, keys, sorted, Count(size), 0, 8 * sizeof(Key),
                                          stream);
  });
}

template void cub_sort_keys<uint32_t, int>(Context&, const uint32_t*, int, uint32_t*);
template void cub_sort_keys<uint32_t, size_t>(Context&, const uint32_t*, int, uint32_t*);
template void cub_sort_keys<int, int>(Context&, const int*, int, int*);
template void cub_sort_keys<int, size_t>(Context&, const int*, int, int*);
template void cub_sort_keys<uint64_t, int>(Context&, const uint64_t*, int, uint64_t*);

}  // namespace peers
