// The least and greatest finite values of rows, left on the device for a later kernel to read.
//
// Each thread keeps the extremes of what it reads. Lanes that read the same row then merge theirs, and one of
// them offers the result to the row's SharedExtremes, with an atomic maximum. Nothing depends on the order.
//
// The caller says how values are read. Its Reader has the type Float, the block size kThreads, and the method
// `read(scan)`, which every thread calls. That calls `scan(row, values)` for each row that the thread works
// on, together with the rest of its warp, and `values(add)` calls `add(x)` for the thread's share of the row.
// Lanes may name different rows. An idle lane names any row and adds nothing.
#pragma once

#include "core/range.h"
#include "device/atomic.cuh"
#include "device/launch.cuh"
#include "device/warp/reduce.cuh"

namespace gpuops {

template <class Float>
__device__ __forceinline__ void publish_extremes(SharedExtremes* shared, Extremes<Float> seen) {
  const SharedExtremes encoded = SharedExtremes::of(seen);
  atomic_max(&shared->negated_least, encoded.negated_least);
  atomic_max(&shared->greatest, encoded.greatest);
}

struct MergeExtremes {
  static constexpr bool kCommutes = true;
  template <class Float>
  __device__ Extremes<Float> operator()(Extremes<Float> a, Extremes<Float> b) const {
    return a.merge(b), a;
  }
};

// All lanes of a warp call this, with what they have seen of one row.
template <class Float>
__device__ __forceinline__ void publish_warp_extremes(SharedExtremes* shared, Extremes<Float> seen) {
  seen = warp_reduce(seen, MergeExtremes{});
  if (lane_index() == 0) publish_extremes(shared, seen);
}

// All lanes of a warp call this, each with what it has seen of its own row.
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
