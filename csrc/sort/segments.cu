// Sorts ragged rows. One kernel looks at the offsets, and each segment then goes to the method for its
// length: warps for those that can be packed, a block for each that fits on chip, and sweeps for the rest
// together.
#include "device/atomic.cuh"
#include "device/launch.cuh"
#include "sort/strategies.cuh"
#include "sort/tuning.h"

namespace gpuops::sort {
namespace {

// By length: for a small block, for a large one, and for sweeps.
constexpr int kLists = 3;

struct Plan {
  SegmentHeads heads;
  SegmentList lists[kLists];
  int64_t shortest[kLists];
};

// A thread for each offset, so that no number of empty segments is left to one.
__global__ void plan_kernel(Segments segments, const __grid_constant__ Plan plan) {
  for (int64_t i = grid_thread_index(); i <= segments.count; i += grid_thread_count()) {
    const int64_t start = segments.offset(i);
    if (i == 0) plan.heads.bounds[0] = start;
    if (i == segments.count) plan.heads.bounds[1] = start;
    const int64_t length = i < segments.count ? segments.offset(i + 1) - start : 1;
    if (length < 0) store_relaxed(plan.heads.are_falling, 1);
    if (length > 0) atomicOr(plan.heads.words + start / 32, 1u << start % 32);
    if (length < plan.shortest[0]) continue;
    const SegmentList& list = plan.lists[(length >= plan.shortest[1]) + (length >= plan.shortest[2])];
    // Only segments that overlap can overfill a list.
    if (const uint32_t entry = atomicAdd(list.count, 1); entry < list.most)
      list.entries[entry] = {start, length};
  }
}

}  // namespace

void sort_segments(Context& context, const Keys& keys, const Segments& segments, const Payload& payload) {
  const int longest_short = longest_short_row(width_of(keys.dtype));
  Plan plan{.shortest = {kLongestPackedRow + 1, min(longest_short, tuning::kSmallBucket.records) + 1,
                         longest_short + 1}};

  // One allocation, so that one launch clears it. Warps read a tile's worth of bits beyond the end.
  struct Header {
    int64_t bounds[2];
    uint32_t are_falling, counts[kLists];
  };
  const int64_t head_words = (segments.elements + kLongestPackedRow) / 32 + 2;
  auto* header =
      reinterpret_cast<Header*>(cleared_scratch<uint32_t>(context, sizeof(Header) / 4 + head_words));
  plan.heads = {reinterpret_cast<uint32_t*>(header + 1), header->bounds, &header->are_falling};
  for (int i = 0; i < kLists; ++i) {
    const int64_t most = min(segments.count, segments.elements / plan.shortest[i]);
    plan.lists[i] = {context.scratch<SegmentList::Entry>(most), header->counts + i, &header->are_falling,
                     most};
  }
  launch<plan_kernel>(context, grid_stride_shape(segments.count + 1), segments, plan);

  // Sweeps come first, since between passes they keep narrow indices in any part of the output.
  if (plan.lists[2].most > 0) {
    visit_width(width_of(keys.dtype),
                [&]<class Key>(Key) { sort_long_rows<Key>(context, keys, plan.lists + 2, payload); });
  }
  sort_short_segments(context, keys, plan.lists[1], longest_short, payload);
  visit_width(width_of(keys.dtype), [&]<class Key>(Key) {
    if constexpr (sizeof(Key) >= 4) {
      if (sort_segments_as_buckets<Key>(context, keys, plan.lists[0], payload)) return;
    }
    settle_for("sort.segments.by_digits");
    sort_short_segments(context, keys, plan.lists[0], plan.shortest[1] - 1, payload);
  });
  sort_packed_segments(context, keys, plan.heads, payload);
}

}  // namespace gpuops::sort
