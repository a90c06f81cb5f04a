// Gathers tiles on a GPU, and sorts windows of a few elements. A thread takes each such window through a
// sorting network in its registers.
#include "device/block/halo_tile.cuh"
#include "device/warp/scan.cuh"
#include "device/window.cuh"
#include "rank/methods.h"
#include "rank/network.h"

namespace gpuops::rank {
namespace {

constexpr int kThreads = 256;
constexpr int kItems = 8;  // A thread takes this many, which repays finding where its tile is.

__global__ __launch_bounds__(kThreads) void plan_kernel(Window window, WindowLayout layout, WindowPlan plan,
                                                        int span) {
  for (int offset = threadIdx.x; offset <= span; offset += kThreads) plan.is_inside[offset] = 0;
  if (threadIdx.x == 0) *plan.totals = {};
  __syncthreads();
  const auto add = [&](WindowRun<int64_t> run) {
    plan.add(run, layout, [](int& total, int amount) { return atomicAdd(&total, amount); });
  };
  for_each_run(window, layout, threadIdx.x, kThreads, add);
  __syncthreads();
  // The host cannot refuse an empty footprint that is in GPU memory. Such a footprint stands for its centre.
  if (threadIdx.x == 0 && plan.totals->area == 0) add({0, layout.row_pitch});
}

// Gives each warp a share of one tile's items.
class Shares {
 public:
  Shares(const Batch& batch, int items)
      : warps_(batch.count * ceil_div(items, kItems * kWarpSize)), per_tile_(warps_ / batch.count, warps_) {}

  LaunchShape shape() const { return {ceil_div(warps_, kThreads / kWarpSize), kThreads}; }

  __device__ bool has_one() const { return warp() < warps_; }
  __device__ int64_t tile() const { return per_tile_.quotient(warp()); }
  __device__ int first_item() const {
    return per_tile_.remainder(warp()) * kItems * kWarpSize + lane_index();
  }

 private:
  __device__ static int64_t warp() { return grid_thread_index() / kWarpSize; }

  int64_t warps_;
  Divisor per_tile_;
};

template <class Key>
__global__ __launch_bounds__(kThreads) void gather_kernel(const __grid_constant__ Batch batch, Shares shares,
                                                          ReversibleOrder<Key> key_order) {
  if (!shares.has_one()) return;
  const Tiling& tiling = batch.tiling;
  const HaloTile tile = tiling.tile(batch.first + shares.tile());
  const int first = shares.first_item();
  Key* target = static_cast<Key*>(batch.keys) + shares.tile() * tiling.size;
  load_halo_tile<kItems>(
      tiling, tile, first, kWarpSize, min(first + kItems * kWarpSize, tiling.size),
      extended_volume(tiling, tile, static_cast<const Key*>(batch.filter.input), batch.filter.border),
      [&](int element, Key bits) { target[element] = key_order(bits); });
}

template <class Key, int kSlots>
__global__ __launch_bounds__(kThreads) void sort_windows_kernel(const __grid_constant__ Batch batch,
                                                                Shares shares,
                                                                ReversibleOrder<Key> key_order) {
  using Word = Register<Key>;
  __shared__ int offsets[kSlots];
  const Tiling& tiling = batch.tiling;
  const auto [runs, area] = *batch.plan.totals;
  if (threadIdx.x < kWarpSize) {
    const WindowRun<int> run = lane_index() < runs ? batch.plan.runs[lane_index()] : WindowRun<int>{};
    int slot = warp_scan((run.bottom - run.top) / tiling.row_pitch()).before;
    for (int offset = run.top; offset < run.bottom; offset += tiling.row_pitch()) offsets[slot++] = offset;
  }
  __syncthreads();
  if (!shares.has_one()) return;

  const int rank = batch.filter.wanted.among(area);
  const HaloTile tile = tiling.tile(batch.first + shares.tile());
  const Key* tile_keys = static_cast<const Key*>(batch.keys) + shares.tile() * tiling.size;
  const int first = shares.first_item(), end = min(first + kItems * kWarpSize, tiling.walks);
#pragma unroll 1
  for (int index = first; index < end; index += kWarpSize) {
    const Walk walk = tiling.walk(tile, index);
    if (walk.steps <= 0) continue;
    Word window[1][kSlots];
#pragma unroll
    for (int i = 0; i < kSlots; ++i) window[0][i] = i < area ? tile_keys[walk.corner + offsets[i]] : ~Word(0);
    const auto in_order = sorted<Rectangle{0, 0, kSlots, 1}>(window);
    Word key = in_order.at[0];
#pragma unroll
    for (int i = 1; i < kSlots; ++i) key = i <= rank ? in_order.at[i] : key;
    static_cast<Key*>(batch.filter.output)[walk.output] = key_order.bits_of(key);
  }
}

}  // namespace

void fill_plan(Context& context, const Window& window, const Tiling& tiling, const WindowPlan& plan) {
  launch<plan_kernel>(context, {1, kThreads}, on_device(context, window), tiling.window_layout(), plan,
                      tiling.span());
}

void gather_keys(Context& context, const Batch& batch) {
  const Shares shares(batch, batch.tiling.size);
  visit_width(width_of(batch.filter.dtype), [&]<class Key>(Key) {
    launch<gather_kernel<Key>>(context, shares.shape(), batch, shares,
                               ReversibleOrder<Key>(batch.filter.dtype));
  });
}

void sort_windows(Context& context, const Batch& batch) {
  static_assert(kLargestSortedWindow <= kWarpSize);
  const Shares shares(batch, batch.tiling.walks);
  visit_width(width_of(batch.filter.dtype), [&]<class Key>(Key) {
    const int area = most_area(batch.filter.window);
    const auto run =
        area <= 9 ? launch<sort_windows_kernel<Key, 9>, Batch, Shares, ReversibleOrder<Key>>
        : area <= 16
            ? launch<sort_windows_kernel<Key, 16>, Batch, Shares, ReversibleOrder<Key>>
            : launch<sort_windows_kernel<Key, kLargestSortedWindow>, Batch, Shares, ReversibleOrder<Key>>;
    run(context, shares.shape(), batch, shares, ReversibleOrder<Key>(batch.filter.dtype));
  });
}

}  // namespace gpuops::rank
