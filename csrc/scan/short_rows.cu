// Prefix sums of short rows. A warp takes a row, and walks along it in batches of loads.
#include "scan/strategies.cuh"

namespace gpuops::scan {
namespace {

constexpr int kThreads = 128;
constexpr int kWholeBatch = tuning::kBatch * kWarpSize;

template <class Types>
__global__ __launch_bounds__(kThreads) void short_rows_kernel(Sums sums) {
  using Total = typename Types::Total;
  using Base = typename Types::Base;
  const int64_t row = int64_t(blockIdx.x) * (kThreads / kWarpSize) + uniform_warp_index();
  if (row >= sums.outer) return;
  const int length = sums.length, lane = lane_index();
  const auto* input = static_cast<const typename Types::In*>(sums.input) + row * length + lane;
  auto* output = static_cast<typename Types::Out*>(sums.output) + row * length + lane;

  typename Types::Carry carry = 0;
  const auto add_up_batch = [&](int count) {
    const auto is_inside = [&](int k) { return k * kWarpSize + lane < count; };
    Total elements[tuning::kBatch], in_batch = 0;
#pragma unroll
    for (int k = 0; k < tuning::kBatch; ++k) elements[k] = is_inside(k) ? Total(input[k * kWarpSize]) : 0;
    const Base base = carry;
#pragma unroll
    for (int k = 0; k < tuning::kBatch; ++k) {
      if (k * kWarpSize >= count) break;
      const Prefix<Total> prefix = warp_prefix(elements[k]);
      const Total sum = in_batch + (sums.is_exclusive ? prefix.before : prefix.before + elements[k]);
      if (is_inside(k)) output[k * kWarpSize] = typename Types::Out(base + Base(sum));
      in_batch += prefix.total;
    }
    carry += in_batch, input += kWholeBatch, output += kWholeBatch;
  };

  // A batch of constant size has no branches, so the shuffles of its steps overlap.
  for (int batch = 0; batch < length / kWholeBatch; ++batch) add_up_batch(kWholeBatch);
  add_up_batch(length % kWholeBatch);
}

}  // namespace

void add_up_short_rows(Context& context, const Sums& sums) {
  visit_types(sums, [&]<class Types>(Types) {
    launch<short_rows_kernel<Types>>(context, {ceil_div(sums.outer * kWarpSize, kThreads), kThreads}, sums);
  });
}

}  // namespace gpuops::scan
