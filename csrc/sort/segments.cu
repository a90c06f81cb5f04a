// Sorts ragged rows with two sorts of the whole: by key, and then by segment.
#include "sort/segments.h"

#include "device/launch.cuh"
#include "device/search.cuh"

namespace gpuops::sort {
namespace {

// Where the segment of each position starts. A position that is in none is a segment of its own.
template <class Index>
__global__ void starts_kernel(Segments segments, const Index* positions, Index* starts) {
  for (int64_t i = grid_thread_index(); i < segments.elements; i += grid_thread_count()) {
    const int64_t position = positions[i];
    const int64_t passed =
        partition_point(segments.count + 1, [&](int64_t k) { return segments.offset(k) <= position; });
    starts[i] = passed == 0 || passed > segments.count ? position : segments.offset(passed - 1);
  }
}

template <class Index>
void sort_twice(Context& context, const Keys& keys, const Segments& segments, Index* positions) {
  const int64_t count = segments.elements;
  Index *by_key = context.scratch<Index>(count), *starts = context.scratch<Index>(count);
  sort_rows(context, keys, {nullptr, by_key, sizeof(Index)});
  launch<starts_kernel<Index>>(context, grid_stride_shape(count), segments, by_key, starts);
  const DType dtype = sizeof(Index) == 4 ? DType::kUInt32 : DType::kUInt64;
  sort_rows(context, {starts, context.scratch<Index>(count), dtype, keys.rows, false, 0, 8 * sizeof(Index)},
            {by_key, positions, sizeof(Index)});
  gather(context, keys.rows, positions, width_of(keys.dtype), keys.input, keys.output);
}

}  // namespace

void sort_segments(Context& context, const Keys& keys, const Segments& segments, const Payload& payload) {
  if (payload.width == 4) return sort_twice(context, keys, segments, static_cast<uint32_t*>(payload.output));
  sort_twice(context, keys, segments, static_cast<uint64_t*>(payload.output));
}

}  // namespace gpuops::sort
