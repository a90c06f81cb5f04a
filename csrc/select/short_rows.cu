// Rows of up to 256, in registers. A row has a lane for every eight elements, so a warp takes up to 32 rows.
//
// Each lane sorts its eight records. For a top k, the row's lanes then merge their lists as far as is needed:
// in each round they find the least of their heads, and its owner moves on. For a rank they merge them whole.
// Neither takes shared memory.
#include <bit>

#include "device/warp/reduce.cuh"
#include "select/strategies.cuh"

namespace gpuops::select {
namespace {

constexpr int kThreads = 128;
constexpr int kPerLane = 2 * kGroupSize, kLongestRow = kPerLane * kWarpSize;

// Which job, a row or one rank of a row, the lanes of this thread have. Spare lanes repeat the last.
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

  template <class T, class Combine>
  __device__ __forceinline__ T reduce(T value, Combine combine) const {
    for (int bit = 1; bit < lanes(); bit *= 2) value = combine(value, shuffle_xor(value, bit));
    return value;
  }
};

template <class Word>
class Merge {
 public:
  __device__ __forceinline__ Merge(const Row<Word>& row, const Jobs& jobs) : jobs_(jobs) {
    const auto first = row.group_at(kGroupSize * jobs.lane()),
               second = row.group_at(kGroupSize * (jobs.lane() + jobs.lanes()));
#pragma unroll
    for (int i = 0; i < kGroupSize; ++i) list_[i] = first[i], list_[kGroupSize + i] = second[i];
    // Batcher's odd-even merge sort.
    constexpr int kNetwork[][2] = {{0, 1}, {2, 3}, {4, 5}, {6, 7}, {0, 2}, {1, 3}, {4, 6},
                                   {5, 7}, {1, 2}, {5, 6}, {0, 4}, {1, 5}, {2, 6}, {3, 7},
                                   {2, 4}, {3, 5}, {1, 2}, {3, 4}, {5, 6}};
#pragma unroll
    for (const auto [low, high] : kNetwork) put_in_order(low, high);
  }

  // Of the row's records, before any is taken.
  template <class Test>
  __device__ __forceinline__ Word how_many(Test test) const {
    uint32_t count = 0;
#pragma unroll
    for (const Record<Word> record : list_) count += test(record);
    return jobs_.reduce(count, [](uint32_t a, uint32_t b) { return a + b; });
  }

  // By the whole warp. After a row's last record come hidden ones.
  __device__ __forceinline__ Record<Word> next() {
    const Record<Word> least = jobs_.lanes() == kWarpSize
                                   ? warp_min(list_[0])
                                   : jobs_.reduce(list_[0], [](auto a, auto b) { return b < a ? b : a; });
    if (index_of(list_[0]) == index_of(least)) {
#pragma unroll
      for (int i = 0; i + 1 < kPerLane; ++i) list_[i] = list_[i + 1];
      list_[kPerLane - 1] = kHidden<Word>;
    }
    return least;
  }

  // In place of the rounds: bitonic merges, after which each lane has the next eight of its row.
  __device__ __forceinline__ void sort_all() {
    const auto keep = [](bool is_high, Record<Word> mine, Record<Word> other) {
      return mine < other == is_high ? other : mine;
    };
    for (int half = 1; half < jobs_.lanes(); half *= 2) {
#pragma unroll
      for (int i = 0; i < kPerLane / 2; ++i) {
        Record<Word>&first = list_[i], &last = list_[kPerLane - 1 - i];
        const Record<Word> their_first = shuffle_xor(first, 2 * half - 1),
                           their_last = shuffle_xor(last, 2 * half - 1);
        first = keep(lane_index() & half, first, their_last),
        last = keep(lane_index() & half, last, their_first);
      }
      for (int lanes = half / 2; lanes > 0; lanes /= 2) {
#pragma unroll
        for (Record<Word>& record : list_)
          record = keep(lane_index() & lanes, record, shuffle_xor(record, lanes));
      }
#pragma unroll
      for (int distance = kPerLane / 2; distance > 0; distance /= 2) {
#pragma unroll
        for (int i = 0; i < kPerLane; ++i) {
          if (!(i & distance)) put_in_order(i, i + distance);
        }
      }
    }
  }

  // By the whole warp, after `sort_all`.
  __device__ __forceinline__ Record<Word> at(int rank) const {
    Record<Word> own = list_[0];
#pragma unroll
    for (int i = 1; i < kPerLane; ++i) own = rank % kPerLane == i ? list_[i] : own;
    return shuffle(own, rank / kPerLane, jobs_.lanes());
  }

 private:
  __device__ __forceinline__ void put_in_order(int low, int high) {
    const Record<Word> a = list_[low], b = list_[high];
    list_[low] = b < a ? b : a, list_[high] = b < a ? a : b;
  }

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
      merge.how_many([&](Record<Word> record) { return place_of(record) == input.places.of_nan(); });
  const QuantilePosition position = ranks.position(input, which, Absent<Word>{input.length - shown, nans});
  merge.sort_all();
  const int rank = max(position.rank, 0);
  const Record<Word> record = merge.at(rank), next = merge.at(rank + position.needs_next());
  if (jobs.lane() == 0 && jobs.is_real()) ranks.write(row, row_index, which, position, record, next);
}

}  // namespace

template <class Word>
bool top_k_of_short_rows(Context& context, const Input<Word>& input, const TopK& task) {
  if (input.length > kLongestRow ||
      !prefers("topk.short_rows", task.selected.per_row <= tuning::kMostMergeRounds))
    return false;
  const Jobs jobs(input.rows.rows, input.length);
  launch<top_k_kernel<Word>>(context, jobs.shape(), input, task, jobs);
  return true;
}

template <class Word>
bool ranks_of_short_rows(Context& context, const Input<Word>& input, const Ranks& ranks) {
  if (input.length > kLongestRow || (input.length > 0 && !prefers("kth.short_rows", true))) return false;
  const Jobs jobs(input.rows.rows * ranks.per_row(), input.length);
  launch<ranks_kernel<Word>>(context, jobs.shape(), input, ranks, jobs);
  return true;
}

template bool top_k_of_short_rows(Context&, const Input<uint32_t>&, const TopK&);
template bool top_k_of_short_rows(Context&, const Input<uint64_t>&, const TopK&);
template bool ranks_of_short_rows(Context&, const Input<uint32_t>&, const Ranks&);
template bool ranks_of_short_rows(Context&, const Input<uint64_t>&, const Ranks&);

}  // namespace gpuops::select
