// The least and greatest finite values of rows, left on the device for a later kernel to read.
//
// Each thread keeps the extremes of what it reads. Lanes that read the same row then merge theirs, and one of
// them offers the result to the row's SharedExtremes, with an atomic maximum. Nothing depends on the order.
//
// How values are read is the caller's affair. Its Reader has the type Float, the block size kThreads, and
//   void read(Scan scan)    by every thread: calls `scan(row, values)` for each row that it works on, with
//                           all of its warp. `values(add)` calls `add(x)` for the thread's share of that row.
// Lanes may name different rows, and an idle one names any and adds nothing.
#pragma once

#include "device/atomic.cuh"
#include "device/launch.cuh"

namespace gpuops {

// By a whole warp.
template <class Float>
__device__ __forceinline__ void publish_extremes_by_row(SharedExtremes* of_rows, int64_t row,
                                                        Extremes<Float> seen) {
  if (__all_sync(kAllLanes, row == shuffle(row, 0))) return publish_warp_extremes(of_rows + row, seen);
  // A row's lanes form a list, along which pointers jump. Merging a lane twice does no harm.
  const uint32_t peers = __match_any_sync(kAllLanes, row), later = peers & ~1u << lane_index();
  int next = later ? __ffs(later) - 1 : lane_index();
#pragma unroll
  for (int reach = 1; reach < kWarpSize; reach *= 2) {
    seen.merge(shuffle(seen, next));
    next = shuffle(next, next);
  }
  if (!(peers & lanes_below())) publish_extremes(of_rows + row, seen);
}

template <class Reader>
__global__ __launch_bounds__(Reader::kThreads, 4) void extremes_kernel(const __grid_constant__ Reader reader,
                                                                       SharedExtremes* of_rows) {
  using Float = typename Reader::Float;
  reader.read([&](int64_t row, auto values) {
    Extremes<Float> seen;
    values([&](Float x) { seen.add(x); });
    publish_extremes_by_row(of_rows, row, seen);
  });
}

template <class Reader>
void find_row_extremes(const Context& context, int64_t blocks, const Reader& reader,
                       SharedExtremes* cleared) {
  launch<extremes_kernel<Reader>>(context, {blocks, Reader::kThreads}, reader, cleared);
}

}  // namespace gpuops
