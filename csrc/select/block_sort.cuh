// Puts the first k of a block's candidates in order.
//
// A counting sort spreads them over even bins between the least and the greatest, and each record then counts
// the few in its bin that come before it. Bins beyond the k-th record are never looked at again. Where values
// crowd into a bin, as many copies of a few do, the first k are selected and go through a bitonic network.
#pragma once

#include "select/on_chip.cuh"

namespace gpuops::select {

constexpr int kComparedAtOnce = 4;

GPUOPS_HD constexpr int most_in_bin(int k) {
  return clamp(k / 2, tuning::kMostInBin, tuning::kMostInBinOfMany);
}

// The plan's `spare` records.
constexpr int spare_to_sort(int k) { return k + most_in_bin(k) + kComparedAtOnce; }

// In the form whose comparisons all point one way, so that any count will do.
template <class T>
__device__ __forceinline__ void bitonic_sort(T* items, int count) {
  for (int size = 2; size / 2 < count; size *= 2) {
    for (int distance = size / 2; distance > 0; distance /= 2) {
      for (int pair = threadIdx.x;; pair += blockDim.x) {
        const int low = 2 * pair - (pair & (distance - 1)),
                  high = low ^ (distance == size / 2 ? size - 1 : distance);
        if (low >= count) break;
        if (high >= count) continue;
        const T a = items[low], b = items[high];
        if (b < a) items[low] = b, items[high] = a;
      }
      __syncthreads();
    }
  }
}

template <class Word>
__device__ __noinline__ void sort_crowded(Team block, const Stored<Word> candidates, Bracket<Word> span,
                                          int k, Record<Word>* sorted) {
  __shared__ uint32_t count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  const Record<Word> last = record_at(block, candidates, span, Word(k - 1));
  candidates.for_each(block, [&](Record<Word> record) {
    if (record <= last) sorted[atomicAdd(&count, 1)] = record;
  });
  __syncthreads();
  bitonic_sort(sorted, k);
}

// Keeps the order of records, but stretches their positions over the gap from one place to the next. Copies
// of a few close values then spread over the bins.
template <class Word>
class Stretching {
 public:
  __device__ Stretching(const Input<Word>& input, Record<Word> least)
      : least_(place_of(least)),
        shift_(8 * sizeof(Word) + input.places.shift() - bit_width(uint64_t(input.length))) {}

  __device__ Record<Word> operator()(Record<Word> record) const {
    return record_of<Word>(place_of(record) - least_, 0) + (Record<Word>(index_of(record)) << shift_);
  }

 private:
  Word least_;
  int shift_;
};

// The first k of the plan's `count` candidates, in order, in shared memory. At least k are real, and k > 0.
template <class Word>
__device__ __forceinline__ const Record<Word>* sort_first(Team block, const Input<Word>& input,
                                                          const BlockPlan& plan, int count, int k) {
  Record<Word>* candidates = plan.candidates<Word>();
  Record<Word>* sorted = plan.candidates<Word>() + plan.capacity;
  const auto for_each_candidate = [&](auto visit) {
#pragma unroll 2
    for (int i = threadIdx.x; i < count; i += blockDim.x) visit(candidates[i]);
  };
  Span<Word> seen;
  for_each_candidate([&](Record<Word> record) {
    if (record != kHidden<Word>) seen.add(record);
  });
  const Bracket<Word> span = seen.of(block);
  const Stretching<Word> stretched(input, span.low);
  const Bins<Word, uint32_t> bins({stretched(span.low), stretched(span.high)});
  const auto bin_of = [&](Record<Word> record) { return bins.of(stretched(record)); };
  for_each_candidate([&](Record<Word> record) {
    if (record != kHidden<Word>) bins.add(bin_of(record), 1);
  });
  __syncthreads();

  // Counts become starts, and as records are placed, ends.
  __shared__ int last_bin, placed;
  uint32_t* ends = bins.counts();
  bool is_crowded = false;
  cumulative_counts_by_share<tuning::kBinsPerThread>([&](int bin) {
    return ends[bin];
  }).for_each([&](auto at) {
    ends[at.bin] = at.below;
    is_crowded |= at.below < k && at.count > most_in_bin(k);
    if (at.below < k && at.below + at.count >= k) last_bin = at.bin, placed = at.below + at.count;
  });
  if (__syncthreads_or(is_crowded)) {
    sort_crowded<Word>(block, {candidates, Word(count)}, span, k, sorted);
    return sorted;
  }
  for_each_candidate([&, last = last_bin](Record<Word> record) {
    if (record != kHidden<Word> && bin_of(record) <= last)
      sorted[take_ticket(ends + bin_of(record))] = record;
  });
  if (threadIdx.x < kComparedAtOnce) sorted[placed + threadIdx.x] = kHidden<Word>;
  __syncthreads();

  // The bins are in order, so counting may start a little before a record's own, and end a little after.
  using Pair = Vec<Record<Word>, 2>;
  for (int slot = threadIdx.x, end_slot = placed; slot < end_slot; slot += blockDim.x) {
    const Record<Word> record = sorted[slot];
    const int bin = bin_of(record);
    uint32_t rank = bin ? ends[bin - 1] & ~1u : 0;
    const Record<Word>*others = sorted + rank, *end = sorted + ends[bin];
#pragma unroll 1
    do {
#pragma unroll
      for (int i = 0; i < kComparedAtOnce; i += 2, others += 2) {
        const Pair pair = *reinterpret_cast<const Pair*>(others);
        count_if(pair[0] < record, rank), count_if(pair[1] < record, rank);
      }
    } while (others < end);
    candidates[rank] = record;
  }
  __syncthreads();
  return candidates;
}

}  // namespace gpuops::select
