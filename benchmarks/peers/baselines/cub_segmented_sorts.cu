#include <cub/device/device_segmented_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>

#include "cub_call.cuh"

namespace peers {

// CUB gives each segment to part of a warp or to a block, by its length. The host waits for those counts.
void cub_segmented_sort(Context& context, const SegmentedPairs& pairs) {
  call_cub(context, [&](void* scratch, size_t& bytes, cudaStream_t stream) {
    return cub::DeviceSegmentedSort::StableSortPairs(
        scratch, bytes, pairs.keys, pairs.sorted_keys, pairs.values, pairs.sorted_values, pairs.size,
        pairs.segments, pairs.offsets, pairs.offsets + 1, stream);
  });
}

// CUB gives each segment to one block.
void cub_segmented_radix_sort(Context& context, const SegmentedPairs& pairs) {
  call_cub(context, [&](void* scratch, size_t& bytes, cudaStream_t stream) {
    return cub::DeviceSegmentedRadixSort::SortPairs(
        scratch, bytes, pairs.keys, pairs.sorted_keys, pairs.values, pairs.sorted_values, pairs.size,
        pairs.segments, pairs.offsets, pairs.offsets + 1, 0, 32, stream);
  });
}

}  // namespace peers
