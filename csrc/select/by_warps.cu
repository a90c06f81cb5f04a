// A small k from each of many rows. A warp reads a row once, and keeps its best records so far in order, one
// in each lane. A batch costs a round for each of its records that get in: k at most, and soon hardly any.
#include "device/warp/reduce.cuh"
#include "select/strategies.cuh"

namespace gpuops::select {
namespace {

constexpr int kThreads = 128;

template <class Word>
class Leaders {
 public:
  __device__ explicit Leaders(int k) : k_(k) {}

  // By the whole warp.
  template <int N>
  __device__ __forceinline__ void admit(const Vec<Record<Word>, N>& batch) {
    Record<Word> candidate = batch[0];
#pragma unroll
    for (int i = 1; i < N; ++i) candidate = min(candidate, batch[i]);
    for (Record<Word> best; (best = warp_min(candidate)) < last_;) {
      const Record<Word> before = shuffle(own_, lane_index() - 1);
      if (best < own_) own_ = lane_index() > 0 ? max(before, best) : best;
      last_ = shuffle(own_, k_ - 1);
      candidate = kHidden<Word>;
#pragma unroll
      for (int i = 0; i < N; ++i) candidate = batch[i] > best & batch[i] < candidate ? batch[i] : candidate;
    }
  }

  __device__ Record<Word> own() const { return own_; }

 private:
  int k_;
  Record<Word> own_ = kHidden<Word>, last_ = kHidden<Word>;
};

template <class Word>
__global__ __launch_bounds__(kThreads,
                             tuning::kMostThreads / kThreads * 4 /
                                 sizeof(Word)) void leaders_kernel(const __grid_constant__ Input<Word> input,
                                                                   const __grid_constant__ TopK task) {
  const int64_t row_index = grid_thread_index() / kWarpSize;
  if (row_index >= input.rows.rows) return;
  const Row<Word> row(input, row_index);
  const int k = task.selected.per_row;
  Leaders<Word> leaders(k);
  row.for_each_batch_in_step([&](const auto& batch) { leaders.admit(batch); });
  if (lane_index() < k)
    RowWriter<Word>(row, row_index, task.selected, task.padding)(lane_index(), leaders.own());
}

}  // namespace

template <class Word>
bool top_k_by_warps(Context& context, const Input<Word>& input, const TopK& task) {
  const int64_t rows = input.rows.rows, length = input.length, k = task.selected.per_row;
  const int64_t company =
      min(ceil_div(rows, current_device().multiprocessors), tuning::kWarpsToFillMultiprocessor);
  const bool is_faster = k <= tuning::kMostRoundsOfWarp &&
                         length * max(k, tuning::kRoundsOfReading) <= company * tuning::kWorkForWarp;
  if (k > kWarpSize || !prefers("topk.warp_per_row", is_faster)) return false;
  launch<leaders_kernel<Word>>(context, {ceil_div(rows * kWarpSize, kThreads), kThreads}, input, task);
  return true;
}

template bool top_k_by_warps(Context&, const Input<uint32_t>&, const TopK&);
template bool top_k_by_warps(Context&, const Input<uint64_t>&, const TopK&);

}  // namespace gpuops::select
