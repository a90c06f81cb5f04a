// The reads of a row that search.h and row_task.h ask for, on the CPU. Their loops are written for the
// compiler to vectorise, but for the counting into bins.
#pragma once

#include <atomic>
#include <bit>
#include <numeric>
#include <utility>

#include "sampling/cpu/batches.h"

namespace gpuops::sampling {

// Memory that a thread keeps from row to row.
template <class Logit>
struct Workspace {
  std::vector<Logit> maxima;  // Of each lane of each batch.
  std::vector<uint64_t> counts;
  std::vector<uint64_t> weights;  // Of each batch.
  Logit candidates[kMostCandidates];
};

template <class Value>
class Row {
 public:
  using Logit = Value;
  using Position = int64_t;

  Row(const Task& task, int64_t index, int parts, Workspace<Logit>& work)
      : task_(task), index_(index), batches_(task.rows, index, parts), work_(work) {}

  int64_t length() const { return batches_.length(); }
  int capacity() const { return kMostCandidates; }
  bool repays_a_guess() const { return length() > kLongestUnguessedRow; }
  int bins() const { return clamp(std::bit_ceil(uint64_t(length() / kLogitsPerBin)), kLeastBins, kMostBins); }

  // This must be the first read.
  Interval<Logit> extremes() {
    work_.maxima.resize(batches_.count() * kLanes);
    return batches_.sum([maxima = work_.maxima.data()](Batch<Logit> batch) {
      Logit low[kLanes], high[kLanes];
      std::fill_n(low, kLanes, kInfinity<Logit>), std::fill_n(high, kLanes, -kInfinity<Logit>);
      const auto take = [&](const Logit* logits, int count) {
#pragma GCC unroll 1  // GCC would not vectorise this loop once it had unrolled it.
        for (int i = 0; i < count; ++i) {
          low[i] = min(low[i], logits[i] > -kInfinity<Logit> ? logits[i] : kInfinity<Logit>);
          high[i] = (high[i] < logits[i]) | (logits[i] != logits[i]) ? logits[i] : high[i];
        }
      };
      int done = 0;
      for (; done + kLanes <= batch.count; done += kLanes) take(batch.logits + done, kLanes);
      take(batch.logits + done, batch.count - done);
      std::copy_n(high, kLanes, maxima + batch.index * kLanes);
      Interval<Logit> all;
      for (int i = 0; i < kLanes; ++i) all = all + Interval<Logit>{low[i], high[i]};
      return all;
    });
  }

  template <class Weigh>
  uint64_t weigh(Weigh weigh) {
    work_.weights.resize(batches_.count());
    return batches_.sum([weigh, weights = work_.weights.data()](Batch<Logit> batch) {
      decltype(weigh(0, 0)) sum = 0;
      for (int i = 0; i < batch.count; ++i) sum += weigh(batch.logits[i], batch.first + i);
      return weights[batch.index] = sum;
    });
  }

  template <class Bins, class Quota, class Aim>
  Interval<Logit> guess(Interval<Logit> range, const Bins& rule, const Quota& quota, Aim aim, bool is_first) {
    // At least k logits reach the k-th greatest of the lanes' maxima, and for a small k few more do.
    const bool is_small_k =
        Quota::kCounts && is_first && 2 * quota.target(0) <= min(work_.maxima.size(), capacity());
    const uint64_t* counts = count_into_bins(range, rule, is_small_k);
    const int bins = this->bins();
    uint64_t weights[kMostBins], total = 0;
    with_best_isa([&, rule, quota] {
      for (int bin = 0; bin < bins; ++bin) weights[bin] = counts[bin] * quota(rule.typical(bin));
      total = std::accumulate(weights, weights + bins, uint64_t(0));
    });
    if (total == 0) return rule.interval(0, 0);
    int bin = 0;
    uint64_t running = weights[0];
    for (const uint64_t target = aim(total); running < target;) running += weights[++bin];
    if (Quota::kCounts) return rule.interval(running <= uint64_t(capacity()) ? 0 : bin, bin);

    // Two bins on each side absorb the guess's error, if they fit among the candidates.
    for (int margin = Bins::kAreEven ? 2 : 0;; --margin) {
      const int first = max(bin - margin, 0), last = min(bin + margin, bins - 1);
      if (margin == 0 || std::accumulate(counts + first, counts + last + 1, int64_t(0)) <= capacity())
        return rule.interval(first, last);
    }
  }

  template <class Quota>
  Survey<Logit> survey(Interval<Logit> window, const Quota& quota) {
    std::atomic<int64_t> listed = 0;
    const Survey<Logit> all =
        batches_.sum([window, quota, &listed, list = work_.candidates](Batch<Logit> batch) {
          decltype(quota(0)) above = 0, through = 0, total = 0;
          for (int i = 0; i < batch.count; ++i) {
            const Logit logit = batch.logits[i];
            const auto weight = quota(logit);
            above += logit <= window.high ? 0 : weight;
            through += logit < window.low ? 0 : weight;
            if constexpr (!Quota::kCounts) total += logit <= quota.floor() ? 0 : weight;
          }
          Logit within[kBatch];
          const int count = filter(batch, window, within);
          Interval<Logit> extent;
          for (int i = 0; i < count; ++i) extent = {min(extent.low, within[i]), max(extent.high, within[i])};
          if (const int64_t slot = count ? listed.fetch_add(count) : 0; slot + count <= kMostCandidates)
            std::copy_n(within, count, list + slot);
          return Survey<Logit>{above, through - above, total, extent, uint32_t(count)};
        });
    candidates_ = all.candidates;
    return all;
  }

  void join_candidates() {}  // The threads have gathered them in one list.

  // A radix select by weight among the candidates in `range`. `aim` makes the target of their total weight.
  template <class Quota, class Aim>
  Crossing<Logit> search_candidates(Interval<Logit> range, const Quota& quota, Aim aim) const {
    Logit logits[kMostCandidates];
    uint64_t weights[kMostCandidates], total = 0;
    int count;
    with_best_isa([&, quota] {
      const int within = count = filter({.logits = work_.candidates, .count = candidates_}, range, logits);
      for (int i = 0; i < within; ++i) weights[i] = quota(logits[i]);
      total = std::accumulate(weights, weights + within, uint64_t(0));
    });
    uint64_t target = aim(total);
    if (target > total) return {range.low, target - total, 0};
    while (!range.is_one_value()) {
      const KeyBins<Logit> digits(range, kCandidateBins);
      uint64_t of_bins[kCandidateBins] = {};
      for (int i = 0; i < count; ++i) of_bins[digits.index(logits[i])] += weights[i];
      uint32_t bin = 0;
      for (; target > of_bins[bin]; ++bin) target -= of_bins[bin];
      total = of_bins[bin];
      for (int i = 0, all = std::exchange(count, 0); i < all; ++i) {
        logits[count] = logits[i], weights[count] = weights[i];
        count += digits.index(logits[i]) == bin;
      }
      const auto [low, high] = std::minmax_element(logits, logits + count);
      range = {*low, *high};
    }
    return {range.low, target, total};
  }

  // Returns the first position at which the running weight reaches the target that `aim` makes of the total.
  template <class Weigh, class Aim>
  Position locate(Weigh weight_of, Aim aim, bool /*is_last_read*/) {
    uint64_t target = aim(weigh(weight_of));
    int64_t index = 0;
    for (; target > work_.weights[index]; ++index) target -= work_.weights[index];
    Logit buffer[kBatch];
    const Batch<Logit> batch = batches_.read(index, buffer);
    uint64_t weights[kBatch];
    with_best_isa([&, batch, weight_of] {
      for (int i = 0; i < batch.count; ++i) weights[i] = weight_of(batch.logits[i], batch.first + i);
    });
    int i = 0;
    for (; target > weights[i]; ++i) target -= weights[i];
    return batch.first + i;
  }

  void write(const Cutoff<Logit, Position>& cutoff) const {
    batches_.for_each([this, cutoff](int, Batch<Logit> batch) {
      batches_.visit_elements(batch.first, [&]<class T>(const T* elements, int64_t stride) {
        using Bits = Unsigned<sizeof(T)>;
        T* output = static_cast<T*>(task_.output) + index_ * length() + batch.first;
        const Bits dropped = bit_cast<Bits>(minus_infinity<T>());
        const Cutoff<Logit, int> own = cutoff.from(batch.first);
        visit_flag(stride == 1, [=](auto is_contiguous) {
          for (int i = 0; i < batch.count; ++i) {
            const Bits bits = bit_cast<Bits>(elements[is_contiguous ? i : i * stride]);
            output[i] = bit_cast<T>(own.keeps(batch.logits[i], i) ? bits : dropped);
          }
        });
      });
    });
  }

  void store_position(Position position) const { task_.tokens[index_] = position; }
  void store_first_position() const { store_position(0); }

 private:
  // Copies the logits within a range, and returns their number. Most chunks have none, which one test shows.
  static int filter(Batch<Logit> batch, Interval<Logit> range, Logit* within) {
    int count = 0;
    const auto take = [&](int begin, int end) {
      for (int i = begin; i < end; ++i)
        within[count] = batch.logits[i], count += range.holds(batch.logits[i]);
    };
    int done = 0;
    for (; done + kLanes <= batch.count; done += kLanes) {
      Unsigned<sizeof(Logit)> any = 0;
#pragma GCC unroll 1
      for (int i = 0; i < kLanes; ++i) any |= range.holds(batch.logits[done + i]);
      if (any) take(done, done + kLanes);
    }
    take(done, batch.count);
    return count;
  }

  // Returns the counts of the row's logits in `range`, or only those of its maxima.
  template <class Bins>
  const uint64_t* count_into_bins(Interval<Logit> range, const Bins& rule, bool takes_maxima) {
    // Neighbours often share a bin. They take turns at two tables, so as not to wait for each other. A
    // further bin takes the logits outside the range.
    const int bins = this->bins(), table = bins + 1, tables = 2 * batches_.parts();
    work_.counts.assign(tables * table, 0);
    uint64_t* counts = work_.counts.data();
    if (takes_maxima) {
      for (const Logit logit : work_.maxima) ++counts[range.holds(logit) ? rule.index(logit) : bins];
      return counts;
    }
    batches_.for_each([=](int part, Batch<Logit> batch) {
      uint32_t slots[kBatch];
      for (int i = 0; i < batch.count; ++i) {
        const uint32_t bin = rule.index(batch.logits[i]);
        slots[i] = (range.holds(batch.logits[i]) ? bin : bins) + (2 * part + i % 2) * table;
      }
#pragma GCC unroll 4
      for (int i = 0; i < batch.count; ++i) ++counts[slots[i]];
    });
    for (int other = 1; other < tables; ++other) {
      for (int bin = 0; bin < bins; ++bin) counts[bin] += counts[other * table + bin];
    }
    return counts;
  }

  const Task& task_;
  int64_t index_;
  Batches<Logit> batches_;
  Workspace<Logit>& work_;
  int candidates_ = 0;
};

}  // namespace gpuops::sampling
