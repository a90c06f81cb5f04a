// Finds the record at a rank, exactly, by narrowing a bracket around it: a radix select.
//
// A round counts the bracket's records into a few thousand even bins, and the bin that holds the rank becomes
// the next bracket. That bracket is also trimmed to the least and greatest records seen, which skips the bits
// that all of them share. So after one round, equal values are told apart by their positions. Most searches
// take three rounds.
//
// The same rounds search a sample, the candidates that its thresholds let through, and the row itself if the
// sample has misled. All threads of the team call each function here together.
#pragma once

#include "device/block/cumulative.cuh"
#include "device/block/scan.cuh"
#include "select/cuda/row.cuh"

namespace gpuops::select {

// An array of records. Hidden ones may be among them.
template <class Word>
struct RecordArray {
  const Record<Word>* records;
  Word count;

  template <class Visit>
  __device__ __forceinline__ void for_each(Team team, Visit visit) const {
    constexpr int kInFlight = tuning::kBytesInFlight / sizeof(Record<Word>);
    const Word step = team.threads();
    for (Word first = team.thread(); first < count; first += kInFlight * step) {
      Record<Word> loaded[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) loaded[i] = records[min(first + i * step, count - 1)];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        if (i > 0 && first + i * step >= count) break;
        visit(loaded[i]);
      }
    }
  }
};

// The records that a search goes through: those of an array, or if there is none, those of the row.
template <class Word>
struct Pool {
  Row<Word> row;
  const Record<Word>* records = nullptr;
  Word count = 0;

  __device__ RecordArray<Word> array() const { return {records, count}; }

  template <class Visit>
  __device__ __forceinline__ void for_each(Team team, Visit visit) const {
    records ? array().for_each(team, visit)
            : void(row.template for_each<tuning::kBytesInFlightOfSearch>(team, visit));
  }
};

// A block's histogram of the records in a bracket. It lies at the start of the dynamic shared memory.
template <class Word, class Count>
class Bins {
 public:
  GPUOPS_HD static int bytes_for(int threads) { return threads * tuning::kBinsPerThread * sizeof(Count); }

  // The size of the block must be a power of two.
  __device__ __forceinline__ explicit Bins(Bracket<Word> bracket)
      : low_(bracket.low),
        width_(bracket.high - bracket.low),
        shift_(max(bit_width(width_) - bit_width(uint64_t(blockDim.x * tuning::kBinsPerThread - 1)), 0)) {}

  // The block must pass a barrier before it counts.
  __device__ static void clear() { own_counts() = {}; }

  __device__ static Count* counts() { return dynamic_shared<Count>(); }

  __device__ static Vec<Count, tuning::kBinsPerThread>& own_counts() {
    return dynamic_shared<Vec<Count, tuning::kBinsPerThread>>()[threadIdx.x];
  }

  // The running sums of this thread's bins. The block must pass a barrier before it scans again.
  struct Scan {
    Vec<Count, tuning::kBinsPerThread> counts, starts;

    // Calls `visit(CumulativeBin)` in the one thread whose bin holds the record at this rank.
    template <class Visit>
    __device__ __forceinline__ void at_rank(Count rank, Visit visit) const {
      constexpr int kLast = tuning::kBinsPerThread - 1;
      if (rank < starts[0] || rank >= starts[kLast] + counts[kLast]) return;
      CumulativeBin<Count> found{};
#pragma unroll
      for (int i = 0; i <= kLast; ++i) {
        if (i == 0 || starts[i] <= rank) found = {int(threadIdx.x) * counts.kSize + i, starts[i], counts[i]};
      }
      visit(found);
    }
  };

  __device__ __forceinline__ static Scan scan(Vec<Count, tuning::kBinsPerThread> counts = own_counts()) {
    Scan scan{counts};
    Count sum = 0;
#pragma unroll
    for (int i = 0; i < counts.kSize; ++i) scan.starts[i] = sum, sum += counts[i];
    const Count before = block_scan_unguarded<kAnyThreads>(sum).before;
#pragma unroll
    for (int i = 0; i < counts.kSize; ++i) scan.starts[i] += before;
    return scan;
  }

  __device__ bool holds(Record<Word> record) const { return record - low_ <= width_; }
  __device__ int of(Record<Word> record) const { return (record - low_) >> shift_; }

  __device__ Bracket<Word> bracket_of(int bin) const {
    const Record<Word> first = Record<Word>(bin) << shift_;
    return {low_ + first, low_ + min(first + ((Record<Word>(1) << shift_) - 1), width_)};
  }

  // Shared memory has no 64-bit atomic addition but a slow loop. So this increments the low word, and the
  // thread that causes a carry increments the high one.
  __device__ static void increment(int bin) {
    uint32_t* words = reinterpret_cast<uint32_t*>(counts() + bin);
    if (atomicAdd(words, 1) == UINT32_MAX && sizeof(Count) == 8) atomicAdd(words + 1, 1);
  }

 private:
  Record<Word> low_, width_;
  int shift_;
};

// The least and greatest of the records that a team's threads have seen.
template <class Word>
class RecordBounds {
 public:
  __device__ void add(Record<Word> record) {
    least_ = min(least_, record), greatest_ = max(greatest_, record);
  }

  __device__ __forceinline__ Bracket<Word> of(Team team) const {
    const auto least = team.least(Vec<Record<Word>, 2>{least_, ~greatest_});
    return {least[0], ~least[1]};
  }

 private:
  Record<Word> least_ = kHidden<Word>, greatest_ = 0;
};

template <class Word>
struct Narrowed {
  Bracket<Word> bracket;
  Word rank;   // This many of the bracket's records come before the wanted one.
  Word count;  // The bracket holds this many records.
};

// Narrows `bracket` around the record that has `rank` others before it there, until it holds at most
// `tolerance` records, or only one. At the start it must hold more than `rank`.
//
// `pool` is a Pool or a RecordArray. Pass an array where possible: a search that may have to read the row
// needs so many registers that the caller's own are spilled.
template <class Word, class Records>
__device__ __noinline__ Narrowed<Word> narrow(Team team, const Records pool, Bracket<Word> bracket, Word rank,
                                              Word tolerance) {
  for (;;) {
    const Bins<Word, Word> bins(bracket);
    bins.clear();
    __syncthreads();
    RecordBounds<Word> bounds;
    pool.for_each(team, [&](Record<Word> record) {
      if (bins.holds(record)) bounds.add(record), bins.increment(bins.of(record));
    });

    const uint64_t* of_team = team.is_one_block() ? nullptr : team.post(bins.counts());
    const Bracket<Word> seen = bounds.of(team);
    if (seen.low == seen.high) return {seen, 0, 1};
    auto own = bins.own_counts();
    if (of_team) {
#pragma unroll
      for (int i = 0; i < own.kSize; ++i) own[i] = of_team[threadIdx.x * own.kSize + i];
    }
    __shared__ CumulativeBin<Word> located;
    bins.scan(own).at_rank(rank, [&](CumulativeBin<Word> at) { located = at; });
    __syncthreads();
    const CumulativeBin<Word> found = located;
    const Bracket<Word> of_bin = bins.bracket_of(found.bin);
    bracket = {max(of_bin.low, seen.low), min(of_bin.high, seen.high)};
    rank -= found.below;
    if (found.count <= tolerance || bracket.low == bracket.high) return {bracket, rank, found.count};
  }
}

// Returns the record of the bracket that has `rank` others before it there.
template <class Word, class Records>
__device__ __forceinline__ Record<Word> record_at(Team team, const Records& pool, Bracket<Word> bracket,
                                                  Word rank) {
  return narrow(team, pool, bracket, rank, Word(0)).bracket.low;
}

// Returns the least record from `low` on.
template <class Word>
__device__ __noinline__ Record<Word> least_from(Team team, const Pool<Word> pool, Record<Word> low) {
  Record<Word> least = kHidden<Word>;
  pool.for_each(team, [&](Record<Word> record) { least = record >= low ? min(least, record) : least; });
  return team.least(Vec<Record<Word>, 1>{least})[0];
}

// Returns how many of this thread's records the bracket holds.
template <class Word>
__device__ __noinline__ Word count_own(Team team, const Pool<Word> pool, Bracket<Word> bracket) {
  Word count = 0;
  pool.for_each(team, [&](Record<Word> record) { count += bracket.holds(record); });
  return count;
}

// Calls `store(slot, record)` for the pool's records in the bracket. A block counts its own, and claims their
// slots from `*next_slot` with one atomic.
template <class Word, class Store>
__device__ __noinline__ void append(Team team, const Pool<Word> pool, Bracket<Word> bracket, Word* next_slot,
                                    Store store) {
  __shared__ Word first_slot;
  const Prefix<Word> in_block = block_scan<kAnyThreads>(count_own(team, pool, bracket));
  if (in_block.total == 0) return;
  if (threadIdx.x == 0) first_slot = atomic_add(next_slot, in_block.total);
  __syncthreads();
  Word slot = first_slot + in_block.before;
  pool.for_each(team, [&](Record<Word> record) {
    if (bracket.holds(record)) store(slot++, record);
  });
}

}  // namespace gpuops::select
