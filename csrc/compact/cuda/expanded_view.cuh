// Reads an expanded view in place. Kernels see the same vectors and chunks as they would of a contiguous
// copy.
#pragma once

#include "compact/api.h"
#include "device/grid/group_offsets.cuh"

namespace gpuops::compact {

template <class T>
struct ExpandedGroups : ItemGroups<T> {
  static constexpr int N = ItemGroups<T>::kVectorSize;

  Dimensions expansion;

  explicit ExpandedGroups(const Items& view)
      : ItemGroups<T>(view.data, view.length), expansion(*view.expansion) {
    this->phase = 0;
  }

  __device__ FullVec<T> load(int64_t group) const {
    return vector_from(this->first_item(group) + lane_index() * N);
  }

  // What lies past the end is zero. A run is the innermost dimension, and a plane is the innermost two.
  GPUOPS_HD FullVec<T> vector_from(int64_t first) const {
    if (first >= this->length) return {};
    const Divisor &run = expansion.sizes[0], &runs_in_plane = expansion.sizes[1];
    const T* item = this->items + expansion.offset_of(first);
    const uint64_t left_in_run = run.value() - run.remainder(first);
    if (left_in_run >= N && expansion.strides[0] == 0) {
      const uint64_t repeated = *item * (UINT64_MAX / T(-1));
      return bit_cast<FullVec<T>>(Vec<uint64_t, 2>{{repeated, repeated}});
    }
    if (left_in_run >= N && is_aligned(item, kVectorBytes)) return *reinterpret_cast<const FullVec<T>*>(item);
    if (expansion.count == 1) return one_by_one(first);
    const uint64_t later_runs = runs_in_plane.value() - 1 - runs_in_plane.remainder(run.quotient(first));
    return left_in_run + later_runs * run.value() >= N ? within_plane(item, min(left_in_run, N))
                                                       : one_by_one(first);
  }

 private:
  // Steps from run to run, with no division.
  GPUOPS_HD FullVec<T> within_plane(const T* item, int left_in_run) const {
    const int64_t step = expansion.strides[0], run = expansion.sizes[0].value();
    const int64_t to_next_run = expansion.strides[1] - (run - 1) * step;
    FullVec<T> vector;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      vector[i] = *item;
      const bool ends_run = --left_in_run == 0;
      item += ends_run ? to_next_run : step;
      if (ends_run) left_in_run = min(run, N);
    }
    return vector;
  }

  // Shifting keeps the vector in registers, where indexing it in a loop would not.
  GPUOPS_HD FullVec<T> one_by_one(int64_t first) const {
    unsigned __int128 bits = 0;
#pragma unroll 1
    for (int i = min(this->length - first, N) - 1; i >= 0; --i)
      bits = bits << 8 * sizeof(T) | this->items[expansion.offset_of(first + i)];
    return bit_cast<FullVec<T>>(bits);
  }
};

// Calls `visit` with the ItemGroups or the ExpandedGroups that read `items`.
template <class T, class Visit>
auto visit_groups(const Items& items, Visit visit) {
  return items.expansion ? visit(ExpandedGroups<T>(items)) : visit(ItemGroups<T>(items.data, items.length));
}

// A job of the tile pipeline, with an expanded view as its input.
template <class Job>
struct OverExpanded : Job {
  using Element = typename Job::Element;

  struct Staged : Chunk<Element> {
    __device__ void load(const ExpandedGroups<Element>& view, Span span) {
      if (span.is_empty()) return;
#pragma unroll 1
      for (int v = 0; v < this->kVectors; ++v)
        this->vectors[v][lane_index()] =
            view.vector_from(span.origin + (v * kWarpSize + lane_index()) * view.N);
    }
  };

  ExpandedGroups<Element> input;
};

// An expanded view is never empty.
template <class Job>
void run_over_expanded(Context& context, const Job& job, const ExpandedGroups<typename Job::Element>& view) {
  run_pipeline(context, OverExpanded<Job>{job, view}, 1, view.length, 0);
}

template <class Total, class Carry, class T, class Weigh>
GroupOffsets find_offsets(Context& context, const ExpandedGroups<T>& view, Weigh weigh, CountTarget total) {
  int64_t* starts = context.scratch<int64_t>(view.count());
  run_over_expanded(context, OffsetsJob<T, Total, Carry, Weigh>{nullptr, view, weigh, starts, total}, view);
  return {starts, view.count(), total.on_device};
}

}  // namespace gpuops::compact
