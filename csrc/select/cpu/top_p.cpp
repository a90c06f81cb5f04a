// top_k_top_p on the CPU. One cutoff keeps the first k tokens, and a second, weighted by their softmax
// masses, keeps the nucleus among those. Nothing is sorted.
#include "core/range.h"
#include "select/cpu/cutoff.h"
#include "select/cpu/methods.h"
#include "select/mass.h"

namespace gpuops::select {
namespace {

template <class Word>
struct Mass {
  const Rows<Word>& rows;
  double greatest;
  MassScale scale;

  uint64_t operator()(Word key) const {
    constexpr double kLeastWithMass = -44;  // Its exponential is under 2^-63.
    const double below = rows.value_at(key) - greatest;
    return below < kLeastWithMass ? 0 : int64_t(std::exp(float(below)) * scale.unit());
  }
};

template <class Word>
uint64_t mass_kept(const Row<Word>& row, Cutoff<Word> cutoff, const Mass<Word>& mass) {
  return (cutoff.kept_ties ? cutoff.kept_ties * mass(cutoff.key) : 0) +
         row.template reduce<uint64_t>([&](uint64_t& total, Word* keys, int count) {
           // Only NaN has the key 0, and a row with a NaN never gets here, so the subtraction cannot wrap.
           count = keep_within<Word>(keys, count, {.high = cutoff.key - 1});
           uint64_t sum = 0;
           for (int i = 0; i < count; ++i) sum += mass(keys[i]);
           total += sum;
         });
}

template <class Word>
Cutoff<Word> cutoff_by_count_and_mass(const Rows<Word>& rows, const Row<Word>& row, int64_t k, double p) {
  const KeyCensus<Word> all = census_of(row);
  // Without a k, a cutoff just past the last key keeps all. No logit has the greatest key of a Word.
  const Cutoff<Word> cutoff =
      k < row.length ? find_cutoff(row, all, k) : Cutoff<Word>{all.range.high + 1, 0, 0};
  if (!(p < 1)) return cutoff;
  Mass<Word> mass{rows, rows.value_at(all.range.low), MassScale::for_length(k)};
  if (!is_finite(mass.greatest)) {
    const Cutoff<Word> first = find_cutoff(row, all, int64_t(1));
    return {first.key, int64_t(mass_to_reach(p, min(first.ties, k))), first.ties};
  }

  uint64_t total = mass_kept(row, cutoff, mass);
  if (!MassScale::is_fine_enough_for(k)) {
    mass.scale = mass.scale.refined(total, k);
    total = mass_kept(row, cutoff, mass);
  }
  // The ties that k drops must take no part, since their masses might overflow the sums.
  const uint64_t target = mass_to_reach(p, total), each = cutoff.kept_ties ? mass(cutoff.key) : 0;
  const uint64_t before = total - cutoff.kept_ties * each;
  if (target > before) return {cutoff.key, int64_t(ceil_div(target - before, each)), cutoff.ties};
  return find_cutoff<Word>(row, {{all.range.low, cutoff.key - 1}, k - cutoff.kept_ties}, target, mass);
}

}  // namespace

void top_k_top_p_by_cutoffs(const StridedRows& strided, const TopKTopP& task, int parts) {
  const int64_t length = strided.per_row();
  visit_rows(strided, true, parts, [&]<class Word>(const Rows<Word>& rows) {
    rows.for_each_reread([&](const Row<Word>& row, int64_t index) {
      const int64_t k = task.k.data ? task.k.size_at(index, length) : 0;
      const double p = task.p.data ? task.p.at<double>(index) : 1;
      const Cutoff<Word> cutoff = cutoff_by_count_and_mass(rows, row, k > 0 ? k : length, p);
      rows.visit_bits([&]<class Bits>(Bits) {
        Bits* output = static_cast<Bits*>(task.output) + index * length;
        std::fill_n(output, length, minus_infinity_bits(rows.values.dtype));
        for_each_kept(row, cutoff, [&](int64_t, int64_t position, Word) {
          output[position] = row.template element<Bits>(position);
        });
      });
    });
  });
}

}  // namespace gpuops::select
