// The reads of a row that search.h and row_task.h ask for, by a team of blocks that each have a part of it.
//
// All threads of the team call each function together. Every block then works out the same small decisions
// for itself, which is quicker than waiting for one block to announce them.
#pragma once

#include "device/block/scan.cuh"
#include "sampling/cuda/candidates.cuh"
#include "sampling/cuda/guess.cuh"
#include "sampling/cuda/part.cuh"

namespace gpuops::sampling {

template <class T>
class Row {
 public:
  using Logit = LogitOf<T>;
  using Position = int;  // It counts within this block's part.

  __device__ __forceinline__ Row(const Task& task, const Layout& layout)
      : task_(task),
        layout_(layout),
        team_(layout),
        part_(task, layout, team_.index(), team_.rank()),
        candidates_(team_, layout) {
    team_.start();
  }

  __device__ uint32_t index() const { return team_.index(); }
  __device__ int64_t length() const { return task_.rows.run_length; }
  __device__ int capacity() const { return candidates_.capacity(); }
  __device__ bool repays_a_guess() const { return length() > capacity(); }
  __device__ int bins() const { return layout_.bins; }

  // This must be the first read.
  __device__ __forceinline__ Interval<Logit> extremes() {
    Interval<Logit> own;
    bool has_nan = false;
    part_.for_each_in_share([&](Logit logit) {
      if (logit > -kInfinity<Logit>) own.low = fmin(own.low, logit);
      own.high = fmax(own.high, logit);
      has_nan |= logit != logit;
    });
    if (has_nan) own.high = std::numeric_limits<Logit>::quiet_NaN();
    own_greatest_ = own.high;
    if (layout_.rows_ahead > 0 && index() + layout_.rows_ahead < task_.rows.rows)
      part_.prefetch(layout_.rows_ahead);
    return team_.total(own);
  }

  template <class Weigh>
  __device__ __forceinline__ uint64_t weigh(Weigh weigh) {
    return team_.total(own_weight(weigh));
  }

  template <class Bins, class Quota, class Aim>
  __device__ __forceinline__ Interval<Logit> guess(Interval<Logit> range, const Bins& rule,
                                                   const Quota& quota, Aim aim, bool is_first) {
    candidates_.release();
    uint32_t* counts = shared_from<uint32_t>(Exchange::kCounts);
#pragma unroll 1
    for (int i = threadIdx.x; i < bins() / 4; i += blockDim.x)
      reinterpret_cast<Vec<uint32_t, 4>*>(counts)[i] = {};
    __syncthreads();
    // A spare counter takes the logits outside the range, which costs less than a branch for each logit.
    const auto count = [&, spare = bins()](Logit logit, int) {
      const uint32_t bin = rule.index(logit);
      atomicAdd(&counts[range.holds(logit) ? bin : spare], 1);
    };
    // At least k logits reach the k-th greatest of the threads' maxima, and for a small k few more do.
    const bool is_small_k =
        Quota::kCounts && is_first && 2 * quota.target(0) <= min(blockDim.x * team_.size(), capacity());
    is_small_k ? count(own_greatest_, 0) : part_.for_each(count);
    const Vec<int, 2> window = Guess(team_, layout_, rule, quota).window(aim);
    return rule.interval(window[0], window[1]);
  }

  template <class Quota>
  __device__ __forceinline__ Survey<Logit> survey(Interval<Logit> window, const Quota& quota) {
    Logit* list = candidates_.start_list();
    Survey<Logit> own;
    decltype(quota(0)) above = 0, total = 0;
    part_.for_each_and_pick(
        window, Quota::kCounts ? !(own_greatest_ < window.low) : own_greatest_ > quota.floor(),
        [&](Logit logit) {
          const auto weight = quota(logit);
          if constexpr (!Quota::kCounts) total += logit <= quota.floor() ? 0 : weight;
          above += logit <= window.high ? 0 : weight;
        },
        [&](const FullVec<T>& vector) {
          uint32_t count = 0;
#pragma unroll
          for (int i = 0; i < vector.kSize; ++i) count += window.holds(vector[i]);
          uint32_t slot = candidates_.reserve(count);
          own.candidates += count;
#pragma unroll
          for (int i = 0; i < vector.kSize; ++i) {
            const Logit logit = vector[i];
            const auto weight = quota(logit);
            if (!window.holds(logit)) continue;
            own.within += weight;
            own.extent = {fmin(own.extent.low, logit), fmax(own.extent.high, logit)};
            if (slot < capacity()) list[slot] = logit;
            ++slot;
          }
        });
    own.above = above, own.total = total;
    return team_.combine(own, [&](const Survey<Logit>& of_block, const Survey<Logit>&) {
      candidates_.note_lengths(of_block.candidates);
      return total_of_warp(of_block);
    });
  }

  __device__ __forceinline__ void join_candidates() { candidates_.join(); }

  template <class Quota, class Aim>
  __device__ __forceinline__ Crossing<Logit> search_candidates(Interval<Logit> range, const Quota& quota,
                                                               Aim aim) {
    return candidates_.search(range, quota, aim);
  }

  // Returns the first position at which the running weight reaches the target that `aim` makes of the total.
  // That is kEarlier or kLater if it lies in another block's part. If this is the last read, the other blocks
  // need not wait for the one that has the position.
  template <class Weigh, class Aim>
  __device__ __forceinline__ Position locate(Weigh weigh, Aim aim, bool is_last_read) {
    decltype(weigh(0, 0)) own = 0;
    part_.for_each_in_stretch([&](Logit logit, int position) { own += weigh(logit, position); });
    const Stretch found = team_.combine(uint64_t(own), [&](uint64_t of_block, uint64_t of_warp) -> Stretch {
      const uint64_t before = total_of_warp(lane_index() < team_.rank() ? of_block : 0);
      const uint64_t target = aim(total_of_warp(of_block)), running = before + warp_inclusive_scan(of_warp);
      const int warp = __ffs(__ballot_sync(kAllLanes, running >= target)) - 1;
      if (target <= before || warp < 0) return {0, target <= before ? kEarlier : kLater};
      return {target - shuffle(running - of_warp, warp), warp};
    });
    if (is_last_read) stop_reading();
    return found.taken ? locate_in_stretch(weigh, found.warp, found.taken) : found.warp;
  }

  // One of these three ends the work.
  __device__ __forceinline__ void write(const Cutoff<Logit, Position>& cutoff) {
    stop_reading();
    part_.write(static_cast<T*>(task_.output) + index() * length(), cutoff);
    team_.await_readers();
  }

  __device__ __forceinline__ void store_position(Position position) {
    stop_reading();
    if (threadIdx.x == 0 && position != kEarlier && position != kLater)
      task_.tokens[index()] = part_.origin() + position;
    team_.await_readers();
  }

  __device__ __forceinline__ void store_first_position() {
    store_position(team_.rank() == 0 ? -part_.origin() : kEarlier);
  }

 private:
  static constexpr Position kEarlier = -1, kLater = INT32_MAX;

  // A target takes `taken` of the weight of a warp's stretch. If that is 0, `warp` is kEarlier or kLater.
  struct alignas(kVectorBytes) Stretch {
    uint64_t taken;
    int warp;
  };

  __device__ __forceinline__ void stop_reading() {
    if (is_reading_) team_.stop_reading();
    is_reading_ = false;
  }

  template <class Weigh>
  __device__ __forceinline__ uint64_t own_weight(Weigh weigh) const {
    decltype(weigh(0, 0)) sum = 0;
    part_.for_each([&](Logit logit, int position) { sum += weigh(logit, position); });
    return sum;
  }

  // The block reads one warp's stretch again, with a contiguous run of it for each thread.
  template <class Weigh>
  __device__ __forceinline__ Position locate_in_stretch(Weigh weigh, int warp, uint64_t target) const {
    const int length = part_.stretch_length(), run = ceil_div(length, blockDim.x);
    const int first = warp * length + threadIdx.x * run, end = (warp + 1) * length;
    const auto weight_at = [&](int position) {
      const auto weight = weigh(part_.logit_at(min(position, end - 1)), position);
      return position < end ? weight : 0;
    };
    // The lanes start at different places in their runs, and so in different banks of shared memory.
    uint64_t weight = 0;
#pragma unroll 4
    for (int left = run, at = lane_index() % run; left > 0; --left, at = at + 1 == run ? 0 : at + 1)
      weight += weight_at(first + at);
    const uint64_t before = block_scan_unguarded<kAnyThreads>(weight).before;

    // The warp that has the right run reads it once more.
    __shared__ Position found;
    if (const uint32_t lanes = __ballot_sync(kAllLanes, target > before && target - before <= weight)) {
      const int lane = __ffs(lanes) - 1;
      uint64_t running = shuffle(before, lane);
      for (int position = shuffle(first, lane) + lane_index();; position += kWarpSize) {
        const uint64_t own = weight_at(position), through = running + warp_inclusive_scan(own);
        if (through >= target && through - own < target) found = position;
        if ((running = shuffle(through, kWarpSize - 1)) >= target) break;
      }
    }
    __syncthreads();
    return found;
  }

  const Task& task_;
  const Layout& layout_;
  Team team_;
  Part<T> part_;
  Candidates<Logit> candidates_;
  Logit own_greatest_;
  bool is_reading_ = true;
};

}  // namespace gpuops::sampling
