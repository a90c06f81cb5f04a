// Gathers rows. Threads take consecutive units of the output, whatever the width of a row, so that the stores
// are always coalesced, and each has several loads in flight.
//
// A few slabs of single numbers that are far larger than L2, such as the [2, edges] list of a large graph,
// are a special case. A thread takes an entry from all of them, and so reads each id once. If the ids jump
// about, each number would cost an access to memory. The slabs are then interleaved first, so that an entry
// costs one.
#include "core/divisor.h"
#include "core/method.h"
#include "device/launch.cuh"
#include "device/warp/lanes.cuh"
#include "reduce/api.h"
#include "reduce/cuda/tuning.h"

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

constexpr int kFewSlabs = 4;

// A [rows, slabs] copy of the table. Only the device knows whether it was worth making.
template <class Unit>
struct Interleaved {
  Unit* data = nullptr;
  bool* is_made = nullptr;
};

template <class Unit>
__device__ Unit load_unit(const Gather& job, int slab, int64_t row) {
  return *reinterpret_cast<const Unit*>(static_cast<const char*>(job.input) + slab * job.slab_stride +
                                        row * job.stride);
}

// Every warp looks at the same 32 pairs of neighbouring ids, and so decides alike.
template <class Unit>
__global__ __launch_bounds__(kThreads) void interleave_kernel(Gather job, Interleaved<Unit> copy) {
  const int64_t entry = (job.entries - 1) / kWarpSize * lane_index();
  const uint64_t step = uint64_t(job.ids.indices[min(entry + 1, job.entries - 1)]) - job.ids.indices[entry];
  const bool jumps = step + tuning::kNearRows > 2 * tuning::kNearRows;
  const bool is_made = __popc(__ballot_sync(kAllLanes, jumps)) > kWarpSize * 3 / 4;
  if (grid_thread_index() == 0) *copy.is_made = is_made;
  for (int64_t row = grid_thread_index(); is_made && row < job.rows; row += grid_thread_count()) {
    Unit units[kFewSlabs];
#pragma unroll
    for (int slab = 0; slab < kFewSlabs; ++slab)
      units[slab] = slab < job.slabs ? load_unit<Unit>(job, slab, row) : 0;
#pragma unroll
    for (int slab = 0; slab < kFewSlabs; ++slab) {
      if (slab < job.slabs) copy.data[row * job.slabs + slab] = units[slab];
    }
  }
}

template <class Unit>
__global__ __launch_bounds__(kThreads) void few_slabs_kernel(Gather job, Interleaved<Unit> copy) {
  const int64_t first = int64_t(blockIdx.x) * kThreads * kInFlight + threadIdx.x;
  int64_t rows[kInFlight];
#pragma unroll
  for (int i = 0; i < kInFlight; ++i) rows[i] = job.ids.indices[min(first + i * kThreads, job.entries - 1)];
  if (copy.data && *copy.is_made)
    job.input = copy.data, job.stride = job.slabs * sizeof(Unit), job.slab_stride = sizeof(Unit);
#pragma unroll
  for (int i = 0; i < kInFlight; ++i) rows[i] = job.ids.checked(rows[i], job.rows);
  Unit loaded[kInFlight][kFewSlabs];
#pragma unroll
  for (int i = 0; i < kInFlight * kFewSlabs; ++i) {
    const int own = i / kFewSlabs, slab = i % kFewSlabs;
    loaded[own][slab] = slab < job.slabs && rows[own] != kNoRow ? load_unit<Unit>(job, slab, rows[own]) : 0;
  }
#pragma unroll
  for (int i = 0; i < kInFlight * kFewSlabs; ++i) {
    const int own = i / kFewSlabs, slab = i % kFewSlabs;
    if (const int64_t entry = first + own * kThreads; slab < job.slabs && entry < job.entries)
      store_streaming(static_cast<Unit*>(job.output) + slab * job.entries + entry, loaded[own][slab]);
  }
}

template <class Unit>
void gather_from_few_slabs(Context& context, const Gather& job) {
  Interleaved<Unit> copy;
  if (prefers("gather.table.interleaved", job.entries >= job.rows / 2)) {
    copy = {context.scratch<Unit>(job.rows * job.slabs), context.scratch<bool>(1)};
    launch<interleave_kernel<Unit>>(context, grid_stride_shape(max(job.rows, 1), kThreads), job, copy);
  } else {
    settle_for("gather.table.as_given");
  }
  launch<few_slabs_kernel<Unit>>(context, {ceil_div(job.entries, kThreads * kInFlight), kThreads}, job, copy);
}

void gather(Context& context, const Gather& job) {
  const int64_t bytes = job.row_bytes;
  const bool are_numbers = (bytes == 4 || bytes == 8) && is_aligned(job.input, bytes) &&
                           (job.stride | job.slab_stride) % bytes == 0;
  if (are_numbers && job.slabs > 1 && job.slabs <= kFewSlabs) {
    // A smaller slab stays in L2 while it has its turn.
    const bool is_large = job.rows * bytes >= tuning::kCachesInLargeSlab * int64_t(current_device().l2_bytes);
    if (prefers("gather.slabs.together", is_large))
      return bytes == 4 ? gather_from_few_slabs<uint32_t>(context, job)
                        : gather_from_few_slabs<uint64_t>(context, job);
    settle_for("gather.slabs.in_turn");
  }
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
