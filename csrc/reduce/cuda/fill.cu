// Writes the rows of the groups that have no entries, which the segmented reduction never meets.
//
// A small output, or one of narrow rows, is all filled before the reduction. Any other would then be written
// twice, so the reduction flags the groups that it writes, and the others are filled after it.
#include "device/launch.cuh"
#include "device/warp/lanes.cuh"
#include "reduce/cuda/methods.h"

namespace gpuops::reduce {
namespace {

constexpr int kThreads = 256;

// A warp fills at most this many units of each of its rows, so that a few huge rows still occupy the GPU.
constexpr int kSliceUnits = 8 * kWarpSize;

template <class Unit>
__device__ Unit repeated(uint64_t bits) {
  if constexpr (sizeof(Unit) == 16) {
    return bit_cast<Unit>(Vec<uint64_t, 2>{bits, bits});
  } else {
    return Unit(bits);
  }
}

template <class Unit>
__global__ void fill_all_kernel(Unit* output, int64_t units, uint64_t bits) {
  for (int64_t i = grid_thread_index(); i < units; i += grid_thread_count()) output[i] = repeated<Unit>(bits);
}

// Each lane looks at one group, and the warp then fills the empty ones together.
template <class Unit>
__global__ __launch_bounds__(kThreads) void fill_empty_kernel(const bool* are_written, int64_t groups,
                                                              Unit* output, int64_t row_units,
                                                              uint64_t bits) {
  await_earlier_kernels();
  const int64_t slices = ceil_div(row_units, kSliceUnits), warp = grid_thread_index() / kWarpSize;
  const int64_t first_group = warp / slices * kWarpSize;
  const int64_t begin = warp % slices * kSliceUnits, end = min(begin + kSliceUnits, row_units);
  const bool is_own_empty = first_group + lane_index() < groups && !are_written[first_group + lane_index()];
  for (uint32_t empty = __ballot_sync(kAllLanes, is_own_empty); empty; empty &= empty - 1) {
    Unit* row = output + (first_group + __ffs(empty) - 1) * row_units;
    for (int64_t i = begin + lane_index(); i < end; i += kWarpSize) row[i] = repeated<Unit>(bits);
  }
}

// Calls `fill(data, row_bytes, bits)` for each array of the output.
template <class Fill>
void for_each_array(const Reduction& job, Fill fill) {
  const Output& output = job.output;
  fill(output.data, job.input.width * width_of(output.dtype), output.fill);
  if (output.positions) fill(output.positions, job.input.width * sizeof(int64_t), UINT64_MAX);
}

}  // namespace

void fill_all_groups(Context& context, const Reduction& job) {
  for_each_array(job, [&](void* data, int64_t row_bytes, uint64_t bits) {
    const int64_t bytes = job.groups.count * row_bytes;
    if (bits == 0) return clear(context, static_cast<char*>(data), bytes);
    visit_unit(data, bytes, [&]<class Unit>(Unit) {
      const int64_t units = bytes / sizeof(Unit);
      launch<fill_all_kernel<Unit>>(context, grid_stride_shape(units), static_cast<Unit*>(data), units, bits);
    });
  });
}

void fill_empty_groups(Context& context, const Reduction& job, const bool* are_written) {
  for_each_array(job, [&](void* data, int64_t row_bytes, uint64_t bits) {
    visit_unit(data, row_bytes, [&]<class Unit>(Unit) {
      const int64_t units = row_bytes / sizeof(Unit);
      const int64_t warps = ceil_div(job.groups.count, kWarpSize) * ceil_div(units, kSliceUnits);
      launch<fill_empty_kernel<Unit>>(context, dependent({ceil_div(warps, kThreads / kWarpSize), kThreads}),
                                      are_written, job.groups.count, static_cast<Unit*>(data), units, bits);
    });
  });
}

}  // namespace gpuops::reduce
