// Finds a rank in a window that slides down a tile. core/window.h has the idea of its runs.
//
// Elements are given as codes that sort as they do: bytes, or ranks within the tile. The window keeps a
// pivot, and the number of its codes that lie below the pivot. The answer seldom moves far in one step, so
// the search starts at the pivot, and asks a Tally for the groups of codes next to it. A Tally has two
// methods:
//
//   change<n>(code)         notes that a code enters the window (+1) or leaves it (-1).
//   counts(pivot, corner)   returns how often each of the kGroup codes from `pivot` on is in the window
//                           whose first element is `corner`.
#pragma once

#include "rank/methods.h"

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

// Writes the element of a rank to the output. Nothing else about ranks depends on the width of a key, so this
// class chooses the width at run time.
class ResultWriter {
 public:
  ResultWriter(const Filter& filter, const void* sorted_keys)
      : sorted_keys_(sorted_keys),
        output_(filter.output),
        width_(width_of(filter.dtype)),
        order8_(filter.dtype),
        order16_(filter.dtype),
        order32_(filter.dtype),
        order64_(filter.dtype) {}

  GPUOPS_HD void write(int64_t from, int64_t to) const {
    const auto copy = [&]<class Key>(ReversibleOrder<Key> key_order) {
      static_cast<Key*>(output_)[to] = key_order.bits_of(static_cast<const Key*>(sorted_keys_)[from]);
    };
    width_ == 4   ? copy(order32_)
    : width_ == 2 ? copy(order16_)
    : width_ == 8 ? copy(order64_)
                  : copy(order8_);
  }

 private:
  const void* sorted_keys_;
  void* output_;
  int width_;
  ReversibleOrder<uint8_t> order8_;
  ReversibleOrder<uint16_t> order16_;
  ReversibleOrder<uint32_t> order32_;
  ReversibleOrder<uint64_t> order64_;
};

template <class Code, class Tally>
class SlidingRank {
 public:
  // Codes are below `levels`.
  GPUOPS_HD SlidingRank(const Batch& batch, const WindowRun<int>* runs, const Code* codes, int levels,
                        Tally tally)
      : runs_(runs),
        totals_(*batch.plan.totals),
        rank_(batch.filter.wanted.among(totals_.area)),
        pitch_(batch.tiling.row_pitch()),
        codes_(codes),
        tally_(tally),
        // The answer would be here if the codes of the window were spread evenly.
        pivot_(int((rank_ + 0.5f) / totals_.area * (levels - 1)) / kGroup * kGroup) {}

  // The tally must be empty. Calls `emit(step, code)` for each of the walk's steps.
  template <class Emit>
  GPUOPS_HD void follow(const Walk& walk, Emit emit) {
    corner_ = walk.corner, below_ = 0;
    for (int i = 0; i < totals_.runs; ++i) {
      const WindowRun<int> run = runs_[i];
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
  GPUOPS_HD void move_runs(const WindowRun<int>* runs) {
    int leaving[kRuns], entering[kRuns];
    const Code* window = codes_ + corner_;
    for (int i = 0; i < kRuns; ++i) {
      const WindowRun<int> run = runs[i];
      leaving[i] = window[run.top], entering[i] = window[run.bottom];
    }
    for (int i = 0; i < kRuns; ++i) change<-1>(leaving[i]), change<+1>(entering[i]);
  }

  GPUOPS_HD void move_down() {
    const WindowRun<int>* runs = runs_;
    for (int left = totals_.runs / 8; left > 0; --left, runs += 8) move_runs<8>(runs);
    if (totals_.runs & 4) move_runs<4>(runs), runs += 4;
    if (totals_.runs & 2) move_runs<2>(runs), runs += 2;
    if (totals_.runs & 1) move_runs<1>(runs);
    corner_ += pitch_;
  }

  // One loop serves both directions, so that the lanes of a warp search together.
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

  const WindowRun<int>* runs_;
  const WindowTotals totals_;
  const int rank_, pitch_;
  const Code* codes_;
  Tally tally_;
  int pivot_, corner_, below_;
};

}  // namespace gpuops::rank
