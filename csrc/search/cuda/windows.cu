// Searches long rows for values that are sorted, in either direction, as a merge does.
//
// A first kernel finds the position of every 2,048th value. The values between two of those should lie in the
// *window* between their positions. A block of the second kernel copies its window into shared memory, so the
// row is read about once.
//
// The window is only a guess. It has a margin on both sides, and a position strictly inside it is certainly
// right. If a value lands on its edge, that value's warp searches the whole row.
#include "core/hash.h"
#include "core/search.h"
#include "search/cuda/methods.cuh"
#include "search/cuda/shared_keys.cuh"
#include "search/cuda/value_tile.cuh"

namespace gpuops::search {
namespace {

constexpr int kThreads = 256, kValues = 8, kBlockValues = kThreads * kValues;
constexpr int kLongestShared = 2 * kBlockValues;  // A longer window is searched in place.
constexpr int kMargin = 64;                       // Values that are only nearly sorted mostly stay within it.
constexpr int kSplitThreads = 64;

// All lanes of a warp call this together, each with the index of a value. It says whether the values of each
// group of `width` lanes mostly rise, or mostly fall.
__device__ __forceinline__ bool are_in_order(const Search& search, int64_t index, int width) {
  constexpr int kMostExceptions = 2;
  const double value = read_as<double>(search.values.dtype, search.values.data, index);
  const double previous = shuffle_up(value, 1, width);
  const int rises = __popc(__ballot_sync(kAllLanes, value > previous));
  const int falls = __popc(__ballot_sync(kAllLanes, value < previous));
  return min(rises, falls) <= kMostExceptions;
}

// Every warp gets the same answer. One sample spans a whole row, at places that line up with no period. The
// other is four short stretches, whose values are far enough apart that a little disorder does not show.
__device__ __forceinline__ bool values_look_sorted(const Search& search) {
  constexpr int kStretch = 8, kMostStride = 509;
  const int64_t count = search.rows * search.values.length, spacing = search.values.length / kWarpSize;
  const int64_t far = lane_index() * spacing + (spacing * (hash(uint32_t(lane_index())) >> 16) >> 16);
  const int64_t near =
      lane_index() / kStretch * (count / 4) + lane_index() % kStretch * min(count / kWarpSize, kMostStride);
  return are_in_order(search, far, kWarpSize) & are_in_order(search, near, kStretch);
}

struct Splits {
  int64_t* positions;  // For each row: that of each block's first value, and then that of the last value.
  int64_t per_row;
  int* are_used;
};

template <class Word>
__global__ __launch_bounds__(kSplitThreads) void split_kernel(const __grid_constant__ Searcher<Word> job,
                                                              Splits splits) {
  const bool is_sorted = values_look_sorted(job);
  const int64_t split = grid_thread_index(), row = split / splits.per_row;
  if (split == 0) *splits.are_used = is_sorted;
  if (!is_sorted || row >= job.rows) return;
  const int64_t column = min(split % splits.per_row * kBlockValues, job.values.length - 1);
  const Word bound =
      job.bound_of_any(bits_at(job.values, job.value_width, row * job.values.length + column)).key;
  const Word* elements = job.row(row);
  splits.positions[split] =
      multiway_search(job.sorted.length, [&](int64_t i) { return job.keys(elements[i]) < bound; });
}

// The elements [start, end) of a row. Each search returns whether it could store the warp's positions.
template <class Word>
struct Window {
  using Tile = ValueTile<Word, kValues>;

  const Searcher<Word>& job;
  const Word* row;
  int64_t start, end;

  // All threads of the block call this together.
  __device__ __forceinline__ bool search_in_shared_memory(const Tile& tile) const {
    __syncthreads();  // Another warp may still be searching the window before.
    const SharedKeys<Word> keys(end - start, [&](int i) { return job.keys(row[start + i]); });
    const auto counts = keys.count_below(tile.bounds);
    return store_if_inside(tile, [&](int i) { return counts[i]; });
  }

  __device__ __forceinline__ bool search_in_place(const Tile& tile) const {
    const Word* cursors[kValues];
#pragma unroll
    for (int i = 0; i < kValues; ++i) cursors[i] = row + start;
    tile.advance(cursors, end - start);
    return store_if_inside(tile, [&](int i) { return cursors[i] - (row + start); });
  }

  template <class CountOf>
  __device__ __forceinline__ bool store_if_inside(const Tile& tile, CountOf count_of) const {
    auto least = count_of(0), greatest = least;
#pragma unroll
    for (int i = 1; i < kValues; ++i) least = min(least, count_of(i)), greatest = max(greatest, count_of(i));
    const bool is_on_edge = (least == 0 && start > 0) || (start + greatest == end && end < job.sorted.length);
    if (__any_sync(kAllLanes, is_on_edge)) return false;
    tile.store([&](int i) { return start + count_of(i); });
    return true;
  }
};

template <class Word>
__global__ __launch_bounds__(kThreads, sizeof(Word) == 4 ? 4 : 3) void windows_kernel(
    const __grid_constant__ Searcher<Word> job, Splits splits, RowBlocks blocks) {
  using Tile = ValueTile<Word, kValues>;
  if (!*splits.are_used) return;
  const int64_t* positions = splits.positions + blocks.row() * splits.per_row;
  const int64_t first = blocks.row() * job.values.length, length = job.sorted.length;
  for (int part = blockIdx.x % blocks.per_row; part < splits.per_row - 1; part += blocks.per_row) {
    Window<Word> window{job, job.row(blocks.row()),
                        max(min(positions[part], positions[part + 1]) - kMargin, 0),
                        min(max(positions[part], positions[part + 1]) + kMargin, length)};
    const bool fits = window.end - window.start <= kLongestShared;
    if (fits && threadIdx.x == 0) prefetch_to_l2(window.row + window.start, window.end - window.start);
    const Tile tile(job, first + int64_t(part) * kBlockValues + warp_index() * Tile::kSize,
                    first + job.values.length);
    if (fits && window.search_in_shared_memory(tile)) continue;
    for (bool has_failed = fits;; has_failed = true) {
      if (has_failed) window.start = 0, window.end = length;
      if (window.search_in_place(tile)) break;
    }
  }
}

}  // namespace

const int* search_by_windows(Context& context, const Search& search) {
  const int64_t per_row = ceil_div(search.values.length, kBlockValues) + 1;
  const Splits splits{context.scratch<int64_t>(search.rows * per_row), per_row, context.scratch<int>(1)};
  visit_wide(search.sorted.dtype, [&]<class Word>(Word) {
    const Searcher<Word> job(search);
    launch<split_kernel<Word>>(context, {ceil_div(search.rows * per_row, kSplitThreads), kSplitThreads}, job,
                               splits);
    // The grid is only a few waves, so that it costs little if it has nothing to do.
    constexpr int kBytes = kLongestShared * sizeof(Word);
    const auto blocks =
        RowBlocks::of(search, 4 * current_device().resident_blocks(kThreads, kBytes), kBlockValues);
    launch<windows_kernel<Word>>(context, {search.rows * blocks.per_row, kThreads, kBytes}, job, splits,
                                 blocks);
  });
  return splits.are_used;
}

}  // namespace gpuops::search
