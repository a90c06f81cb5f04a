// The part of a row that one block reads again and again.
//
// A row is cut into 16-byte vectors, and padded with -inf at both ends. In each *step* of a read, a thread
// takes one vector from shared memory. Usually the whole part is held there, and is copied only once.
// Otherwise each read copies it anew, a few steps at a time. A thread then copies its own vectors, and so
// needs no barrier.
#pragma once

#include "device/warp/lanes.cuh"
#include "sampling/cuda/layout.cuh"
#include "sampling/row_task.h"

namespace gpuops::sampling {

template <class T>
class Part {
 public:
  using Logit = LogitOf<T>;
  using Vector = FullVec<T>;
  using Words = Unit<kVectorBytes>;  // Narrow logits stay packed until they are visited.
  static constexpr int N = Vector::kSize;

  // Starts to copy the part, if it is held.
  __device__ __forceinline__ Part(const Task& task, const Layout& layout, uint32_t row, int rank)
      : values_(task.rows.values), layout_(layout) {
    const int64_t length = task.rows.run_length, own = layout.steps * blockDim.x * N;
    const T* logits =
        static_cast<const T*>(values_.data) +
        (row < task.rows.row_sizes[0] ? row * values_.row_strides[0] : offset_of(task.rows, row));
    // The vectors line up with the output, if there is one, since misaligned stores cost more than loads.
    const T* anchor = task.output ? static_cast<T*>(task.output) + row * length : logits;
    origin_ = rank * own - int64_t(reinterpret_cast<uintptr_t>(anchor) % kVectorBytes / sizeof(T));
    bounds_ = {int(max(-origin_, 0)), int(clamp(length - origin_, 0, own))};
    logits_ = logits + origin_ * values_.stride;
    if (is_held()) start_copies(interleaved());
  }

  // The part's positions count from this position of the row, which may be a little below 0.
  __device__ int64_t origin() const { return origin_; }
  __device__ int stretch_length() const { return layout_.steps * kWarpSize * N; }

  // Calls `visit(logit, position)` for each logit, in one of the block's threads.
  template <class Visit>
  __device__ __forceinline__ void for_each(Visit visit) const {
    for_each_logit(interleaved(), visit);
  }

  // The same, with a contiguous *stretch* of the part for each warp. This and `logit_at` read what other
  // threads have copied, so a barrier must have followed the first read.
  template <class Visit>
  __device__ __forceinline__ void for_each_in_stretch(Visit visit) const {
    for_each_logit({warp_index() * layout_.steps * kWarpSize + lane_index(), kWarpSize, layout_.steps},
                   visit);
  }

  __device__ __forceinline__ Logit logit_at(int position) const {
    if (is_held()) return reinterpret_cast<const T*>(slots())[position];
    return bounds_.holds(position) ? logits_[position * values_.stride] : minus_infinity<T>();
  }

  // Calls `visit(logit)` for this thread's *share*. Neighbouring lanes swap vectors from step to step, so
  // that large logits at a regular spacing fall into many shares.
  template <class Visit>
  __device__ __forceinline__ void for_each_in_share(Visit visit) const {
    int steps_before = 0;
    for_each_held(interleaved(), [&](Walk in_part, Walk in_shared) {
      __syncwarp();
#pragma unroll kUnrolled
      for (int step = 0; step < in_part.steps; ++step) {
        const auto vector = bit_cast<Vector>(slots()[swapped(in_shared.at(step), steps_before + step)]);
#pragma unroll
        for (int i = 0; i < N; ++i) visit(Logit(vector[i]));
      }
      __syncwarp();
      steps_before += in_part.steps;
    });
  }

  // Calls `visit(logit)` as `for_each` does, and then `pick(vector)` for the vectors that have one in
  // `window`. A warp takes that rare path a few times in all, and not whenever one of its lanes needs it.
  //
  // A thread's share may be left out unless it `is_needed`. If few are, the whole warp reads each.
  template <class Visit, class Pick>
  __device__ __forceinline__ void for_each_and_pick(Interval<Logit> window, bool is_needed, Visit visit,
                                                    Pick pick) const {
    uint32_t needed = __ballot_sync(kAllLanes, is_needed);
    const bool are_few =
        kCostOfSharedStep * __popc(needed) * ceil_div(layout_.steps, kWarpSize) <= layout_.steps;
    for (needed = are_few ? needed : 1; needed; needed &= needed - 1) {
      const int owner = warp_index() * kWarpSize + __ffs(needed) - 1, threads = blockDim.x;
      const Walk shared_out{swapped(owner, lane_index()) + lane_index() * threads, kWarpSize * threads,
                            ceil_div(layout_.steps - lane_index(), kWarpSize)};
      visit_and_pick(are_few ? shared_out : interleaved(), window, visit, pick);
    }
  }

  // Starts to bring the same part of a later row into the L2 cache. The rows must be evenly spaced.
  __device__ __forceinline__ void prefetch(int rows_ahead) const {
    if (threadIdx.x == 0)
      prefetch_to_l2(logits_ + rows_ahead * values_.row_strides[0] + bounds_.begin,
                     bounds_.end - bounds_.begin);
  }

  // Writes the part to its place in `row`, with -inf for the logits that the cutoff drops.
  __device__ __forceinline__ void write(T* row, const Cutoff<Logit, int>& cutoff) const {
    T* output = row + origin_;
    for_each_vector(interleaved(), [&](Vector vector, int position) {
      // In all but a few vectors, the cutoff treats every position as it does the first.
      if (bounds_.holds(position, N) && !cutoff.changes_within(position, N)) {
#pragma unroll
        for (int i = 0; i < N; ++i)
          vector[i] = cutoff.keeps(vector[i], position) ? vector[i] : minus_infinity<T>();
        return store_whole(output + position, vector);
      }
#pragma unroll 1
      for (int i = max(position, bounds_.begin); i < min(position + N, bounds_.end); ++i) {
        const T logit = logits_[i * values_.stride];
        output[i] = cutoff.keeps(logit, i) ? logit : minus_infinity<T>();
      }
    });
  }

 private:
  static constexpr int kUnrolled = N == 8 ? 1 : 2;

  // With more, large logits at a long spacing would make one warp read many shares, while the others wait.
  static constexpr int kSwappingLanes = 4;

  // The vectors of one thread's share lie in few banks, and far apart in global memory.
  static constexpr int kCostOfSharedStep = 6;

  // The positions outside these are padding.
  struct Bounds {
    int begin, end;

    __device__ bool holds(int position, int count = 1) const {
      return position >= begin && position + count <= end;
    }
  };

  // The vectors that a thread takes, step by step.
  struct Walk {
    int first, stride, steps;

    __device__ int at(int step) const { return first + step * stride; }
  };

  __device__ Walk interleaved() const { return {int(threadIdx.x), int(blockDim.x), layout_.steps}; }
  __device__ static int swapped(int vector, int step) { return vector ^ (step & (kSwappingLanes - 1)); }
  __device__ __noinline__ static int64_t offset_of(const StridedRows& rows, int64_t row) {
    return rows.values.offset_of(rows.locate(row));
  }

  __device__ bool is_held() const { return layout_.held_steps == layout_.steps; }
  __device__ Words* slots() const {
    return reinterpret_cast<Words*>(dynamic_shared<char>() + layout_.exchange.bytes);
  }

  // Calls `visit(in_part, in_shared)` whenever further steps of a walk are in shared memory.
  template <class Visit>
  __device__ __forceinline__ void for_each_held(Walk walk, Visit visit) const {
#pragma unroll 1
    for (int left = walk.steps; left > 0; left -= walk.steps, walk.first = walk.at(walk.steps)) {
      walk.steps = min(left, layout_.held_steps);
      if (!is_held()) start_copies(walk);
      await_copies<0>();
      visit(walk, is_held() ? walk : interleaved());
    }
  }

  template <class Visit, class Pick>
  __device__ __forceinline__ void visit_and_pick(Walk walk, Interval<Logit> window, Visit visit,
                                                 Pick pick) const {
    for_each_held(walk, [&](Walk in_part, Walk in_shared) {
      uint32_t marked_steps = 0;
#pragma unroll kUnrolled
      for (int step = 0; step < in_part.steps; ++step) {
        const auto vector = bit_cast<Vector>(slots()[in_shared.at(step)]);
        bool is_marked = false;
#pragma unroll
        for (int i = 0; i < N; ++i) visit(Logit(vector[i])), is_marked |= window.holds(vector[i]);
        marked_steps |= uint32_t(is_marked) << step;
      }
      for (; marked_steps; marked_steps &= marked_steps - 1)
        pick(bit_cast<Vector>(slots()[in_shared.at(__ffs(marked_steps) - 1)]));
    });
  }

  template <class Visit>
  __device__ __forceinline__ void for_each_vector(Walk walk, Visit visit) const {
    for_each_held(walk, [&](Walk in_part, Walk in_shared) {
#pragma unroll kUnrolled
      for (int step = 0; step < in_part.steps; ++step)
        visit(bit_cast<Vector>(slots()[in_shared.at(step)]), in_part.at(step) * N);
    });
  }

  template <class Visit>
  __device__ __forceinline__ void for_each_logit(Walk walk, Visit visit) const {
    for_each_vector(walk, [&](const Vector& vector, int position) {
#pragma unroll
      for (int i = 0; i < N; ++i) visit(Logit(vector[i]), position + i);
    });
  }

  __device__ __forceinline__ void start_copies(Walk walk) const {
    copy_steps(shared_address(slots() + threadIdx.x), logits_, values_.stride, bounds_, walk);
  }

  // Every read of the part may need this, so it is not inlined.
  __device__ __noinline__ static void copy_steps(uint32_t address, const T* logits, int64_t stride,
                                                 Bounds bounds, Walk walk) {
    const int steps = walk.steps;
    Words* slot = &shared_at<Words>(address);
    const Words* vectors = reinterpret_cast<const Words*>(logits);
    const bool are_whole = stride == 1 && is_aligned(logits, kVectorBytes);
    if (are_whole && bounds.holds(walk.first * N) && bounds.holds(walk.at(steps - 1) * N, N)) {
#pragma unroll 4
      for (int step = 0; step < steps; ++step) copy_async(slot + step * blockDim.x, vectors + walk.at(step));
      return commit_copies();
    }
#pragma unroll 1
    for (int step = 0; step < steps; ++step, slot += blockDim.x) {
      const int position = walk.at(step) * N;
      if (are_whole && bounds.holds(position, N)) {
        copy_async(slot, vectors + walk.at(step));
        continue;
      }
#pragma unroll
      for (int i = 0; i < N; ++i) {
        T* element = reinterpret_cast<T*>(slot) + i;
        bounds.holds(position + i) ? copy_async(element, logits + (position + i) * stride)
                                   : void(*element = minus_infinity<T>());
      }
    }
    commit_copies();
  }

  const Operand& values_;
  const Layout& layout_;
  const T* logits_;
  int64_t origin_;
  Bounds bounds_;
};

}  // namespace gpuops::sampling
