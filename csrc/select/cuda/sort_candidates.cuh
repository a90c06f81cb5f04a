// Sorts the first k of a block's candidates: an interpolation sort that stops at k.
//
// A counting sort spreads the candidates over even bins between the least and the greatest. Each record then
// finds its rank by counting the few in its own bin that come before it. Bins beyond the k-th record are
// never looked at again. If records crowd into a bin, as many copies of a few values do, a radix select picks
// the first k, and a bitonic network sorts them.
//
// Unlike device/block/bin_sort.cuh, this works in a block of any size, in the bins of the radix select.
#pragma once

#include "device/block/sort.cuh"
#include "select/cuda/on_chip.cuh"

namespace gpuops::select {

constexpr int kComparedAtOnce = 4;

GPUOPS_HD constexpr int most_in_bin(int k) {
  return clamp(k / 2, tuning::kMostInBin, tuning::kMostInBinOfMany);
}

// Returns how many `spare` records the block's config needs.
constexpr int spare_to_sort(int k) { return k + most_in_bin(k) + kComparedAtOnce; }

template <class Word>
__device__ __noinline__ void sort_crowded(Team block, const RecordArray<Word> candidates,
                                          Bracket<Word> bounds, int k, Record<Word>* sorted) {
  __shared__ uint32_t count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  const Record<Word> last = record_at(block, candidates, bounds, Word(k - 1));
  candidates.for_each(block, [&](Record<Word> record) {
    if (record <= last) sorted[atomicAdd(&count, 1)] = record;
  });
  __syncthreads();
  bitonic_sort(sorted, k);
}

// A map that keeps the order of records, but stretches their indices over the whole gap from one key to the
// next. Copies of a few close values then spread over the bins.
template <class Word>
class Stretching {
 public:
  __device__ Stretching(const Input<Word>& input, Record<Word> least)
      : least_(key_of(least)),
        shift_(8 * sizeof(Word) + input.order.shift() - bit_width(uint64_t(input.length))) {}

  __device__ Record<Word> operator()(Record<Word> record) const {
    return record_of<Word>(key_of(record) - least_, 0) + (Record<Word>(index_of(record)) << shift_);
  }

 private:
  Word least_;
  int shift_;
};

// Returns the first k of the block's `count` candidates, in order, in shared memory. k is above 0, and at
// least k candidates are not hidden. All threads of the block call this together.
template <class Word>
__device__ __forceinline__ const Record<Word>* sort_first(Team block, const Input<Word>& input,
                                                          const BlockConfig& config, int count, int k) {
  Record<Word>* candidates = config.candidates<Word>();
  Record<Word>* sorted = config.candidates<Word>() + config.capacity;
  const auto for_each_candidate = [&](auto visit) {
#pragma unroll 2
    for (int i = threadIdx.x; i < count; i += blockDim.x) visit(candidates[i]);
  };
  RecordBounds<Word> seen;
  for_each_candidate([&](Record<Word> record) {
    if (record != kHidden<Word>) seen.add(record);
  });
  const Bracket<Word> bounds = seen.of(block);
  const Stretching<Word> stretched(input, bounds.low);
  const Bins<Word, uint32_t> bins({stretched(bounds.low), stretched(bounds.high)});
  const auto bin_of = [&](Record<Word> record) { return bins.of(stretched(record)); };
  for_each_candidate([&](Record<Word> record) {
    if (record != kHidden<Word>) bins.add(bin_of(record), 1);
  });
  __syncthreads();

  // Each bin's count becomes its first slot. Once the records have taken their slots, it is the bin's end.
  __shared__ int last_bin, sorted_count;
  uint32_t* ends = bins.counts();
  bool is_crowded = false;
  cumulative_counts_by_share<tuning::kBinsPerThread>([&](int bin) {
    return ends[bin];
  }).for_each([&](auto at) {
    ends[at.bin] = at.below;
    is_crowded |= at.below < k && at.count > most_in_bin(k);
    if (at.below < k && at.below + at.count >= k) last_bin = at.bin, sorted_count = at.below + at.count;
  });
  if (__syncthreads_or(is_crowded)) {
    sort_crowded<Word>(block, {candidates, Word(count)}, bounds, k, sorted);
    return sorted;
  }
  for_each_candidate([&, last = last_bin](Record<Word> record) {
    if (record != kHidden<Word> && bin_of(record) <= last)
      sorted[take_ticket(ends + bin_of(record))] = record;
  });
  if (threadIdx.x < kComparedAtOnce) sorted[sorted_count + threadIdx.x] = kHidden<Word>;
  __syncthreads();

  // The bins are in order, so counting may start a little before a record's own, and end a little after.
  using Pair = Vec<Record<Word>, 2>;
  for (int slot = threadIdx.x, end_slot = sorted_count; slot < end_slot; slot += blockDim.x) {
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
