// Plans the window and gathers the tiles on a GPU, and sorts windows of a few elements.
#include "core/key_order.h"
#include "device/upload.cuh"
#include "device/warp/scan.cuh"
#include "rank/network.h"
#include "rank/tiling.h"

namespace gpuops::rank {
namespace {

constexpr int kThreads = 256;
constexpr int kItems = 8;  // For each thread: enough to repay working out where its tile is.

__global__ __launch_bounds__(kThreads) void plan_kernel(Planner planner, Plan plan, int span) {
  for (int offset = threadIdx.x; offset <= span; offset += kThreads) plan.is_inside[offset] = 0;
  if (threadIdx.x == 0) *plan.totals = {};
  __syncthreads();
  const auto fetch_add = [](int& total, int amount) { return atomicAdd(&total, amount); };
  for (int column = threadIdx.x; column < planner.columns(); column += kThreads)
    planner.add_column(plan, column, fetch_add);
  __syncthreads();
  if (threadIdx.x == 0) planner.finish(plan, fetch_add);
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

__device__ __noinline__ int64_t index_beside(const Batch& batch, int64_t volume_start, Position at) {
  return batch.tiling.index_of({volume_start}, batch.tiling.brought_inside(at, batch.filter.border));
}

template <class Key>
__global__ __launch_bounds__(kThreads) void gather_kernel(const __grid_constant__ Batch batch, Shares shares,
                                                          Keys<Key> keys) {
  if (!shares.has_one()) return;
  const Tiling& tiling = batch.tiling;
  const Tile tile = tiling.tile(batch.first + shares.tile());
  const int first = shares.first_item();
  Key loaded[kItems];
#pragma unroll
  for (int k = 0; k < kItems; ++k) {
    const Position at = tiling.position(tile, min(first + k * kWarpSize, tiling.size - 1));
    const int64_t index =
        tiling.is_inside(at) ? tiling.index_of(tile, at) : index_beside(batch, tile.volume_start, at);
    loaded[k] = static_cast<const Key*>(batch.filter.input)[index];
  }
  Key* target = static_cast<Key*>(batch.keys) + shares.tile() * tiling.size + first;
#pragma unroll
  for (int k = 0; k < kItems; ++k) {
    if (first + k * kWarpSize < tiling.size) target[k * kWarpSize] = keys.of(loaded[k]);
  }
}

template <class Key, int kSlots>
__global__ __launch_bounds__(kThreads) void sort_windows_kernel(const __grid_constant__ Batch batch,
                                                                Shares shares, Keys<Key> keys) {
  using Word = Register<Key>;
  __shared__ int offsets[kSlots];
  const Tiling& tiling = batch.tiling;
  const auto [runs, area] = *batch.plan.totals;
  if (threadIdx.x < kWarpSize) {
    const Plan::Run run = lane_index() < runs ? batch.plan.runs[lane_index()] : Plan::Run{};
    int slot = warp_scan((run.bottom - run.top) / tiling.row_pitch()).before;
    for (int offset = run.top; offset < run.bottom; offset += tiling.row_pitch()) offsets[slot++] = offset;
  }
  __syncthreads();
  if (!shares.has_one()) return;

  const int rank = batch.filter.wanted.among(area);
  const Tile tile = tiling.tile(batch.first + shares.tile());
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
    static_cast<Key*>(batch.filter.output)[walk.output] = keys.bits_of(key);
  }
}

}  // namespace

Plan make_plan(Context& context, const Window& given, const Tiling& tiling) {
  Window window = given;
  if (window.is_footprint_on_host) window.footprint = upload(context, window.footprint, window.extent.size());
  const Plan plan(context, window, tiling);
  launch<plan_kernel>(context, {1, kThreads}, Planner(window, tiling), plan, tiling.span());
  return plan;
}

void gather_keys(Context& context, const Batch& batch) {
  const Shares shares(batch, batch.tiling.size);
  visit_width(width_of(batch.filter.dtype), [&]<class Key>(Key) {
    launch<gather_kernel<Key>>(context, shares.shape(), batch, shares, Keys<Key>(batch.filter.dtype));
  });
}

void sort_windows(Context& context, const Batch& batch) {
  static_assert(kLargestSortedWindow <= kWarpSize);
  const Shares shares(batch, batch.tiling.walks);
  visit_width(width_of(batch.filter.dtype), [&]<class Key>(Key) {
    const int area = batch.filter.most_area;
    const auto run = area <= 9 ? launch<sort_windows_kernel<Key, 9>, Batch, Shares, Keys<Key>>
                     : area <= 16
                         ? launch<sort_windows_kernel<Key, 16>, Batch, Shares, Keys<Key>>
                         : launch<sort_windows_kernel<Key, kLargestSortedWindow>, Batch, Shares, Keys<Key>>;
    run(context, shares.shape(), batch, shares, Keys<Key>(batch.filter.dtype));
  });
}

}  // namespace gpuops::rank
