// Picks a small k from a row in one read, on the CPU.
//
// The best keys so far are kept in a buffer. Whenever it holds 2k, a quickselect trims it to k, and the worst
// of those becomes a bound. A key beyond the bound can never be among the best. After the first few batches,
// one vector comparison with the bound shuts out nearly every key.
#pragma once

#include "select/cpu/cutoff.h"

namespace gpuops::select {

template <class Word>
class RunningBest {
 public:
  // Starts on a row, of which at least k keys must be at most `bound`.
  void start(int k, Word bound) { k_ = k, count_ = 0, open_ = {.high = bound}, is_final_ = false; }

  // Takes in a batch of keys, of which the first has the position `first`.
  void offer(int64_t first, const Word* keys, int count) {
    const int open = is_final_ ? 0 : count_within(keys, count, open_);
    if (open == 0) return;
    if (open > k_) {
      const Trend trend = trend_of(keys, count);
      const int skipped = trend == Trend::kStrictlyReversed ? count - k_ : 0;
      if (trend != Trend::kMixed) first += skipped, keys += skipped, count = k_;
    }
    int slice = count;
    if (open > 4 * k_ && count > k_) {
      tighten(keys, count);
      // The keys that still pass are mostly ties. A first short slice causes a trim, which shuts them out.
      if (count_within(keys, count, open_) > 4 * k_ + 32) slice = 2 * k_ + 16;
    }
    for (; count > 0 && !is_final_; first += slice, keys += slice, count -= slice, slice = count)
      admit(first, keys, slice);
  }

  // Takes in the best of a later part of the row.
  void merge(RunningBest& later) {
    trim();
    count_ += later.copy_to(keys_ + count_, positions_ + count_);
  }

  int copy_to(Word* keys, int64_t* positions) {
    trim();
    std::copy_n(keys_, count_, keys);
    std::copy_n(positions_, count_, positions);
    return count_;
  }

 private:
  void admit(int64_t first, const Word* keys, int count) {
    count_ += filter(keys, count, open_,
                     [=, to = keys_ + count_, positions = positions_ + count_](int64_t slot, int64_t i) {
                       to[slot] = keys[i];
                       positions[slot] = first + i;
                     });
    if (count_ >= 2 * k_) trim();
  }

  // Lowers the bound before a batch is admitted. The batch is dealt out to about 2k lanes, each of which
  // keeps its least key. The k-th least of those is a bound, since at least k keys of the batch are at most
  // it.
  void tighten(const Word* keys, int count) {
    const int lanes = round_up(2 * k_, 16);
    if (count < 2 * lanes) return;
    vectorised([=, least = spare_] {
      std::copy_n(keys, lanes, least);
      for (int first = lanes; first < count; first += lanes) {
        for (int i = 0, end = min(lanes, count - first); i < end; ++i)
          least[i] = min(least[i], keys[first + i]);
      }
    });
    open_.high = min(open_.high, quickselect(spare_, lanes, k_).key);
  }

  void trim() {
    if (count_ <= k_) return;
    std::copy_n(keys_, count_, spare_);
    auto [last, ties, _] = quickselect(spare_, count_, k_);
    for (int i = 0, slot = 0, k = k_; slot < k; ++i) {
      const Word key = keys_[i];
      keys_[slot] = key;
      positions_[slot] = positions_[i];
      ties -= key == last;
      slot += (key < last) | ((key == last) & (ties >= 0));
    }
    count_ = k_;
    // A later key that ties with the k-th loses to it, so the bound is one below.
    is_final_ = last == 0;
    open_.high = last - 1;
  }

  static constexpr int kCapacity = 2 * kMostKeptRunning + kBatch;

  int k_, count_;
  KeyRange<Word> open_;  // Only these keys can still be among the best.
  bool is_final_;        // No key can.
  Word keys_[kCapacity], spare_[kCapacity];
  int64_t positions_[kCapacity];
};

// Returns a first bound for RunningBest. In a row that keeps improving, each batch would displace all the
// best so far. The worst of such a row's last k keys shuts out nearly all the others.
template <class Word>
Word first_bound(const Row<Word>& row, int k) {
  // For a short row or a small k, the samples would cost more than they save.
  if (row.length < 2 * kBatch || k < 16 || sampled_trend(row) != Trend::kStrictlyReversed) return ~Word(0);
  Word last[kMostKeptRunning];
  return range_of(last, row.read(row.length - k, k, last)).high;
}

}  // namespace gpuops::select
