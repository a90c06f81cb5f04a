// Sorts out ragged rows by their length, in one kernel that reads the offsets. It lists the segments that
// need a block or more, and marks where each segment starts, for the warps that pack the short ones together.
#include "device/grid/head_flags.cuh"
#include "device/launch.cuh"
#include "sort/cuda/methods.cuh"

namespace gpuops::sort {
namespace {

__global__ void classify_kernel(Segments segments, const __grid_constant__ SegmentClasses classes) {
  const SegmentHeads& heads = classes.heads;
  flag_offsets(segments, heads.words, [&](int64_t i, int64_t start) {
    if (i == 0) heads.bounds[0] = start;
    if (i == segments.count) heads.bounds[1] = start;
    const int64_t length = i < segments.count ? segments.offset(i + 1) - start : 0;
    if (length < 0) store_relaxed(heads.are_falling, 1);
    if (length <= classes.longer_than[0]) return;
    const SegmentList& list =
        classes.lists[(length > classes.longer_than[1]) + (length > classes.longer_than[2])];
    // Only segments that overlap can overfill a list.
    if (const uint32_t entry = atomicAdd(list.count, 1); entry < list.capacity)
      list.entries[entry] = {start, length};
  });
}

}  // namespace

void classify_segments(Context& context, const Segments& segments, SegmentClasses& classes) {
  // The header and the heads are one allocation, so that one launch clears them.
  struct Header {
    int64_t bounds[2];
    uint32_t are_falling, counts[SegmentClasses::kLists];
  };
  // Warps read a tile's worth of bits beyond the end.
  const int64_t head_words = (segments.elements + kLongestPackedRow) / 32 + 2;
  auto* header =
      reinterpret_cast<Header*>(cleared_scratch<uint32_t>(context, sizeof(Header) / 4 + head_words));
  classes.heads = {reinterpret_cast<uint32_t*>(header + 1), header->bounds, &header->are_falling};
  for (int i = 0; i < SegmentClasses::kLists; ++i) {
    const int64_t capacity = min(segments.count, segments.elements / (classes.longer_than[i] + 1));
    classes.lists[i] = {context.scratch<SegmentList::Segment>(capacity), header->counts + i,
                        &header->are_falling, capacity};
  }
  launch<classify_kernel>(context, grid_stride_shape(segments.count + 1), segments, classes);
}

}  // namespace gpuops::sort
