// kthvalue and quantile of long rows on the CPU. A few ranks are found one by one, each as a cutoff (see
// cutoff.h). For many quantiles the rows are sorted.
#include "select/cpu/cutoff.h"
#include "select/cpu/methods.h"
#include "select/cpu/quantile_writer.h"
#include "select/sorting.h"

namespace gpuops::select {
namespace {

// Returns the least key of the row that is above `key`. There must be one.
template <class Word>
Word key_after(const Row<Word>& row, Word key) {
  const auto steps = row.template reduce<KeyCensus<Word>>([key](KeyCensus<Word>& own, Word* keys, int count) {
    for (int i = 0; i < count; ++i) keys[i] -= key + 1;  // The keys up to `key` wrap around to the top.
    own.add(keys, count);
  });
  return key + 1 + steps.range.low;
}

template <class Word>
void write_by_cutoffs(const Rows<Word>& rows, const Quantiles& task) {
  const QuantileWriter<Word> writer(rows, task);
  rows.for_each_reread([&](const Row<Word>& row, int64_t index) {
    KeyCensus<Word> census = census_of(row);
    if (writer.is_nan(census.range.high))
      census = task.ignores_nan ? census_of<Word>(row, {.high = rows.last_key() - 1}) : KeyCensus<Word>{};
    const bool may_guess = !rows.mask.data && row.length > kMostGathered;
    Cutoff<Word> cutoff{};
    const auto neighbours = [&](QuantilePosition position) {
      const auto guessed = may_guess ? cutoff_if_sorted(row, position.rank + 1) : std::nullopt;
      cutoff = guessed ? *guessed : find_cutoff(row, census, position.rank + 1);
      const bool is_next_greater = position.needs_next() && cutoff.kept_ties == cutoff.ties;
      return std::pair(cutoff.key, is_next_greater ? key_after(row, cutoff.key) : cutoff.key);
    };
    writer.write(index, census.count, neighbours,
                 [&](int64_t) { return row.bits_at(last_kept(row, cutoff)); });
  });
}

template <class Write>
void for_each_sorted_row(EvenRows all, const Quantiles& task, const Write& write) {
  parallel_for(all.count, ceil_div(kGrain / 16, task.q.count), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) write(row);
  });
}

template <class Word>
void write_from_sorted_keys(Context& context, const Rows<Word>& rows, const Quantiles& task) {
  const EvenRows all{rows.rows, rows.per_row()};
  Word* keys = context.scratch<Word>(all.elements());
  int64_t* counts = context.scratch<int64_t>(all.count);
  rows.for_each_range([&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      Word* own = keys + all.start(index);
      std::atomic<int64_t> shown = 0;
      Row<Word>(rows, index).for_each_batch([&](int, int64_t, const Word* batch, int count) {
        std::copy_n(batch, count, own + shown.fetch_add(count));
      });
      counts[index] = shown;
      std::fill(own + shown, own + all.length, rows.last_key());
    }
  });
  const auto* sorted = static_cast<const Word*>(
      sort_into_scratch(context, all, keys, unsigned_dtype(sizeof(Word)), 8 * rows.width).keys);
  const QuantileWriter<Word> writer(rows, task);
  for_each_sorted_row(all, task, [&](int64_t row) {
    const auto key_at = [own = sorted + all.start(row)](int64_t rank) { return own[rank]; };
    writer.write_from_sorted(row, counts[row], key_at, [](int64_t) { return 0; });
  });
}

// Keys do not tell the sign of a zero, so this sorts the elements themselves.
template <class Bits>
void write_from_sorted_elements(Context& context, const Rows<Register<Bits>>& rows, const Quantiles& task) {
  const EvenRows all{rows.rows, rows.per_row()};
  Bits* elements = context.scratch<Bits>(all.elements());
  parallel_for(all.elements(), kGrain, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin / all.length, start = all.start(index); start < end;
         start = all.start(++index)) {
      const Row row(rows, index);
      for (int64_t i = max(begin, start), last = min(end, start + all.length); i < last; ++i)
        elements[i] = row.template element<Bits>(i - start);
    }
  });
  const auto* sorted = static_cast<const Bits*>(
      sort_into_scratch(context, all, elements, rows.values.dtype, 8 * sizeof(Bits)).keys);
  const KeyOrder<Bits> key_of(rows.values.dtype, false);
  const QuantileWriter writer(rows, task);
  for_each_sorted_row(all, task, [&](int64_t row) {
    const auto bits_at = [own = sorted + all.start(row)](int64_t rank) { return own[rank]; };
    writer.write_from_sorted(row, all.length, [&](int64_t rank) { return key_of(bits_at(rank)); }, bits_at);
  });
}

}  // namespace

void kth_value_by_cutoff(const StridedRows& strided, const KthValue& task, int parts) {
  visit_rows(strided, false, parts, [&]<class Word>(const Rows<Word>& rows) {
    rows.for_each_reread([&](const Row<Word>& row, int64_t index) {
      const int64_t position = last_kept(row, cutoff_after(row, task.rank + 1));
      task.selected.indices.set(index, position);
      rows.visit_bits([&]<class Bits>(Bits) {
        static_cast<Bits*>(task.selected.values)[index] = row.template element<Bits>(position);
      });
    });
  });
}

void quantiles_by_cutoffs(const StridedRows& strided, const Quantiles& task, int parts) {
  visit_rows(strided, false, parts, [&](const auto& rows) { write_by_cutoffs(rows, task); });
}

void quantiles_by_sorting(Context& context, const StridedRows& strided, const Quantiles& task, int parts) {
  visit_rows(strided, false, parts, [&](const auto& rows) {
    if (!task.keeps_sign_of_zero) return write_from_sorted_keys(context, rows, task);
    rows.visit_bits([&]<class Bits>(Bits) { write_from_sorted_elements<Bits>(context, rows, task); });
  });
}

}  // namespace gpuops::select
