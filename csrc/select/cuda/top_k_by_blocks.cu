// Top-k by a block for each row. The block samples its row, reads it once to collect the candidates, and
// sorts those on chip.
//
// If the rows are too few to fill the GPU, several blocks share each, in one of two ways:
//
// - A cluster reads the row together, and divides the candidates among its blocks. See first_records.cuh.
// - Independent blocks each store the first k of their part, and a second kernel sorts those. That costs a
//   launch and a sort more, but works on any GPU, and with any number of blocks.
#include "select/cuda/first_records.cuh"
#include "select/cuda/methods.cuh"
#include "select/cuda/sort_candidates.cuh"

namespace gpuops::select {
namespace {

template <class Word>
struct Parts {
  uint32_t count;
  Word length;
  SplitRecords<Word> firsts{};  // Independent parts leave their first k here.
};

// Writes the ranks that a row shorter than k leaves empty.
template <class Word>
__device__ __forceinline__ void pad(const RowWriter<Word>& write, uint32_t real, uint32_t k) {
#pragma unroll 1
  for (uint32_t rank = real + threadIdx.x; rank < k; rank += blockDim.x) write(rank, kHidden<Word>);
}

template <class Word>
__global__ __launch_bounds__(tuning::kMostThreads) void top_k_kernel(
    const __grid_constant__ Input<Word> input, const __grid_constant__ TopK task,
    const __grid_constant__ Parts<Word> parts, const __grid_constant__ BlockConfig config) {
  // Otherwise gather_first does this, as late as it can.
  if (input.lengths.data) await_earlier_kernels();
  const uint32_t row_index = blockIdx.x / parts.count, part_index = blockIdx.x % parts.count;
  const Row<Word> whole(input, row_index), part = whole.part(part_index * parts.length, parts.length);
  const bool is_independent = parts.firsts.keys;
  const Row<Word> row = is_independent ? part : whole;
  const uint32_t k = task.selected.per_row, real = min(row.size(), k);
  const RowWriter<Word> write(whole, row_index, task.selected, task.padding);

  const Gathered<Word> gathered = gather_first(row, part, real, config);
  if (gathered.before < real && gathered.count > 0) {
    const uint32_t wanted = min(real - gathered.before, gathered.count);
    visit_first(input, config, gathered, wanted, task.sorted && !is_independent,
                [&](uint32_t rank, Record<Word> record) {
                  is_independent ? parts.firsts.set(row_index, part_index * k + rank, record)
                                 : write(gathered.before + rank, record);
                });
  }
  if (part_index == 0 && !is_independent) pad(write, real, k);
}

// A part has k records, unless it is the last of a short row. So the real records come first.
template <class Word>
__global__ __launch_bounds__(tuning::kMostThreads) void finish_kernel(
    const __grid_constant__ Input<Word> input, const __grid_constant__ TopK task,
    const SplitRecords<Word> records, Word part_length, const __grid_constant__ BlockConfig config) {
  Gatherer<Word> gatherer;
  __syncthreads();
  await_turn_in_chain();
  const Row<Word> row(input, blockIdx.x);
  const RowWriter<Word> write(row, blockIdx.x, task.selected, task.padding);
  const uint32_t k = task.selected.per_row, real = min(row.size(), k);
  const uint32_t count = row.size() / part_length * k + min(row.size() % part_length, k);
  Record<Word>* candidates = config.candidates<Word>();
#pragma unroll 4
  for (uint32_t i = threadIdx.x; i < count; i += blockDim.x)
    candidates[i] = gatherer.see(records.get(blockIdx.x, i));
  if (real > 0)
    visit_first(input, config, gatherer.finish(candidates, count, Bracket<Word>{}.high), real, task.sorted,
                write);
  pad(write, real, k);
}

}  // namespace

template <class Word>
int largest_top_k_cluster() {
  return largest_cluster<top_k_kernel<Word>>();
}

template <class Word>
void top_k_by_clusters(Context& context, const Input<Word>& input, const TopK& task,
                       const BlockConfig& config) {
  const Parts<Word> parts{uint32_t(config.cluster_blocks), Word(input.part_length(config.cluster_blocks))};
  launch<top_k_kernel<Word>>(context, dependent(config.shape(input.rows.rows * parts.count)), input, task,
                             parts, config);
}

template <class Word>
SplitRecords<Word> first_records_of_parts(Context& context, const Input<Word>& input, const TopK& task,
                                          const BlockConfig& config, int count) {
  const int64_t rows = input.rows.rows;
  const Parts<Word> parts{uint32_t(count), Word(input.part_length(count)),
                          SplitRecords<Word>::make(context, rows, count * task.selected.per_row)};
  launch<top_k_kernel<Word>>(context, dependent(config.shape(rows * count)), input, task, parts, config);
  return parts.firsts;
}

template <class Word>
void finish_on_chip(Context& context, const Input<Word>& input, const TopK& task, SplitRecords<Word> records,
                    const BlockConfig& config) {
  const Word part_length = input.part_length(records.per_row / task.selected.per_row);
  launch<finish_kernel<Word>>(context, dependent(config.shape(input.rows.rows)), input, task, records,
                              part_length, config);
}

GPUOPS_INSTANTIATE_METHOD(largest_top_k_cluster);
GPUOPS_INSTANTIATE_METHOD(top_k_by_clusters);
GPUOPS_INSTANTIATE_METHOD(first_records_of_parts);
GPUOPS_INSTANTIATE_METHOD(finish_on_chip);

}  // namespace gpuops::select
