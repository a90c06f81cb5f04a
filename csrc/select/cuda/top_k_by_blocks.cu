// Top-k by a block for each row. The block samples its row, reads it once to collect the candidates, and
// sorts those on chip.
//
// If the rows are too few to fill the GPU, several blocks share each. Each finds the first k of its part in
// the same way, and stores them. After a barrier across the grid, the first block of each row loads all of
// those as its candidates, and sorts again.
#include "device/grid/builtin_barrier.cuh"
#include "select/cuda/methods.cuh"
#include "select/cuda/sort_candidates.cuh"

namespace gpuops::select {
namespace {

template <class Word>
struct Parts {
  uint32_t count;
  Word length;
  SplitRecords<Word> firsts;  // If there are several parts, this receives the first k of each.
};

template <class Word>
__device__ __forceinline__ int load_candidates(const SplitRecords<Word>& records, int64_t row,
                                               const BlockConfig& config) {
  for (int i = threadIdx.x; i < records.per_row; i += blockDim.x)
    config.candidates<Word>()[i] = records.get(row, i);
  __syncthreads();
  return records.per_row;
}

// Sorts a row's first k records from its candidates. A row shorter than k is padded with hidden records.
template <class Word>
class SortedFirsts {
 public:
  __device__ __forceinline__ SortedFirsts(const Input<Word>& input, const Row<Word>& row,
                                          const BlockConfig& config, int candidates, int k)
      : k_(k),
        real_(min(row.size(), k)),
        records_(real_ ? sort_first<Word>(Team(), input, config, candidates, real_) : nullptr) {}

  template <class Visit>
  __device__ __forceinline__ void for_each(Visit visit) const {
    for (int rank = threadIdx.x; rank < k_; rank += blockDim.x)
      visit(rank, rank < real_ ? records_[rank] : kHidden<Word>);
  }

 private:
  int k_, real_;
  const Record<Word>* records_;
};

template <class Word>
__global__ __launch_bounds__(tuning::kMostThreads) void top_k_kernel(
    const __grid_constant__ Input<Word> input, const __grid_constant__ TopK task,
    const __grid_constant__ Parts<Word> parts, const __grid_constant__ BlockConfig config) {
  const Team block;
  const uint32_t row_index = blockIdx.x / parts.count, part = blockIdx.x % parts.count;
  Row<Word> row = Row<Word>(input, row_index).part(part * parts.length, parts.length);
  const int k = task.selected.per_row;
  const Word real = min(row.size(), k);
  int candidates = real ? collect_first(block, row, real, real, config).count : 0;
  // This is a loop so that the second sort runs the instructions of the first, which are in the cache.
  for (bool is_last = parts.count == 1;; is_last = true) {
    const SortedFirsts<Word> firsts(input, row, config, candidates, k);
    if (is_last) return firsts.for_each(RowWriter<Word>(row, row_index, task.selected, task.padding));
    firsts.for_each(
        [&](int rank, Record<Word> record) { parts.firsts.set(row_index, part * k + rank, record); });
    sync_grid();
    if (part > 0) return;
    row = Row<Word>(input, row_index), candidates = load_candidates(parts.firsts, row_index, config);
  }
}

template <class Word>
__global__ __launch_bounds__(tuning::kMostThreads) void finish_kernel(
    const __grid_constant__ Input<Word> input, const __grid_constant__ TopK task,
    const SplitRecords<Word> records, const __grid_constant__ BlockConfig config) {
  const Row<Word> row(input, blockIdx.x);
  SortedFirsts<Word>(input, row, config, load_candidates(records, blockIdx.x, config), task.selected.per_row)
      .for_each(RowWriter<Word>(row, blockIdx.x, task.selected, task.padding));
}

}  // namespace

template <class Word>
void top_k_by_blocks(Context& context, const Input<Word>& input, const TopK& task, const BlockConfig& config,
                     int64_t count) {
  const int64_t rows = input.rows.rows;
  Parts<Word> parts{uint32_t(count), Word(input.part_length(count))};
  if (count > 1) parts.firsts = SplitRecords<Word>::make(context, rows, count * task.selected.per_row);
  LaunchShape shape = config.shape(rows * count);
  shape.is_cooperative = count > 1;
  launch<top_k_kernel<Word>>(context, shape, input, task, parts, config);
}

template <class Word>
void finish_on_chip(Context& context, const Input<Word>& input, const TopK& task, SplitRecords<Word> records,
                    const BlockConfig& config) {
  launch<finish_kernel<Word>>(context, config.shape(input.rows.rows), input, task, records, config);
}

GPUOPS_INSTANTIATE_METHOD(top_k_by_blocks);
GPUOPS_INSTANTIATE_METHOD(finish_on_chip);

}  // namespace gpuops::select
