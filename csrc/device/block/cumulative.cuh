// A histogram's running sum, by one block: how many samples lie below each bin, and which bin holds a rank.
//
// Each thread takes consecutive bins and adds them up, and one scan across the block tells it what comes
// before them. The running sums are never stored: a thread works its own out again when they are asked for.
#pragma once

#include "device/block/scan.cuh"

namespace gpuops {

template <class Count>
struct CumulativeBin {
  int bin;
  Count below, count;
};

// `count_of(bin)` reads the histogram. All threads of the block call each method together.
template <int kThreads, class Count, class CountOf>
class CumulativeCounts {
 public:
  // This thread has `share` bins, from `first` on.
  __device__ __forceinline__ CumulativeCounts(int first, int share, CountOf count_of)
      : count_of_(count_of), first_(first), share_(share) {
    for (int i = 0; i < share_; ++i) own_ += count_of(first_ + i);
    prefix_ = block_scan<kThreads>(own_);
  }

  __device__ Count total() const { return prefix_.total; }

  // Calls `visit(CumulativeBin)` for this thread's bins.
  template <class Visit>
  __device__ __forceinline__ void for_each(Visit visit) const {
    Count below = prefix_.before;
    for (int i = 0; i < share_; ++i) {
      const Count count = share_ == 1 ? own_ : count_of_(first_ + i);
      visit(CumulativeBin<Count>{first_ + i, below, count});
      below += count;
    }
  }

  // The bin of the sample that has `rank` others before it. `rank` is less than the total.
  __device__ __forceinline__ CumulativeBin<Count> locate(Count rank) const {
    __shared__ CumulativeBin<Count> found;
    if (rank >= prefix_.before && rank - prefix_.before < own_) {
      CumulativeBin<Count> last{};
      for_each([&](const CumulativeBin<Count>& bin) { last = bin.below <= rank ? bin : last; });
      found = last;
    }
    __syncthreads();
    const CumulativeBin<Count> bin = found;
    __syncthreads();
    return bin;
  }

 private:
  CountOf count_of_;
  int first_, share_;
  Count own_ = 0;
  Prefix<Count> prefix_;
};

template <int kThreads, class CountOf>
__device__ __forceinline__ auto cumulative_counts(int bins, CountOf count_of) {
  const int share = ceil_div(bins, kThreads), first = threadIdx.x * share;
  return CumulativeCounts<kThreads, decltype(count_of(0)), CountOf>(
      first, bins % kThreads ? clamp(bins - first, 0, share) : share, count_of);
}

// This form is for a block of any size, whose histogram has kShare bins for each thread.
template <int kShare, class CountOf>
__device__ __forceinline__ auto cumulative_counts_by_share(CountOf count_of) {
  return CumulativeCounts<kAnyThreads, decltype(count_of(0)), CountOf>(threadIdx.x * kShare, kShare,
                                                                       count_of);
}

}  // namespace gpuops
