// Prefix sums down columns of a few elements. A thread takes several columns, to keep loads in flight.
#include "scan/strategies.cuh"

namespace gpuops::scan {
namespace {

constexpr int kThreads = 128;
constexpr int kColumns = tuning::kShortColumnsPerThread;

template <class Types>
__global__ __launch_bounds__(kThreads) void short_columns_kernel(Lines<Types> lines) {
  using Total = typename Types::Total;
  using Base = typename Types::Base;
  const int64_t first = int64_t(blockIdx.x) * kThreads * kColumns + threadIdx.x;
  const int64_t stride = lines.inner * lines.direction;
  const auto is_inside = [&](int k) { return first + k * kThreads < lines.outer * lines.inner; };
  int64_t at[kColumns];
#pragma unroll
  for (int k = 0; k < kColumns; ++k) {
    const int64_t column = first + k * kThreads, outer = lines.outer == 1 ? 0 : column / lines.inner;
    at[k] = column * lines.direction + outer * (lines.length - 1) * stride;
  }

  Total sums[kColumns] = {};
#pragma unroll 1
  for (int left = lines.length; left > 0; --left) {
    Total elements[kColumns];
#pragma unroll
    for (int k = 0; k < kColumns; ++k) elements[k] = is_inside(k) ? Total(lines.input[at[k]]) : 0;
#pragma unroll
    for (int k = 0; k < kColumns; ++k) {
      const Total before = sums[k];
      sums[k] += elements[k];
      const auto sum = rounded_to<typename Types::Out>(Base(lines.is_exclusive ? before : sums[k]));
      if (is_inside(k)) lines.output[at[k]] = sum;
      at[k] += stride;
    }
  }
}

}  // namespace

void add_up_short_columns(Context& context, const Sums& sums) {
  const LaunchShape shape{ceil_div(sums.outer * sums.inner, kThreads * kColumns), kThreads};
  visit_types(sums, [&]<class Types>(Types) {
    launch<short_columns_kernel<Types>>(context, shape, lines_of<Types>(sums));
  });
}

}  // namespace gpuops::scan
