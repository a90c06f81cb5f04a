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

// The output is a [slabs, entries, row_units] array of units.
struct OutputShape {
  Divisor entries, row_units;
  int64_t units;
};

template <class Unit, bool kHasSlabs>
__global__ __launch_bounds__(kThreads) void gather_kernel(Gather job, OutputShape shape) {
  const int64_t first = int64_t(blockIdx.x) * kThreads * kInFlight + threadIdx.x, units = shape.units;
  int64_t rows[kInFlight], offsets[kInFlight];
#pragma unroll
  for (int i = 0; i < kInFlight; ++i) {
    const int64_t unit = min(first + i * kThreads, units - 1), row = shape.row_units.quotient(unit);
    const int64_t slab = kHasSlabs ? shape.entries.quotient(row) : 0;
    rows[i] = job.ids.indices[row - slab * job.entries];
    offsets[i] = slab * job.slab_stride + (unit - row * shape.row_units.value()) * sizeof(Unit);
  }
  Unit loaded[kInFlight] = {};
#pragma unroll
  for (int i = 0; i < kInFlight; ++i) {
    if (const int64_t row = job.ids.checked(rows[i], job.rows); row != kNoRow)
      loaded[i] =
          *reinterpret_cast<const Unit*>(static_cast<const char*>(job.input) + row * job.stride + offsets[i]);
  }
#pragma unroll
  for (int i = 0; i < kInFlight; ++i) {
    if (first + i * kThreads < units)
      store_streaming(static_cast<Unit*>(job.output) + first + i * kThreads, loaded[i]);
  }
}

void gather(Context& context, const Gather& job) {
  visit_unit(job.input, job.row_bytes | job.stride | job.slab_stride, [&]<class Unit>(Unit) {
    const int64_t rows = job.slabs * job.entries, row_units = job.row_bytes / sizeof(Unit),
                  units = rows * row_units;
    const OutputShape shape{Divisor(job.entries, rows), Divisor(row_units, units), units};
    visit_flag(job.slabs > 1, [&](auto has_slabs) {
      launch<gather_kernel<Unit, has_slabs>>(context, {ceil_div(units, kThreads * kInFlight), kThreads}, job,
                                             shape);
    });
  });
}

}  // namespace

GPUOPS_EXPORT(take_rows, gather);

}  // namespace gpuops::reduce
