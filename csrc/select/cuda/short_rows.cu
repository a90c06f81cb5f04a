// Selection from rows of up to 256 elements, in registers. A row gets a lane for every eight elements, so one
// warp takes up to 32 rows.
//
// Each lane first sorts its eight records. For a top k, the lanes of a row then merge their lists only as far
// as is needed: in each round they find the least of their heads, and its owner moves on. For a rank, they
// merge the lists whole. Neither needs shared memory.
#include <bit>

#include "device/warp/reduce.cuh"
#include "device/warp/sort.cuh"
#include "select/cuda/methods.cuh"

namespace gpuops::select {
namespace {

constexpr int kThreads = 128;
constexpr int kPerLane = 2 * kGroupSize;
static_assert(kPerLane * kWarpSize == tuning::kLongestRowInRegisters);

// Deals out jobs to groups of neighbouring lanes. A job is a row, or one rank of a row. Lanes beyond the last
// job repeat it, so that the whole warp can shuffle.
struct Jobs {
  int64_t count;
  int lane_bits;

  Jobs(int64_t count, int length)
      : count(count), lane_bits(std::bit_width(unsigned(max(length - 1, 0) / kPerLane))) {}

  LaunchShape shape() const { return {ceil_div(count << lane_bits, kThreads), kThreads}; }
  __device__ int lanes() const { return 1 << lane_bits; }
  __device__ int lane() const { return threadIdx.x & (lanes() - 1); }
  __device__ bool is_real() const { return grid_thread_index() >> lane_bits < count; }
  __device__ int64_t index() const { return min(grid_thread_index() >> lane_bits, count - 1); }
};

// A row's records, as one sorted list in each of its lanes. All lanes of the warp call each method together.
template <class Word>
class Merge {
 public:
  __device__ __forceinline__ Merge(const Row<Word>& row, const Jobs& jobs) : jobs_(jobs) {
    const auto first = row.group_at(kGroupSize * jobs.lane()),
               second = row.group_at(kGroupSize * (jobs.lane() + jobs.lanes()));
#pragma unroll
    for (int i = 0; i < kGroupSize; ++i) list_[i] = first[i], list_[kGroupSize + i] = second[i];
    thread_sort(list_);
  }

  // Counts the row's records that pass a test. None may have been taken yet.
  template <class Test>
  __device__ __forceinline__ Word how_many(Test test) const {
    uint32_t count = 0;
#pragma unroll
    for (const Record<Word> record : list_) count += test(record);
    return warp_reduce(count, Add{}, jobs_.lanes());
  }

  // Takes the row's least record off its list. After the last real record come hidden ones.
  __device__ __forceinline__ Record<Word> next() {
    const Record<Word> least =
        jobs_.lanes() == kWarpSize ? warp_min(list_[0]) : warp_reduce(list_[0], Minimum{}, jobs_.lanes());
    if (index_of(list_[0]) == index_of(least)) {
#pragma unroll
      for (int i = 0; i + 1 < kPerLane; ++i) list_[i] = list_[i + 1];
      list_[kPerLane - 1] = kHidden<Word>;
    }
    return least;
  }

  __device__ __forceinline__ void sort_all() { warp_merge(list_, jobs_.lanes()); }

  // Returns the record at a rank of the row, after `sort_all`.
  __device__ __forceinline__ Record<Word> at(int rank) const {
    Record<Word> own = list_[0];
#pragma unroll
    for (int i = 1; i < kPerLane; ++i) {
      // A read under the condition would become an index, and put the whole list in local memory.
      const Record<Word> record = list_[i];
      own = rank % kPerLane == i ? record : own;
    }
    return shuffle(own, rank / kPerLane, jobs_.lanes());
  }

 private:
  const Jobs& jobs_;
  Record<Word> list_[kPerLane];
};

template <class Word>
__global__ __launch_bounds__(kThreads) void top_k_kernel(const __grid_constant__ Input<Word> input,
                                                         const __grid_constant__ TopK task, const Jobs jobs) {
  const Row<Word> row(input, jobs.index());
  Merge<Word> merge(row, jobs);
  const RowWriter<Word> write(row, jobs.index(), task.selected, task.padding);
  // Each lane keeps one result, and then they write side by side.
  for (int done = 0, k = task.selected.per_row; done < k; done += jobs.lanes()) {
    const int rounds = min(k - done, jobs.lanes());
    Record<Word> own = 0;
    for (int round = 0; round < rounds; ++round) {
      const Record<Word> record = merge.next();
      if (round == jobs.lane()) own = record;
    }
    if (jobs.lane() < rounds && jobs.is_real()) write(done + jobs.lane(), own);
  }
}

template <class Word>
__global__ __launch_bounds__(kThreads) void ranks_kernel(const __grid_constant__ Input<Word> input,
                                                         const __grid_constant__ Ranks ranks,
                                                         const Jobs jobs) {
  const int64_t row_index = ranks.per_row() == 1 ? jobs.index() : jobs.index() / ranks.per_row(),
                which = jobs.index() - row_index * ranks.per_row();
  const Row<Word> row(input, row_index);
  Merge<Word> merge(row, jobs);
  const Word shown = merge.how_many([](Record<Word> record) { return record != kHidden<Word>; });
  const Word nans =
      merge.how_many([&](Record<Word> record) { return key_of(record) == input.order.of_nan(); });
  const QuantilePosition position = ranks.position(input, which, Excluded<Word>{input.length - shown, nans});
  merge.sort_all();
  const int rank = max(position.rank, 0);
  const Record<Word> record = merge.at(rank), next = merge.at(rank + position.needs_next());
  if (jobs.lane() == 0 && jobs.is_real()) ranks.write(row, row_index, which, position, record, next);
}

}  // namespace

template <class Word>
void top_k_of_short_rows(Context& context, const Input<Word>& input, const TopK& task) {
  const Jobs jobs(input.rows.rows, input.length);
  launch<top_k_kernel<Word>>(context, jobs.shape(), input, task, jobs);
}

template <class Word>
void ranks_of_short_rows(Context& context, const Input<Word>& input, const Ranks& ranks) {
  const Jobs jobs(input.rows.rows * ranks.per_row(), input.length);
  launch<ranks_kernel<Word>>(context, jobs.shape(), input, ranks, jobs);
}

GPUOPS_INSTANTIATE_METHOD(top_k_of_short_rows);
GPUOPS_INSTANTIATE_METHOD(ranks_of_short_rows);

}  // namespace gpuops::select
