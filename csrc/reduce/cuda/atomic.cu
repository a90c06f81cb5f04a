// Sums rows by id with atomics, and no sort. This is a weighted histogram whose bins are the output's
// elements, and it uses the histogram's table: each block adds to its hot bins in shared memory, so that a
// frequent id does not make the whole GPU queue on one address.
//
// A thread stays with one column. The table merges a thread's consecutive additions to one bin, so a single
// id costs no atomics at all until the end.
#include "device/block/shared_table.cuh"
#include "device/launch.cuh"
#include "reduce/cuda/load_rows.cuh"
#include "reduce/cuda/methods.h"
#include "reduce/cuda/tuning.h"

namespace gpuops::reduce {
namespace {

constexpr int kThreads = 512, kResidentBlocks = 2, kInFlight = 4;

// Sum is the type of the array in global memory. A block's own sums of floats are always float64.
template <class Sum>
using BlockSum = std::conditional_t<std::is_integral_v<Sum>, uint64_t, double>;

template <class Value, class Sum>
__global__ __launch_bounds__(kThreads, kResidentBlocks) void add_kernel(Reduction job,
                                                                        TableShape<BlockSum<Sum>> shape,
                                                                        Sum* sums) {
  SharedTable<BlockSum<Sum>, Sum> table(shape, sums);
  table.clear();
  __syncthreads();

  const int width = job.input.width, thread = grid_thread_index(), step = int(grid_thread_count()) / width;
  const int column = thread % width;
  const Value* weights = static_cast<const Value*>(job.weights.data);
  if (job.weights.per_entry > 1) weights += column / (width / int(job.weights.per_entry));
  // The threads past the last whole row have nothing to do.
  for (int64_t first = thread / width; first < job.entries && thread < step * width;
       first += kInFlight * step) {
    int64_t entries[kInFlight], ids[kInFlight], offsets[kInFlight];
    bool has_row[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      entries[i] = min(first + i * step, job.entries - 1);
      ids[i] = job.groups.ids.indices[entries[i]];
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const int64_t row = job.gather.indices ? job.gather.row_of(entries[i], job.input.count) : entries[i];
      has_row[i] = row != kNoRow && first + i * step < job.entries;
      offsets[i] = max(row, 0) * job.input.stride + column;
    }
    Vec<Value, 1> values[kInFlight];
    load_rows(job.input.data, job.input.dtype, offsets, values);
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      Value value = values[i][0];
      if (weights) value = wrapping<Multiply>(value, weights[entries[i] * job.weights.per_entry]);
      if constexpr (std::is_floating_point_v<Value>) value *= Value(job.output.scale);
      const int group = job.groups.ids.checked(ids[i], job.groups.count);
      if (has_row[i] && group != kNoRow) table.add(group * width + column, value);
    }
  }
  table.finish();
  __syncthreads();
  table.flush();
}

template <class Value, class Sum>
void add_to(Context& context, const Reduction& job, Sum* sums) {
  using Count = BlockSum<Sum>;
  const Device& device = current_device();
  const int64_t width = job.input.width, elements = job.entries * width, bins = job.groups.count * width;
  const int64_t blocks =
      max(min(ceil_div(elements, kThreads * kInFlight), device.multiprocessors * kResidentBlocks),
          ceil_div(width, kThreads));
  const int bytes = min(device.shared_for_each_of(kResidentBlocks), tuning::knob("K_TABLE", 48) << 10);
  const int64_t additions = elements / blocks;
  const bool holds_all_bins = bins <= bytes / int(sizeof(Count)) && bins <= additions;
  const auto shape =
      holds_all_bins
          ? TableShape<Count>::whole(bins, LaneCounters<Count>::copies_for(bins, additions, bytes), bytes)
          : TableShape<Count>::cache(additions, bytes);
  launch<add_kernel<Value, Sum>>(context, {blocks, kThreads, shape.bytes()}, job, shape, sums);
}

template <class Value>
__global__ void round_kernel(const __grid_constant__ Reduction job, const Vec<Value, 1>* totals,
                             int64_t cells) {
  await_earlier_kernels();
  for (int64_t cell = grid_thread_index(); cell < cells; cell += grid_thread_count()) {
    // Adding a total of 0 would change nothing, and no row may be touched unless an id names it.
    const Vec<Value, 1> total = totals[cell];
    write_results<Sum<Value>>(job, cell, &total, 1, total[0] != 0);
  }
}

template <class Value, class Total>
void add_and_round(Context& context, const Reduction& job) {
  using Word = BlockSum<Total>;
  const int64_t cells = job.groups.count * job.input.width;
  Word* totals = cleared_scratch<Word>(context, cells);
  add_to<Value>(context, job, totals);
  Reduction unscaled = job;
  unscaled.output.scale = 1;
  launch<round_kernel<Total>>(context, dependent(grid_stride_shape(cells)), unscaled,
                              reinterpret_cast<Vec<Total, 1>*>(totals), cells);
}

}  // namespace

void add_into_output(Context& context, const Reduction& job) {
  void* data = job.output.data;
  if (job.output.dtype == DType::kFloat32) return add_to<float>(context, job, static_cast<float*>(data));
  if (job.output.dtype == DType::kFloat64) return add_to<double>(context, job, static_cast<double*>(data));
  add_to<int64_t>(context, job, static_cast<uint64_t*>(data));
}

void add_into_totals(Context& context, const Reduction& job) {
  const DType accumulator = accumulator_of(job);
  accumulator == DType::kFloat32   ? add_and_round<float, double>(context, job)
  : accumulator == DType::kFloat64 ? add_and_round<double, double>(context, job)
                                   : add_and_round<int64_t, int64_t>(context, job);
}

}  // namespace gpuops::reduce
