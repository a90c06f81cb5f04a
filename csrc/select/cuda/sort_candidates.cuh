// Sorts the first k of a block's candidates: an interpolation sort that stops at k.
//
// A counting sort spreads the candidates over even bins between the least and the greatest. Each record then
// finds its rank by counting the few in its own bin that come before it. Bins beyond the k-th record are
// never looked at again. If records crowd into a bin, as many copies of a few values do, a radix select picks
// the first k, and a bitonic network sorts them.
//
// If the results may come in any order, only the bin of the k-th record needs ranks.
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
                                          Bracket<Word> bounds, int k, bool is_sorted, Record<Word>* sorted) {
  __shared__ uint32_t count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  const Record<Word> last = record_at(block, candidates, bounds, Word(k - 1));
  candidates.for_each(block, [&](Record<Word> record) {
    if (record <= last) sorted[atomicAdd(&count, 1)] = record;
  });
  __syncthreads();
  if (is_sorted) bitonic_sort(sorted, k);
}

// Even bins between two records. Indices are stretched over the whole gap from one key to the next, so that
// copies of a few close values spread over the bins too.
template <class Word>
class StretchedBins {
 public:
  __device__ StretchedBins(const Input<Word>& input, Bracket<Word> bounds)
      : least_(key_of(bounds.low)),
        index_shift_(8 * sizeof(Word) + input.order.shift() - bit_width(uint64_t(input.length))) {
    const Record<Word> last = record_of<Word>(key_of(bounds.high), min(index_of(bounds.high), input.length));
    shift_ =
        max(bit_width(stretched(last)) - bit_width(uint64_t(blockDim.x * tuning::kBinsPerThread - 1)), 0);
  }

  __device__ uint32_t of(Record<Word> record) const { return stretched(record) >> shift_; }

 private:
  __device__ Record<Word> stretched(Record<Word> record) const {
    return record_of<Word>(key_of(record) - least_, 0) + (Record<Word>(index_of(record)) << index_shift_);
  }

  Word least_;
  int index_shift_, shift_;
};

// Candidates in shared memory, none of them hidden. They are consecutive in the order of their row.
template <class Word>
struct Gathered {
  const Record<Word>* records;
  uint32_t count;
  uint32_t before;  // This many of the row's records come before them.
  Bracket<Word> bounds;
};

// Takes note of the candidates while a block puts them in place. All its threads make one, and must pass a
// barrier before they use it.
template <class Word>
class Gatherer {
 public:
  __device__ Gatherer() {
    if (threadIdx.x == 0) totals() = {~Word(0)};
  }

  __device__ Record<Word> see(Record<Word> record) {
    least_ = min(least_, key_of(record)), greatest_ = max(greatest_, key_of(record));
    return record;
  }

  // In a cluster, this keeps a record if it is in the block's share.
  __device__ void offer(Record<Word> record, Bracket<Word> share, const BlockConfig& config) {
    before_ += record < share.low;
    if (!share.holds(record)) return;
    if (const uint32_t slot = take_ticket(&totals().count); slot < config.capacity)
      config.share<Word>()[slot] = see(record);
  }

  // The total counts the candidates of all the cluster's blocks.
  __device__ void add_to_total(uint32_t count) { atomicAdd(&totals().of_cluster, count); }
  __device__ uint32_t total() const { return totals().of_cluster; }

  // All threads call one of these two, which are barriers. No candidate comes after `last`.
  __device__ __forceinline__ Gathered<Word> finish(const Record<Word>* records, uint32_t count,
                                                   Record<Word> last) const {
    const Word least = warp_min(least_), greatest = warp_max(greatest_);
    if (lane_index() == 0) atomicMin(&totals().least, least), atomicMax(&totals().greatest, greatest);
    Bins<Word, uint32_t>::clear();
    __syncthreads();
    return {records,
            count,
            0,
            {record_of<Word>(totals().least, 0), min(record_of<Word>(totals().greatest, ~Word(0)), last)}};
  }

  __device__ __forceinline__ Gathered<Word> finish_share(const BlockConfig& config, Record<Word> last) const {
    const Record<Word>* records = config.share<Word>();
    const uint32_t before = warp_sum(before_);
    if (lane_index() == 0) atomicAdd(&totals().before, before);
    const Bracket<Word> bounds = finish(records, 0, last).bounds;
    return {records, totals().count, totals().before, bounds};
  }

 private:
  struct Totals {
    AtomicWord<Word> least, greatest;
    uint32_t count, before, of_cluster;
  };

  __device__ static Totals& totals() {
    __shared__ Totals of_block;
    return of_block;
  }

  Word least_ = ~Word(0), greatest_ = 0;
  uint32_t before_ = 0;
};

// The bins are in order, so counting may start a little before a record's own, and end a little after.
template <class Word>
__device__ __forceinline__ uint32_t rank_in_bin(const Record<Word>* binned, const uint32_t* ends, int bin,
                                                Record<Word> record) {
  using Pair = Vec<Record<Word>, 2>;
  uint32_t rank = bin ? ends[bin - 1] & ~1u : 0;
  const Record<Word>*others = binned + rank, *end = binned + ends[bin];
#pragma unroll 1
  do {
#pragma unroll
    for (int i = 0; i < kComparedAtOnce; i += 2, others += 2) {
      const Pair pair = *reinterpret_cast<const Pair*>(others);
      count_if(pair[0] < record, rank), count_if(pair[1] < record, rank);
    }
  } while (others < end);
  return rank;
}

// Calls `visit(rank, record)` for the first k candidates. Unless `is_sorted`, they take their ranks in any
// order. k is from 1 to their count. All threads of the block call this together.
template <class Word, class Visit>
__device__ __forceinline__ void visit_first(const Input<Word>& input, const BlockConfig& config,
                                            const Gathered<Word>& gathered, uint32_t k, bool is_sorted,
                                            Visit visit) {
  using Counts = Bins<Word, uint32_t>;
  const Record<Word>* candidates = gathered.records;
  Record<Word>* binned = config.spare_records<Word>();
  const auto for_each_candidate = [&](auto each) {
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < gathered.count; i += 2 * blockDim.x) {
      const bool has_second = i + blockDim.x < gathered.count;
      const Record<Word> first = candidates[i], second = candidates[has_second ? i + blockDim.x : i];
      each(first, true), each(second, has_second);
    }
  };
  const StretchedBins<Word> bins(input, gathered.bounds);
  for_each_candidate([&](Record<Word> record, bool is_real) {
    if (is_real) Counts::increment(bins.of(record));
  });
  __syncthreads();

  // Each bin's count becomes its first slot. Once the records have taken their slots, it is the bin's end.
  __shared__ CumulativeBin<uint32_t> last_bin;
  const typename Counts::Scan scan = Counts::scan();
  Counts::own_counts() = scan.starts;
  uint32_t fullest = 0;  // This is the count of the fullest bin whose records must be ranked.
  scan.at_rank(k - 1, [&](CumulativeBin<uint32_t> at) { last_bin = at, fullest = at.count; });
  if (is_sorted) {
#pragma unroll
    for (int i = 0; i < scan.counts.kSize; ++i)
      fullest = scan.starts[i] < k ? max(fullest, scan.counts[i]) : fullest;
  }
  uint32_t unranked = k, slots = k, *ends = Counts::counts();
  if (__syncthreads_or(fullest > most_in_bin(k))) {
    sort_crowded<Word>(Team(), {candidates, gathered.count}, gathered.bounds, k, is_sorted, binned);
  } else {
    const CumulativeBin<uint32_t> at = last_bin;
    unranked = is_sorted ? 0 : at.below, slots = at.below + at.count;
    for_each_candidate([&](Record<Word> record, bool is_real) {
      if (is_real && bins.of(record) <= at.bin) binned[take_ticket(ends + bins.of(record))] = record;
    });
    if (threadIdx.x < kComparedAtOnce) binned[slots + threadIdx.x] = kHidden<Word>;
    __syncthreads();
  }

#pragma unroll 1
  for (uint32_t slot = threadIdx.x; slot < slots; slot += blockDim.x) {
    const Record<Word> record = binned[slot];
    const uint32_t rank = slot < unranked ? slot : rank_in_bin<Word>(binned, ends, bins.of(record), record);
    __builtin_assume(record != kHidden<Word>);
    if (rank < k) visit(rank, record);
  }
}

}  // namespace gpuops::select
