// Gathers wide rows, and the rows of views. The positions of the kept rows have been listed, so the output
// can be shared out evenly: each thread works out where its own units of the output come from. The time and
// the memory therefore depend on what is kept, and not on the size of the input.
#include "compact/methods.h"
#include "device/launch.cuh"

namespace gpuops::compact {
namespace {

constexpr int kThreads = 128;
constexpr int kBatch = 8;  // Loads that a thread has in flight.

template <class Moved>
__global__ __launch_bounds__(kThreads) void copy_kernel(const __grid_constant__ RowSource source,
                                                        const int64_t* positions, PaddedOutput output) {
  const int64_t first = int64_t(blockIdx.x) * kThreads * kBatch + threadIdx.x,
                end = output.size * source.units_per_row.value();
  if (first >= end) return;
  const Moved* data = static_cast<const Moved*>(source.data);
  const Moved fill = bit_cast<FullVec<Moved>>(output.fill)[0];
  const auto address_of = [&](int64_t unit) {
    const int64_t offset = source.offset_of(unit, positions);
    return offset < 0 ? nullptr : data + offset;
  };

  Moved batch[kBatch];
  if (source.units_left_in_run(first) > (kBatch - 1) * kThreads) {
    const Moved* run = address_of(first);
#pragma unroll
    for (int k = 0; k < kBatch; ++k) batch[k] = run ? run[k * kThreads] : fill;
  } else {
    const Moved* addresses[kBatch];
#pragma unroll
    for (int k = 0; k < kBatch; ++k) addresses[k] = address_of(min(first + k * kThreads, end - 1));
#pragma unroll
    for (int k = 0; k < kBatch; ++k) batch[k] = addresses[k] ? *addresses[k] : fill;
  }
#pragma unroll
  for (int k = 0; k < kBatch; ++k) {
    if (first + k * kThreads < end) static_cast<Moved*>(output.data)[first + k * kThreads] = batch[k];
  }
}

}  // namespace

void gather_by_position(Context& context, const RowSource& source, const int64_t* positions,
                        const PaddedOutput& output) {
  const int64_t blocks = ceil_div<int64_t>(output.size * source.units_per_row.value(), kThreads * kBatch);
  visit_unit(nullptr, source.unit_bytes, [&]<class Moved>(Moved) {
    launch<copy_kernel<Moved>>(context, {blocks, kThreads}, source, positions, output);
  });
}

}  // namespace gpuops::compact
