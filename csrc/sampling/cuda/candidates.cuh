// The logits within a survey's window, and the exact search among them: a radix select by weight.
//
// Each block lists its own. Each then copies the lists of the whole team, and makes the same search. A round
// of it has a bin for each lane, so that every warp can read the outcome for itself after one barrier.
#pragma once

#include "device/atomic.cuh"
#include "device/batched.cuh"
#include "device/warp/scan.cuh"
#include "sampling/cuda/team.cuh"

namespace gpuops::sampling {

// All threads of the team call the other functions than `reserve` and `note_lengths` together.
template <class Logit>
class Candidates {
 public:
  __device__ Candidates(const Team& team, const Layout& layout) : team_(team), layout_(layout) {}

  __device__ int capacity() const { return layout_.bins / 2; }

  // Waits until no other block is still copying this one's list, whose memory may then be written.
  __device__ __forceinline__ void release() {
    if (count_ > 0) team_.sync();
    count_ = 0;
  }

  // Empties this block's list, and returns it.
  __device__ __forceinline__ Logit* start_list() {
    release();
    if (threadIdx.x == 0) listed() = 0;
    __syncthreads();
    return team_.own<Logit>(Exchange::kCounts);
  }

  // Returns the first of `count` slots in the list, which may lie past its capacity.
  __device__ __forceinline__ uint32_t reserve(uint32_t count) const { return atomicAdd(&listed(), count); }

  // One warp calls this before `join`. Its lane r has the number of block r's candidates.
  __device__ __forceinline__ void note_lengths(uint32_t of_block) const {
    ends()[lane_index()] = warp_inclusive_scan(of_block);
  }

  // Copies the lists of all blocks, which must fit.
  __device__ __forceinline__ void join() {
    count_ = ends()[kWarpSize - 1];
    const auto load = [&](int i) {
      int rank = 0;
#pragma unroll
      for (int half = kWarpSize / 2; half > 0; half /= 2) rank += ends()[rank + half - 1] <= i ? half : 0;
      return team_.of_block<Logit>(rank, Exchange::kCounts)[i - (rank > 0 ? ends()[rank - 1] : 0)];
    };
    for_each_batched<2>(threadIdx.x, blockDim.x, count_, load,
                        [&](int i, Logit logit) { joined()[i] = logit; });
    clear_table();
    __syncthreads();
  }

  // Searches the joined candidates that lie in `range`. `aim` makes the target of their total weight.
  template <class Quota, class Aim>
  __device__ __forceinline__ Crossing<Logit> search(Interval<Logit> range, const Quota& quota, Aim aim) {
    using Weight = decltype(quota(0));
    Key first = Keys<Logit>::of(range.high), last = Keys<Logit>::of(range.low);
    for (Weight target = 0;;) {
      const int shift = KeyBins<Logit>::shift_for(last - first, kCandidateBins);
      Bin* bins = table();
      // The next table was last read two rounds ago, and so before the last barrier.
      turn_ = turn_ == kCandidateTables - 1 ? 0 : turn_ + 1;
      clear_table();
#pragma unroll 1
      for (int i = threadIdx.x; i < count_; i += blockDim.x) {
        const Key key = Keys<Logit>::of(joined()[i]);
        if (key - first <= last - first) bins[(key - first) >> shift].add(key, quota(joined()[i]));
      }
      __syncthreads();
      const Bin own = bins[lane_index()];
      const Weight weight = own.weight(), running = warp_inclusive_scan(weight);
      if (target == 0) {
        const Weight total = shuffle(running, kWarpSize - 1);
        target = aim(total);
        if (target > total) return {range.low, target - total, 0};
      }
      const int lane = __ffs(__ballot_sync(kAllLanes, running >= target)) - 1;
      target -= shuffle(running - weight, lane);
      first = shuffle(own.first, lane), last = shuffle(own.last, lane);
      if (first == last) return {Keys<Logit>::logit_at(first), target, shuffle(weight, lane)};
    }
  }

 private:
  using Key = AtomicWord<Logit>;

  // The weight and the least and greatest key of the candidates in one bin.
  struct alignas(sizeof(Key) == 4 ? kVectorBytes : sizeof(Key)) Bin {
    uint32_t low_half, high_half;
    Key first, last;

    __device__ uint64_t weight() const { return uint64_t(high_half) << 32 | low_half; }

    // Shared memory adds 64 bits only in a loop, which crawls when many candidates tie. Each half is native.
    template <class Weight>
    __device__ __forceinline__ void add(Key key, Weight weight) {
      atomicMin(&first, key);
      atomicMax(&last, key);
      const Weight sum = weight + atomicAdd(&low_half, uint32_t(weight));
      if (const uint32_t high = uint64_t(sum) >> 32) atomicAdd(&high_half, high);
    }
  };

  __device__ static uint32_t& listed() {
    __shared__ uint32_t own;
    return own;
  }

  // The position in the joined list at which each block's candidates end.
  __device__ static uint32_t* ends() {
    __shared__ uint32_t of_blocks[kMostBlocksInTeam];
    return of_blocks;
  }

  __device__ Logit* joined() const { return shared_from<Logit>(Exchange::kCounts) + capacity(); }
  __device__ Bin* table() const { return shared_from<Bin>(layout_.exchange.merged) + turn_ * kCandidateBins; }

  __device__ __forceinline__ void clear_table() const {
    if (threadIdx.x < kCandidateBins) table()[threadIdx.x] = {0, 0, ~Key(0), 0};
  }

  Team team_;
  const Layout& layout_;
  int count_ = 0;  // The number of those that were joined.
  int turn_ = 0;
};

}  // namespace gpuops::sampling
