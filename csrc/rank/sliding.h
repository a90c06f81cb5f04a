// Finds a rank in a window that slides down a tile. core/window.h has the idea of its runs.
//
// Elements are given as codes that sort as they do. The window keeps a pivot, and the number of its codes
// that lie below it. The answer seldom moves far in one step, so the search starts at the pivot and asks a
// Tally for the groups of codes next to it. A Tally has
//   change<n>(code)            a code enters or leaves
//   counts(pivot, corner)      how often each of kGroup codes from `pivot` on is in the window at `corner`
#pragma once

#include "rank/tiling.h"

namespace gpuops::rank {

constexpr int kByteLevels = 256;

using GroupCounts = Vec<int, kGroup>;

// The Tally for codes that are ranks within the tile. Each occurs once, so it keeps nothing: a rank is in the
// window if its element is. After Weiss, "Fast isotropic median filtering" (2025).
template <class Index>
struct RanksInTile {
  const Index* order;
  const uint8_t* is_inside;
  uint32_t span;

  template <int kChange>
  GPUOPS_HD void change(int) const {}

  GPUOPS_HD GroupCounts counts(int pivot, int corner) const {
    const auto elements = *reinterpret_cast<const Vec<Index, kGroup>*>(order + pivot);
    GroupCounts counts;
    for (int i = 0; i < kGroup; ++i) counts[i] = is_inside[min<uint32_t>(elements[i] - corner, span)];
    return counts;
  }
};

// Turns ranks back into elements. Nothing else about ranks depends on the width of a key, so it is no
// template.
class SortedTiles {
 public:
  SortedTiles(const Filter& filter, const void* sorted_keys)
      : sorted_keys_(sorted_keys),
        output_(filter.output),
        width_(width_of(filter.dtype)),
        keys8_(filter.dtype),
        keys16_(filter.dtype),
        keys32_(filter.dtype),
        keys64_(filter.dtype) {}

  GPUOPS_HD void write(int64_t from, int64_t to) const {
    const auto copy = [&]<class Key>(Keys<Key> keys) {
      static_cast<Key*>(output_)[to] = keys.bits_of(static_cast<const Key*>(sorted_keys_)[from]);
    };
    width_ == 4 ? copy(keys32_) : width_ == 2 ? copy(keys16_) : width_ == 8 ? copy(keys64_) : copy(keys8_);
  }

 private:
  const void* sorted_keys_;
  void* output_;
  int width_;
  Keys<uint8_t> keys8_;
  Keys<uint16_t> keys16_;
  Keys<uint32_t> keys32_;
  Keys<uint64_t> keys64_;
};

template <class Code, class Tally>
class SlidingRank {
 public:
  // Codes are below `levels`.
  GPUOPS_HD SlidingRank(const Batch& batch, const Plan::Run* runs, const Code* codes, int levels, Tally tally)
      : runs_(runs),
        totals_(*batch.plan.totals),
        rank_(batch.filter.wanted.among(totals_.area)),
        pitch_(batch.tiling.row_pitch()),
        codes_(codes),
        tally_(tally),
        // Where the answer would be if the window were a fair sample.
        pivot_(int((rank_ + 0.5f) / totals_.area * (levels - 1)) / kGroup * kGroup) {}

  // The tally must be empty. Calls `emit(step, code)` for each of the walk's steps.
  template <class Emit>
  GPUOPS_HD void follow(const Walk& walk, Emit emit) {
    corner_ = walk.corner, below_ = 0;
    for (int i = 0; i < totals_.runs; ++i) {
      const Plan::Run run = runs_[i];
      for (int offset = run.top; offset < run.bottom; offset += pitch_) change<+1>(codes_[corner_ + offset]);
    }
    for (int step = 0; step < walk.steps; ++step) {
      if (step > 0) move_down();
      emit(step, search());
    }
  }

 private:
  template <int kChange>
  GPUOPS_HD void change(int code) {
    tally_.template change<kChange>(code);
    below_ -= kChange * ((code - pivot_) >> 31);
  }

  // All loads come first, since they cannot overtake a store to the tally.
  template <int kRuns>
  GPUOPS_HD void move_runs(const Plan::Run* runs) {
    int leaving[kRuns], entering[kRuns];
    const Code* window = codes_ + corner_;
    for (int i = 0; i < kRuns; ++i) {
      const Plan::Run run = runs[i];
      leaving[i] = window[run.top], entering[i] = window[run.bottom];
    }
    for (int i = 0; i < kRuns; ++i) change<-1>(leaving[i]), change<+1>(entering[i]);
  }

  GPUOPS_HD void move_down() {
    const Plan::Run* runs = runs_;
    for (int left = totals_.runs / 8; left > 0; --left, runs += 8) move_runs<8>(runs);
    if (totals_.runs & 4) move_runs<4>(runs), runs += 4;
    if (totals_.runs & 2) move_runs<2>(runs), runs += 2;
    if (totals_.runs & 1) move_runs<1>(runs);
    corner_ += pitch_;
  }

  // One loop for both directions, so that the lanes of a warp search together.
  GPUOPS_HD int search() {
    while (true) {
      const bool is_too_high = below_ > rank_;
      if (is_too_high) pivot_ -= kGroup;
      const GroupCounts counts = tally_.counts(pivot_, corner_);
      int total = 0;
      for (int i = 0; i < kGroup; ++i) total += counts[i];
      if (is_too_high) below_ -= total;
      if (uint32_t(rank_ - below_) < uint32_t(total)) {
        int code = pivot_, left = rank_ - below_;
        for (int i = 0; i < kGroup - 1; ++i) code += (left -= counts[i]) >= 0;
        return code;
      }
      if (!is_too_high) below_ += total, pivot_ += kGroup;
    }
  }

  const Plan::Run* runs_;
  const Plan::Totals totals_;
  const int rank_, pitch_;
  const Code* codes_;
  Tally tally_;
  int pivot_, corner_, below_;
};

}  // namespace gpuops::rank
