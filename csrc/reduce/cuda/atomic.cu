// Sums rows by id with atomics, and no sort. This is a weighted histogram whose bins are the output's
// elements, and it uses the histogram's table: each block adds to its hot bins in shared memory, so that a
// frequent id does not make the whole GPU queue on one address.
//
// A thread stays with one column, and reads it from several neighbouring entries at a time. The table merges
// a thread's consecutive additions to one bin, so sorted ids need few atomics, and a single id needs none
// until the end. Such loads are not coalesced, but L1 serves them, and they cost nothing that we can measure.
#include "device/block/shared_table.cuh"
#include "device/launch.cuh"
#include "reduce/cuda/load_rows.cuh"
#include "reduce/cuda/methods.h"
#include "reduce/cuda/tuning.h"

namespace gpuops::reduce {
namespace {

constexpr int kThreads = 512, kResidentBlocks = 2, kInFlight = 6, kRoundedByThread = 4;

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

  const int width = job.input.width, thread = grid_thread_index(), teams = int(grid_thread_count()) / width;
  const int column = thread % width, element_bytes = width_of(job.input.dtype);
  const char* own_column = static_cast<const char*>(job.input.data) + column * element_bytes;
  const int64_t stride = job.input.stride * element_bytes;
  const auto scaled = [scale = Value(job.output.scale)](Value value) {
    return std::is_integral_v<Value> ? value : value * scale;
  };
  const Value* weights = static_cast<const Value*>(job.weights.data);
  if (job.weights.per_entry > 1) weights += column / (width / int(job.weights.per_entry));
  // A team has a thread for each column. The threads past the last whole team have nothing to do.
  const uint32_t end = thread < teams * width ? job.entries : 0;

  for (uint32_t first = thread / width * kInFlight; first < end; first += teams * kInFlight) {
    Vec<uint32_t, kInFlight> entries;
    Vec<int64_t, kInFlight> offsets;
    uint32_t kept = 0;
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      offsets[i] = entries[i] = min(first + i, end - 1);
      kept |= uint32_t(first + i < end) << i;
    }
    const auto ids = load_indices(job.groups.ids.indices, entries);
    if (job.gather.indices) kept &= look_up_rows(job, offsets);
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) offsets[i] *= stride;
    Vec<Value, 1> values[kInFlight];
    load_rows(own_column, job.input.dtype, offsets, values);
    if (job.weights.data) {
#pragma unroll
      for (int i = 0; i < kInFlight; ++i)
        values[i][0] = wrapping<Multiply>(values[i][0], weights[entries[i] * job.weights.per_entry]);
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const int group = job.groups.ids.checked(ids[i], job.groups.count);
      if (group != kNoRow && kept >> i & 1) table.add(group * width + column, scaled(values[i][0]));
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
  const int bytes = min(device.shared_for_each_of(kResidentBlocks), tuning::kMostTableBytes);
  const int64_t additions = elements / blocks;
  const bool holds_all_bins = bins <= bytes / int(sizeof(Count)) && bins <= additions;
  const int cache_bytes =
      min(bytes, max(additions / tuning::kAdditionsPerCacheByte, tuning::kUsualCacheBytes));
  const auto shape =
      holds_all_bins
          ? TableShape<Count>::whole(bins, LaneCounters<Count>::copies_for(bins, additions, bytes), bytes)
          : TableShape<Count>::cache(additions, cache_bytes);
  launch<add_kernel<Value, Sum>>(context, {blocks, kThreads, shape.bytes()}, job, shape, sums);
}

template <class Value>
__global__ void round_kernel(const __grid_constant__ Reduction job, const Vec<Value, 1>* totals,
                             int64_t cells) {
  await_earlier_kernels();
  const int64_t first = int64_t(blockIdx.x) * kThreads * kRoundedByThread + threadIdx.x;
  Vec<Value, 1> own[kRoundedByThread];
#pragma unroll
  for (int i = 0; i < kRoundedByThread; ++i) own[i] = totals[min(first + i * kThreads, cells - 1)];
#pragma unroll
  for (int i = 0; i < kRoundedByThread; ++i) {
    // Adding a total of 0 would change nothing, and no row may be touched unless an id names it.
    if (first + i * kThreads < cells)
      write_results<Sum<Value>>(job, first + i * kThreads, own + i, 1, own[i][0] != 0);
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
  launch<round_kernel<Total>>(context, dependent({ceil_div(cells, kThreads * kRoundedByThread), kThreads}),
                              unscaled, reinterpret_cast<Vec<Total, 1>*>(totals), cells);
}

}  // namespace

void add_into_output(Context& context, const Reduction& job) {
  void* data = job.output.data;
  if (job.output.dtype == DType::kFloat32) return add_to<float>(context, job, static_cast<float*>(data));
  if (job.output.dtype == DType::kFloat64) return add_to<double>(context, job, static_cast<double*>(data));
  add_to<int64_t>(context, job, static_cast<uint64_t*>(data));
}

void add_into_totals(Context& context, const Reduction& job) {
  const DType accumulator = accumulator_for(job.output.dtype);
  accumulator == DType::kFloat32   ? add_and_round<float, double>(context, job)
  : accumulator == DType::kFloat64 ? add_and_round<double, double>(context, job)
                                   : add_and_round<int64_t, int64_t>(context, job);
}

}  // namespace gpuops::reduce
