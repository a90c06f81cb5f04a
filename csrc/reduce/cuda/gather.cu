// Gathers rows. Threads take consecutive units of the output, whatever the width of a row, so that the stores
// are always coalesced, and each has several loads in flight.
#include "core/divisor.h"
#include "device/launch.cuh"
#include "device/warp/lanes.cuh"
#include "reduce/api.h"

namespace gpuops::reduce {
namespace {

constexpr int kThreads = 256, kInFlight = 4;

// The output passes through L2 first in line for eviction, which leaves the cache to the rows that are read.
template <class Unit>
__device__ void store_streaming(Unit* address, Unit unit) {
  using Word =
      std::conditional_t<sizeof(Unit) == 16, uint4, std::conditional_t<sizeof(Unit) == 8, uint2, Unit>>;
  __stcs(reinterpret_cast<Word*>(address), bit_cast<Word>(unit));
}

template <class Unit>
__global__ __launch_bounds__(kThreads) void gather_kernel(Gather job, Divisor row_units, int64_t units) {
  const int64_t first = int64_t(blockIdx.x) * kThreads * kInFlight + threadIdx.x;
  int64_t rows[kInFlight], columns[kInFlight];
#pragma unroll
  for (int i = 0; i < kInFlight; ++i) {
    const int64_t unit = min(first + i * kThreads, units - 1), entry = row_units.quotient(unit);
    rows[i] = job.ids.indices[entry], columns[i] = unit - entry * row_units.value();
  }
  Unit loaded[kInFlight] = {};
#pragma unroll
  for (int i = 0; i < kInFlight; ++i) {
    if (const int64_t row = job.ids.checked(rows[i], job.rows); row != kNoRow)
      loaded[i] =
          reinterpret_cast<const Unit*>(static_cast<const char*>(job.input) + row * job.stride)[columns[i]];
  }
#pragma unroll
  for (int i = 0; i < kInFlight; ++i) {
    if (first + i * kThreads < units)
      store_streaming(static_cast<Unit*>(job.output) + first + i * kThreads, loaded[i]);
  }
}

void gather(Context& context, const Gather& job) {
  visit_unit(job.input, job.row_bytes | job.stride, [&]<class Unit>(Unit) {
    const int64_t row_units = job.row_bytes / sizeof(Unit), units = job.entries * row_units;
    launch<gather_kernel<Unit>>(context, {ceil_div(units, kThreads * kInFlight), kThreads}, job,
                                Divisor(row_units, units), units);
  });
}

}  // namespace

GPUOPS_EXPORT(take_rows, gather);

}  // namespace gpuops::reduce
