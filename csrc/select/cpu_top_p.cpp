// top_k_top_p on the CPU: a cut by count, and then one by mass. Nothing is sorted.
#include "core/range.h"
#include "select/cpu_cut.h"
#include "select/mass.h"

namespace gpuops::select {
namespace {

template <class Word>
struct Mass {
  const Rows<Word>& rows;
  double greatest;
  MassScale scale;

  uint64_t operator()(Word place) const {
    constexpr double kLeastWithMass = -44;  // Its exponential is under 2^-63.
    const double below = rows.value_at(place) - greatest;
    return below < kLeastWithMass ? 0 : int64_t(std::exp(float(below)) * scale.unit());
  }
};

template <class Word>
uint64_t mass_kept(const Row<Word>& row, Cut<Word> cut, const Mass<Word>& mass) {
  return (cut.kept_ties ? cut.kept_ties * mass(cut.place) : 0) +
         row.template reduce<uint64_t>([&](uint64_t& total, Word* places, int count) {
           // Place 0 is NaN's, so the cut is not there.
           count = keep_within<Word>(places, count, {.high = cut.place - 1});
           uint64_t sum = 0;
           for (int i = 0; i < count; ++i) sum += mass(places[i]);
           total += sum;
         });
}

template <class Word>
Cut<Word> cut_by_count_and_mass(const Rows<Word>& rows, const Row<Word>& row, int64_t k, double p) {
  const Extent<Word> all = extent_of(row);
  // With no k, a cut after the last place keeps all. No logit has the very last one.
  const Cut<Word> cut = k < row.length ? cut_of(row, all, k) : Cut<Word>{all.span.high + 1, 0, 0};
  if (!(p < 1)) return cut;
  Mass<Word> mass{rows, rows.value_at(all.span.low), MassScale::for_length(k)};
  if (!is_finite(mass.greatest)) {
    const Cut<Word> first = cut_of(row, all, int64_t(1));
    return {first.place, int64_t(mass_to_reach(p, min(first.ties, k))), first.ties};
  }

  uint64_t total = mass_kept(row, cut, mass);
  if (!MassScale::is_fine_enough_for(k)) {
    mass.scale = mass.scale.refined(total, k);
    total = mass_kept(row, cut, mass);
  }
  // The ties that k drops take no part: they might overflow the sums.
  const uint64_t target = mass_to_reach(p, total), each = cut.kept_ties ? mass(cut.place) : 0;
  const uint64_t before = total - cut.kept_ties * each;
  if (target > before) return {cut.place, int64_t(ceil_div(target - before, each)), cut.ties};
  return cut_of<Word>(row, {{all.span.low, cut.place - 1}, k - cut.kept_ties}, target, mass);
}

template <class Word>
void filter_rows(Rows<Word> rows, const TopKTopP& work) {
  rows.choose_parts();
  const int64_t length = rows.per_row();
  rows.for_each_range([&](int64_t begin, int64_t end) {
    std::vector<Word> room;
    for (int64_t index = begin; index < end; ++index) {
      Row<Word> row(rows, index);
      row.gather_into(room);
      const int64_t k = work.k.data ? work.k.size_at(index, length) : 0;
      const double p = work.p.data ? work.p.at<double>(index) : 1;
      const Cut<Word> cut = cut_by_count_and_mass(rows, row, k > 0 ? k : length, p);
      rows.visit_key([&]<class Key>(Key) {
        const KeyOrder<Key> order(rows.values.dtype, true);
        Key* output = static_cast<Key*>(work.output) + index * length;
        std::fill_n(output, length, order.sign | order.infinity);
        for_each_kept(row, cut, [&](int64_t, int64_t position, Word) {
          output[position] = row.template key<Key>(position);
        });
      });
    }
  });
}

}  // namespace

void top_k_top_p(Context&, const StridedRows& rows, const TopKTopP& work) {
  visit_word(rows.values.dtype, [&]<class Word>(Word) { filter_rows(Rows<Word>(rows, true), work); });
}

}  // namespace gpuops::select
