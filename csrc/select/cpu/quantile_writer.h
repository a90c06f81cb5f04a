// The last step of every method for quantiles on the CPU: from the keys at the right ranks to the results.
#pragma once

#include <optional>
#include <utility>

#include "select/cpu/row.h"
#include "select/quantile.h"

namespace gpuops::select {

template <class Word>
class QuantileWriter {
 public:
  QuantileWriter(const Rows<Word>& rows, const Quantiles& task) : rows_(rows), task_(task) {
    for (int64_t i = 0; i < task.q.count; ++i) in_whole_rows_.push_back(position_of(i, rows.per_row()));
  }

  bool is_nan(Word key) const { return key == rows_.last_key() && is_float(rows_.values.dtype); }

  // Writes the quantiles of a row in which `count` elements take part. `neighbours(position)` returns the key
  // at that position, and the next key if the position needs it. `bits_at(rank)` returns the element at the
  // rank that was just asked for. It is called only for a zero, whose key does not tell its sign.
  template <class NeighboursAt, class BitsAt>
  void write(int64_t row, int64_t count, const NeighboursAt& neighbours, const BitsAt& bits_at) const {
    for (int64_t i = 0; i < task_.q.count; ++i) {
      const auto position = count == rows_.per_row() ? in_whole_rows_[i] : position_of(i, count);
      double quantile = std::numeric_limits<double>::quiet_NaN();
      if (position) {
        const auto [key, next] = neighbours(*position);
        quantile = rows_.value_at(key);
        if (position->needs_next()) quantile = position->between(quantile, rows_.value_at(next));
      }
      const int64_t slot = i * rows_.rows + row;
      if (task_.keeps_sign_of_zero && quantile == 0) {
        const Word bits = bits_at(position->rank);
        rows_.visit_bits([&]<class Bits>(Bits) { static_cast<Bits*>(task_.results)[slot] = bits; });
      } else {
        store_quantile(rows_.values.dtype, task_.results, slot, quantile);
      }
    }
  }

  // Does the same for a sorted row, whose first `count` keys are not masked. Any NaNs are at the end of
  // those.
  template <class KeyAt, class BitsAt>
  void write_from_sorted(int64_t row, int64_t count, const KeyAt& key_at, const BitsAt& bits_at) const {
    while (count > 0 && is_nan(key_at(count - 1))) count = task_.ignores_nan ? count - 1 : 0;
    const auto neighbours = [&](QuantilePosition position) {
      return std::pair(key_at(position.rank), key_at(position.rank + position.needs_next()));
    };
    write(row, count, neighbours, bits_at);
  }

 private:
  // Returns where quantile `i` lies among `count` values, or nothing if the quantile is NaN.
  std::optional<QuantilePosition> position_of(int64_t i, int64_t count) const {
    const double q = task_.q.at<double>(i);
    if (count == 0 || !is_valid_quantile(q)) return {};
    return QuantilePosition::of(q, count, task_.interpolation);
  }

  const Rows<Word>& rows_;
  const Quantiles& task_;
  // Most rows have no NaN and no mask, and so share these positions.
  std::vector<std::optional<QuantilePosition>> in_whole_rows_;
};

}  // namespace gpuops::select
