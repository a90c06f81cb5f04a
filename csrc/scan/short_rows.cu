// Prefix sums of short rows. A warp takes a row, or several rows of fewer than 32 elements side by side.
#include <bit>

#include "scan/strategies.cuh"

namespace gpuops::scan {
namespace {

constexpr int kThreads = 128;

template <class Types>
__global__ __launch_bounds__(kThreads) void short_rows_kernel(Sums sums, int lane_bits) {
  using Total = typename Types::Total;
  using Base = typename Types::Base;
  const int lanes = 1 << lane_bits, length = sums.length, position = threadIdx.x & (lanes - 1);
  const int64_t row = grid_thread_index() >> lane_bits;
  const int end = row < sums.outer ? length : 0;  // Spare lanes still take part in shuffles.
  const auto* input = static_cast<const typename Types::In*>(sums.input) + row * length;
  auto* output = static_cast<typename Types::Out*>(sums.output) + row * length;

  typename Types::Carry carry = 0;
  for (int first = 0; first < length; first += tuning::kBatch * lanes) {
    Total elements[tuning::kBatch], in_batch = 0;
#pragma unroll
    for (int k = 0; k < tuning::kBatch; ++k) {
      const int i = first + k * lanes + position;
      elements[k] = i < end ? Total(input[i]) : 0;
    }
    const Base base = carry;
#pragma unroll
    for (int k = 0; k < tuning::kBatch; ++k) {
      if (first + k * lanes >= length) break;
      const Prefix<Total> prefix = warp_prefix(elements[k], lanes);
      const Total sum = in_batch + (sums.is_exclusive ? prefix.before : prefix.before + elements[k]);
      if (const int i = first + k * lanes + position; i < end)
        output[i] = typename Types::Out(base + Base(sum));
      in_batch += prefix.total;
    }
    carry += in_batch;
  }
}

}  // namespace

void add_up_short_rows(Context& context, const Sums& sums) {
  const int lane_bits = std::bit_width(uint64_t(min(sums.length, kWarpSize) - 1));
  visit_types(sums, [&]<class Types>(Types) {
    launch<short_rows_kernel<Types>>(context, {ceil_div(sums.outer << lane_bits, kThreads), kThreads}, sums,
                                     lane_bits);
  });
}

}  // namespace gpuops::scan
