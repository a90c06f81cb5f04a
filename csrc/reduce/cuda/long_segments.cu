// The first level of the segmented reduction, for single float32 numbers in segments that are long on
// average.
//
// runs.cuh gives each thread neighbouring numbers, and then scans the threads' results. That suits short
// segments, and here would be most of the work. So a warp takes a tile instead, and looks at 32 segments at a
// time. It reads each long *piece*, which is the part of a segment within the tile, with all its lanes. A
// short piece is read by one lane. The tile's first and last piece go on to the next level, as in runs.cuh.
#include "device/launch.cuh"
#include "device/warp/reduce.cuh"
#include "reduce/cuda/tile.cuh"

namespace gpuops::reduce {
namespace {

constexpr int kThreads = 128, kTile = tuning::kTileOfWarp;

template <class Reducer>
struct Merging {
  static constexpr bool kCommutes = true;
  const Reducer& reducer;

  __device__ float operator()(float a, float b) const { return reducer.merge(a, b); }
};

// All lanes call this for the same piece, and all get its State.
template <class Reducer>
__device__ __forceinline__ float reduce_by_warp(const Reducer& reducer, const float* numbers, int start,
                                                int stop) {
  constexpr int kInFlight = 16;
  float state = reducer.identity();
  for (int first = start / kWarpSize * kWarpSize + lane_index(); first < stop;
       first += kInFlight * kWarpSize) {
    float states[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const int slot = first + i * kWarpSize;
      states[i] = slot >= start && slot < stop ? reducer.add(reducer.identity(), numbers[slot], slot)
                                               : reducer.identity();
    }
    // A tree keeps a long sum accurate.
#pragma unroll
    for (int i = kInFlight - 1; i > 0; --i)
      states[i & (i - 1)] = reducer.merge(states[i & (i - 1)], states[i]);
    state = reducer.merge(state, states[0]);
  }
  return warp_reduce(state, Merging<Reducer>{reducer}, kWarpSize);
}

template <class Reducer>
__global__ __launch_bounds__(kThreads) void long_segments_kernel(const __grid_constant__ Reduction job,
                                                                 Partials edges, bool* are_written) {
  const int64_t tile = grid_thread_index() / kWarpSize, begin = tile * kTile;
  if (begin >= job.entries) return;
  const int size = min<int64_t>(job.entries - begin, kTile);
  const float* numbers = static_cast<const float*>(job.input.data) + begin;
  const Segments& segments = job.groups.segments;
  const Reducer reducer(job);
  const auto pass_on = [&](int edge, int64_t key, int count, float state) {
    const int64_t row = 2 * tile + edge;
    edges.keys[row] = key, edges.counts[row] = count, static_cast<float*>(edges.states)[row] = state;
  };
  // An edge may lie in no segment.
  if (lane_index() < 2) pass_on(lane_index(), segments.count, 0, reducer.identity());
  __syncwarp();

  for (int64_t first = max(warp_count_offsets(segments, begin) - 1, 0); first < segments.count;) {
    const int64_t segment = first + lane_index();
    const auto slot_of = [&](int64_t i) {
      return int(clamp(segments.offset(min(i, segments.count)) - begin, 0, size));
    };
    const int start = slot_of(segment), stop = slot_of(segment + 1), count = stop - start;
    if (__any_sync(kAllLanes, count < 0)) return;  // Offsets that fall could make the work quadratic.

    float state = reducer.identity();
    const bool is_long = count > tuning::kLongestPieceOfLane;
    for (int slot = start; slot < stop && !is_long; ++slot) state = reducer.add(state, numbers[slot], slot);
    for (uint32_t lanes = __ballot_sync(kAllLanes, is_long); lanes; lanes &= lanes - 1) {
      const int lane = __ffs(lanes) - 1;
      const float theirs = reduce_by_warp(reducer, numbers, shuffle(start, lane), shuffle(stop, lane));
      if (lane_index() == lane) state = theirs;
    }

    if (count > 0 && (start == 0 || stop == size)) {
      pass_on(start > 0, segment, count, state);
      if (count == size) pass_on(1, segment, 0, reducer.identity());
    } else if (count > 0) {
      const Vec<float, 1> states{state};
      write_results<Reducer>(job, segment, &states, 1, count);
      if (are_written) are_written[segment] = true;
    }

    const int reached = shuffle(stop, kWarpSize - 1);
    if (reached == size) return;
    // A search skips any number of empty segments.
    const bool are_all_empty = __all_sync(kAllLanes, count == 0);
    first = max(first + kWarpSize, are_all_empty ? warp_count_offsets(segments, begin + reached) - 1 : 0);
  }
}

}  // namespace

Partials reduce_long_segments(Context& context, const Reduction& job, bool* are_written) {
  const int64_t tiles = ceil_div(job.entries, kTile);
  const Partials edges = Partials::make<float>(context, 2 * tiles, 1);
  visit_reducer<float>(job, [&]<class Reducer>() {
    if constexpr (std::is_same_v<typename Reducer::State, float>)
      launch<long_segments_kernel<Reducer>>(context, {ceil_div(tiles, kThreads / kWarpSize), kThreads}, job,
                                            edges, are_written);
  });
  return edges;
}

}  // namespace gpuops::reduce
