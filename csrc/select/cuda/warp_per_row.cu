// A small k from each of many rows, by a warp for each row.
//
// The warp reads its row once, and keeps the best records so far in order, one in each lane. After each batch
// of loads, it inserts the batch's best record, and repeats that while one beats the k-th. That takes at most
// k rounds for a batch, and hardly any once the first batches have set the bar.
#include "device/warp/reduce.cuh"
#include "select/cuda/methods.cuh"

namespace gpuops::select {
namespace {

constexpr int kThreads = 128;

// Records of 64 bits fit in 64 registers a thread, and wider ones get twice as many.
template <class Word>
constexpr int kResidentBlocks = tuning::kMostThreads / kThreads * 4 / sizeof(Word);

template <class Word>
class BestSoFar {
 public:
  __device__ explicit BestSoFar(int k) : k_(k) {}

  // All lanes call this together, each with a batch of its own.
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
  Record<Word> own_ = kHidden<Word>, last_ = kHidden<Word>;  // The record at this lane's rank, and the k-th.
};

template <class Word>
__global__ __launch_bounds__(kThreads, kResidentBlocks<Word>) void best_so_far_kernel(
    const __grid_constant__ Input<Word> input, const __grid_constant__ TopK task) {
  const int64_t row_index = grid_thread_index() / kWarpSize;
  if (row_index >= input.rows.rows) return;
  const Row<Word> row(input, row_index);
  const int k = task.selected.per_row;
  BestSoFar<Word> best(k);
  row.for_each_batch_in_step([&](const auto& batch) { best.admit(batch); });
  if (lane_index() < k)
    RowWriter<Word>(row, row_index, task.selected, task.padding)(lane_index(), best.own());
}

}  // namespace

template <class Word>
void top_k_by_warps(Context& context, const Input<Word>& input, const TopK& task) {
  launch<best_so_far_kernel<Word>>(context, {ceil_div(input.rows.rows * kWarpSize, kThreads), kThreads},
                                   input, task);
}

GPUOPS_INSTANTIATE_METHOD(top_k_by_warps);

}  // namespace gpuops::select
