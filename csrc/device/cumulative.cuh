// A histogram's running sum, by one block: how many samples lie below each bin, and which bin holds a rank.
//
// Each thread takes consecutive bins and adds them up, and one scan across the block tells it what comes
// before them. The running sums are never stored: a thread works its own out again when they are asked for.
#pragma once

#include "device/block.cuh"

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
  __device__ __forceinline__ CumulativeCounts(int bins, CountOf count_of)
      : count_of_(count_of), share_(ceil_div(bins, kThreads)), first_(threadIdx.x * share_) {
    if (bins % kThreads != 0) share_ = clamp(bins - first_, 0, share_);
    for (int i = 0; i < share_; ++i) own_ += count_of(first_ + i);
    prefix_ = block_prefix<kThreads>(own_);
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
  int share_, first_;
  Count own_ = 0;
  Prefix<Count> prefix_;
};

template <int kThreads, class CountOf>
__device__ __forceinline__ auto cumulative_counts(int bins, CountOf count_of) {
  return CumulativeCounts<kThreads, decltype(count_of(0)), CountOf>(bins, count_of);
}

}  // namespace gpuops
