#include <cub/device/device_radix_sort.cuh>

#include "cub_call.cuh"

namespace peers {
namespace {

// Not the DoubleBuffer form, which overwrites its input.
template <class Key>
void sort(Context& context, const Key* keys, int size, Key* sorted) {
  call_cub(context, [&](void* scratch, size_t& bytes, cudaStream_t stream) {
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, keys, sorted, size, 0, 8 * sizeof(Key), stream);
  });
}

}  // namespace

void cub_sort_keys(Context& context, const uint32_t* keys, int size, uint32_t* sorted) {
  sort(context, keys, size, sorted);
}

void cub_sort_keys(Context& context, const uint64_t* keys, int size, uint64_t* sorted) {
  sort(context, keys, size, sorted);
}

}  // namespace peers
