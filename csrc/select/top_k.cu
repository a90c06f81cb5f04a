// Top-k by a block for each row: sample, read once, and sort the candidates on chip.
//
// Too few rows to fill the GPU are cut into parts. Each part's first k are found in the same way, and after
// a barrier across the grid, which takes half as long as a second launch, one block finishes from those.
#include "device/grid/builtin_barrier.cuh"
#include "select/block_sort.cuh"
#include "select/strategies.cuh"

namespace gpuops::select {
namespace {

template <class Word>
struct Parts {
  uint32_t count;
  Word length;
  SplitRecords<Word> firsts;  // The k of each part, if there are several.
};

template <class Word>
__device__ __forceinline__ int load_candidates(const SplitRecords<Word>& records, int64_t row,
                                               const BlockPlan& plan) {
  for (int i = threadIdx.x; i < records.per_row; i += blockDim.x)
    plan.candidates<Word>()[i] = records.get(row, i);
  __syncthreads();
  return records.per_row;
}

// A row's first k records. A short row leaves places over, which are hidden.
template <class Word>
class Firsts {
 public:
  __device__ __forceinline__ Firsts(const Input<Word>& input, const Row<Word>& row, const BlockPlan& plan,
                                    int candidates, int k)
      : k_(k),
        real_(min(row.size(), k)),
        records_(real_ ? sort_first<Word>(Team(), input, plan, candidates, real_) : nullptr) {}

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
    const __grid_constant__ Parts<Word> parts, const __grid_constant__ BlockPlan plan) {
  const Team block;
  const uint32_t row_index = blockIdx.x / parts.count, part = blockIdx.x % parts.count;
  Row<Word> row = Row<Word>(input, row_index).part(part * parts.length, parts.length);
  const int k = task.selected.per_row;
  const Word real = min(row.size(), k);
  int candidates = real ? collect_first(block, row, real, real, plan).count : 0;
  // A loop, so that the finish runs instructions that are in the cache already.
  for (bool is_last = parts.count == 1;; is_last = true) {
    const Firsts<Word> firsts(input, row, plan, candidates, k);
    if (is_last) return firsts.for_each(RowWriter<Word>(row, row_index, task.selected, task.padding));
    firsts.for_each(
        [&](int rank, Record<Word> record) { parts.firsts.set(row_index, part * k + rank, record); });
    sync_grid();
    if (part > 0) return;
    row = Row<Word>(input, row_index), candidates = load_candidates(parts.firsts, row_index, plan);
  }
}

template <class Word>
__global__ __launch_bounds__(tuning::kMostThreads) void finish_kernel(
    const __grid_constant__ Input<Word> input, const __grid_constant__ TopK task,
    const SplitRecords<Word> records, const __grid_constant__ BlockPlan plan) {
  const Row<Word> row(input, blockIdx.x);
  Firsts<Word>(input, row, plan, load_candidates(records, blockIdx.x, plan), task.selected.per_row)
      .for_each(RowWriter<Word>(row, blockIdx.x, task.selected, task.padding));
}

}  // namespace

template <class Word>
bool finish_on_chip(Context& context, const Input<Word>& input, const TopK& task,
                    SplitRecords<Word> records) {
  if (task.selected.per_row > tuning::kLargestSortOnChip) return false;
  const BlockPlan plan =
      BlockPlan::make<Word>(input.rows.rows, records.per_row, spare_to_sort(records.per_row),
                            [&](int64_t) { return records.per_row; });
  if (plan.fits())
    launch<finish_kernel<Word>>(context, plan.shape(input.rows.rows), input, task, records, plan);
  return plan.fits();
}

template <class Word>
bool top_k_by_blocks(Context& context, const Input<Word>& input, const TopK& task) {
  if (task.selected.per_row > tuning::kLargestSortOnChip) return false;
  const int64_t rows = input.rows.rows, length = input.length,
                multiprocessors = current_device().multiprocessors;
  const int k = task.selected.per_row;

  const auto run_in_parts = [&](int64_t count, const char* method, bool is_faster) {
    const int64_t blocks = rows * count, part_length = round_up(ceil_div(length, count), kGroupSize);
    BlockPlan plan = BlockPlan::make<Word>(blocks, part_length, spare_to_sort(k), [=](int64_t samples) {
      return max(room_for_candidates(part_length, samples, min(double(k) / part_length, 1), true), count * k);
    });
    const bool is_busy = 4 * blocks >= 3 * multiprocessors || part_length <= tuning::kLongestRowForOneBlock;
    if (!plan.fits() || !prefers(method, is_faster && is_busy)) return false;
    if (part_length > plan.capacity) plan.margin = choose_margin();
    Parts<Word> parts{uint32_t(count), Word(part_length)};
    if (count > 1) parts.firsts = SplitRecords<Word>::make(context, rows, count * k);
    launch<top_k_kernel<Word>>(context, {blocks, plan.threads, plan.shared_bytes, count > 1}, input, task,
                               parts, plan);
    return true;
  };

  // Parts wait for each other, so each must have a multiprocessor.
  const int64_t parts =
      min(min(length / tuning::kShortestPart, tuning::kMostRecordsOfParts / k), multiprocessors / rows);
  const bool repays_parts =
      length >= tuning::kShortestCutRow && length >= parts * k * tuning::kElementsPerRecordOfPart;
  if (parts >= 2 && run_in_parts(parts, "topk.blocks_per_row", repays_parts)) return true;
  return run_in_parts(1, "topk.block_per_row", true);
}

template bool finish_on_chip(Context&, const Input<uint32_t>&, const TopK&, SplitRecords<uint32_t>);
template bool finish_on_chip(Context&, const Input<uint64_t>&, const TopK&, SplitRecords<uint64_t>);
template bool top_k_by_blocks(Context&, const Input<uint32_t>&, const TopK&);
template bool top_k_by_blocks(Context&, const Input<uint64_t>&, const TopK&);

}  // namespace gpuops::select
