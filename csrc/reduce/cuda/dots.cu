// Dot products of gathered rows, which sparse libraries call SDDMM. A few lanes share each product, or a
// whole block if it is long. They add their parts in a fixed order.
#include <bit>

#include "core/divisor.h"
#include "device/block/reduce.cuh"
#include "device/launch.cuh"
#include "reduce/cuda/load_rows.cuh"
#include "reduce/reducers.h"

namespace gpuops::reduce {
namespace {

constexpr int kThreads = 256;

// Each lane reads about this many vectors of each row, which are all in flight together.
constexpr int kVectorsPerLane = 4;

template <class T, int N>
__global__ __launch_bounds__(kThreads) void dots_kernel(Dots job, Divisor per_entry, int64_t vectors,
                                                        int lanes) {
  using Value = std::conditional_t<sizeof(T) == 8, double, float>;
  const int64_t product = grid_thread_index() >> (__ffs(lanes) - 1), entry = per_entry.quotient(product);
  const int lane = threadIdx.x & (lanes - 1);
  const bool is_inside = entry < job.entries;
  const int64_t a_row = is_inside ? job.a_ids.row_of(entry, job.a.count) : kNoRow;
  const int64_t b_row = is_inside ? job.b_ids.row_of(entry, job.b.count) : kNoRow;
  Value sum = 0;
  if (a_row != kNoRow && b_row != kNoRow) {
    const auto part_of = [&](const Rows& rows, int64_t row) {
      const T* start = static_cast<const T*>(rows.data) + row * rows.stride;
      return reinterpret_cast<const Vec<T, N>*>(start) + (product - entry * job.per_entry) * vectors;
    };
    const Vec<T, N>*a = part_of(job.a, a_row), *b = part_of(job.b, b_row);
#pragma unroll kVectorsPerLane
    for (int64_t vector = lane; vector < vectors; vector += lanes) {
      const Vec<T, N> x = a[vector], y = b[vector];
#pragma unroll
      for (int i = 0; i < N; ++i) sum += Value(x[i]) * Value(y[i]);
    }
  }
  sum = lanes > kWarpSize ? block_reduce(sum, Add{}) : warp_reduce(sum, Add{}, lanes);
  if (is_inside && lane == 0) static_cast<T*>(job.output)[product] = T(sum);
}

template <class T, int N>
void launch_dots(Context& context, const Dots& job) {
  const int64_t vectors = job.a.width / job.per_entry / N, products = job.entries * job.per_entry;
  const int64_t wanted = max(ceil_div(vectors, kVectorsPerLane), min(vectors, 2));
  const int lanes = wanted >= kThreads ? kThreads : min<int>(std::bit_ceil(uint64_t(wanted)), kWarpSize);
  launch<dots_kernel<T, N>>(context, {ceil_div(products * lanes, kThreads), kThreads}, job,
                            Divisor(job.per_entry, products + kThreads), vectors, lanes);
}

void dots(Context& context, const Dots& job) {
  visit_float_dtype(job.a.dtype, [&]<class T>(T) {
    if constexpr (sizeof(T) < 8) {
      if (has_vectors(job.a) && has_vectors(job.b) && job.a.width / job.per_entry % kVectorSize == 0)
        return launch_dots<T, kVectorSize>(context, job);
    }
    launch_dots<T, 1>(context, job);
  });
}

}  // namespace

GPUOPS_EXPORT(dot_rows, dots);

}  // namespace gpuops::reduce
