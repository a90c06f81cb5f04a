// The guess of search.h, once each block of the team has counted its own logits into bins.
//
// Each block adds up one share of the bins over the team, and estimates the weight of each group of them.
// After a barrier, one warp of each block finds the group in which the target lies, and then the bin.
#pragma once

#include "device/batched.cuh"
#include "device/warp/scan.cuh"
#include "sampling/cuda/team.cuh"
#include "sampling/cuda/tuning.h"

namespace gpuops::sampling {

template <class Bins, class Quota>
class Guess {
 public:
  __device__ Guess(const Team& team, const Layout& layout, const Bins& rule, const Quota& quota)
      : team_(team), layout_(layout), rule_(rule), quota_(quota) {}

  // All threads of the team call this together, and all get the first and the last bin of the window.
  template <class Aim>
  __device__ __forceinline__ Vec<int, 2> window(Aim aim) const {
    __shared__ Vec<int, 2> chosen;
    merge_counts();
    if (warp_index() == 0) {
      const Vec<int, 2> bins = choose(aim);
      if (lane_index() == 0) chosen = bins;
    }
    __syncthreads();
    return chosen;
  }

 private:
  using Counts = Vec<uint32_t, 4>;
  // A team's count may pass 2^32. If it wrapped, a full bin would look small, and the window would never
  // narrow.
  using Sums = Vec<float, Counts::kSize>;

  __device__ int share() const { return 1 << layout_.share_bits; }
  __device__ float estimate(int bin, float count) const { return count * float(quota_(rule_.typical(bin))); }

  // Returns the team's counts from a bin on.
  __device__ __forceinline__ Sums add_up(int bin) const {
    Sums sums{};
    for_each_batched<4>(
        0, 1, team_.size(),
        [&](int rank) { return *team_.of_block<Counts>(rank, Exchange::kCounts + bin * sizeof(uint32_t)); },
        [&](int, const Counts& counts) {
#pragma unroll
          for (int j = 0; j < Counts::kSize; ++j) sums[j] += counts[j];
        });
    return sums;
  }

  __device__ __forceinline__ void merge_counts() const {
    if (team_.has_mirrors()) {
      __syncthreads();
#pragma unroll 1
      for (int bin = threadIdx.x; bin < layout_.bins; bin += blockDim.x)
        team_.own<uint32_t>(Exchange::kCounts)[bin] = shared_from<uint32_t>(Exchange::kCounts)[bin];
    }
    team_.sync();
    // A thread takes four bins. All lanes go through the loop, since eight of them add up each group.
    const int first = team_.rank() * share(), end = min(share(), layout_.bins - first);
#pragma unroll 1
    for (int i = threadIdx.x * Counts::kSize; i - lane_index() * Counts::kSize < end;
         i += blockDim.x * Counts::kSize) {
      float weight = 0;
      if (i < end) {
        const Sums counts = add_up(first + i);
        *team_.own<Sums>(layout_.exchange.merged + i * sizeof(float)) = counts;
#pragma unroll
        for (int j = 0; j < Counts::kSize; ++j) weight += estimate(first + i + j, counts[j]);
      }
      weight = warp_reduce(weight, Add{}, kGroupBins / Counts::kSize);
      if (i < end && i % kGroupBins == 0)
        team_.own<float>(layout_.exchange.group_weights)[i / kGroupBins] = weight;
    }
    team_.sync();
  }

  // These two give 0 outside the bins.
  __device__ __forceinline__ float count_of(int bin) const {
    if (uint32_t(bin) >= layout_.bins) return 0;
    return team_.of_block<float>(bin >> layout_.share_bits, layout_.exchange.merged)[bin & (share() - 1)];
  }

  __device__ __forceinline__ float weight_of_group(int group) const {
    const int bin = group * kGroupBins;
    if (bin >= layout_.bins) return 0;
    return team_.of_block<float>(bin >> layout_.share_bits,
                                 layout_.exchange.group_weights)[(bin & (share() - 1)) / kGroupBins];
  }

  // Returns the first lane with a weight whose running sum reaches the target. If rounding leaves none, it is
  // the last with a weight, or else lane 0.
  __device__ __forceinline__ static int lane_reaching(float target, float weight, float running) {
    const uint32_t weighty = __ballot_sync(kAllLanes, weight > 0);
    const uint32_t reaching = __ballot_sync(kAllLanes, running >= target) & weighty;
    return reaching ? __ffs(reaching) - 1 : 31 - __clz(weighty | 1);
  }

  template <class Aim>
  __device__ __forceinline__ Vec<int, 2> choose(Aim aim) const {
    const int lane = lane_index(), capacity = layout_.bins / 2;
    const float even = weight_of_group(2 * lane), odd = weight_of_group(2 * lane + 1);
    const Prefix<float> pairs = warp_scan(even + odd);
    const float target = aim(uint64_t(pairs.total));
    const bool is_odd = odd > 0 && (even == 0 || pairs.before + even < target);
    const int pair = lane_reaching(target, even + odd, pairs.before + even + odd);
    const int first = shuffle(2 * lane + is_odd, pair) * kGroupBins;

    const float weight = estimate(first + lane, count_of(first + lane));
    const float running = shuffle(pairs.before + (is_odd ? even : 0), pair) + warp_inclusive_scan(weight);
    const int within = lane_reaching(target, weight, running), bin = first + within;
    if constexpr (Quota::kCounts) return {shuffle(running, within) <= capacity ? 0 : bin, bin};
    if constexpr (!Bins::kAreEven) return {bin, bin};

    // Neighbouring bins absorb the error of the estimates. The lanes take them from the two sides in turn,
    // and start on the side to which the target is nearer. The first is taken whenever it fits.
    const bool starts_below = shuffle(int(running - target < weight / 2), within);
    const int distance = (lane + 1) / 2, neighbour = (lane % 2 == starts_below ? distance : -distance) + bin;
    const uint32_t candidates = warp_inclusive_scan(uint32_t(min(count_of(neighbour), capacity + 1)));
    const bool is_taken =
        lane == 0 || candidates <= (lane == 1 ? capacity : capacity / tuning::kSparingMargin);
    const uint32_t taken = clamp(is_taken ? neighbour : bin, 0, layout_.bins - 1);
    return {int(warp_min(taken)), int(warp_max(taken))};
  }

  Team team_;
  const Layout& layout_;
  const Bins& rule_;
  const Quota& quota_;
};

}  // namespace gpuops::sampling
