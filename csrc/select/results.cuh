// From selected records to the operators' results.
#pragma once

#include "select/quantile.h"
#include "select/sampling.cuh"

namespace gpuops::select {

// Writes a row's selected elements. A hidden record is a place left over.
template <class Word>
class RowWriter {
 public:
  __device__ __forceinline__ RowWriter(const Row<Word>& row, int64_t row_index, const Selected& selected,
                                       uint64_t padding = 0)
      : row_(row), selected_(selected), start_(selected.start_of(row_index)), padding_(padding) {}

  __device__ __forceinline__ void operator()(int64_t rank, Record<Word> record) const {
    const bool is_real = record != kHidden<Word>;
    const int64_t at = start_ + rank * selected_.inner;
    store_element(selected_.values, at, row_.input().width, is_real ? row_.bits_of(record) : padding_);
    selected_.set_index(at, is_real ? int64_t(index_of(record)) : -1);
  }

 private:
  const Row<Word>& row_;
  const Selected& selected_;
  int64_t start_;
  uint64_t padding_;
};

// Records on their way to a later step, as [row][per_row]. The halves lie apart, as a sort of pairs takes
// them.
template <class Word>
struct SplitRecords {
  Word *places, *indices;
  int64_t per_row;

  static SplitRecords make(Context& context, int64_t rows, int64_t per_row) {
    Word* words = context.scratch<Word>(2 * rows * per_row);
    return {words, words + rows * per_row, per_row};
  }

  __device__ Record<Word> get(int64_t row, int64_t i) const {
    return record_of(places[row * per_row + i], indices[row * per_row + i]);
  }

  __device__ void set(int64_t row, int64_t i, Record<Word> record) const {
    places[row * per_row + i] = place_of(record), indices[row * per_row + i] = index_of(record);
  }
};

// The elements of a row that a quantile leaves out.
template <class Word>
struct Absent {
  Word masked, nans;  // For integers, `nans` is meaningless.
};

// kthvalue, or quantile: a few ranks of each row, in rising order.
struct Ranks {
  KthValue kth{};
  Quantiles quantiles{};  // If they have results, they are what is asked for.

  GPUOPS_HD bool are_quantiles() const { return quantiles.results; }
  GPUOPS_HD int64_t per_row() const { return are_quantiles() ? quantiles.q.count : 1; }

  // Of the row, that comes before rank `which`.
  __device__ float share(int64_t which, int64_t length) const {
    return are_quantiles() ? __saturatef(quantiles.q.at<double>(which)) : float(kth.rank) / length;
  }

  // How many records of a sample stand for elements that count. Where a NaN spoils its row, no rank matters.
  template <class Word>
  __device__ __forceinline__ Word count_in(Team team, const Row<Word>& row,
                                           const Stored<Word>& sample) const {
    const Input<Word>& input = row.input();
    const bool skips_nans = quantiles.ignores_nan && is_float(input.rows.values.dtype);
    if (!skips_nans && !row.has_mask()) return sample.count;
    const Record<Word> end = skips_nans ? record_of<Word>(input.places.of_nan(), 0) : kHidden<Word>;
    Word count = 0;
    sample.for_each(team, [&](Record<Word> record) { count += record < end; });
    return team.sum(Vec<Word, 1>{count})[0];
  }

  // Where rank `which` lies in a row. A rank of -1 says that the quantile is NaN.
  template <class Word>
  __device__ __forceinline__ QuantilePosition position(const Input<Word>& input, int64_t which,
                                                       Absent<Word> absent) const {
    if (!are_quantiles()) return {kth.rank, 0};
    const Word nans = is_float(input.rows.values.dtype) ? absent.nans : 0,
               count = input.length - absent.masked - nans;
    const double q = quantiles.q.at<double>(which);
    if (count == 0 || (nans > 0 && !quantiles.ignores_nan) || !is_valid_quantile(q)) return {-1, 0};
    return QuantilePosition::of(q, count, quantiles.interpolation);
  }

  // By one thread, given the records at that position, as far as it needs them.
  template <class Word>
  __device__ __forceinline__ void write(const Row<Word>& row, int64_t row_index, int64_t which,
                                        QuantilePosition position, Record<Word> record,
                                        Record<Word> next) const {
    if (!are_quantiles()) return RowWriter<Word>(row, row_index, kth.selected)(0, record);
    const Input<Word>& input = row.input();
    const double quantile = position.rank < 0 ? NAN
                                              : position.between(input.places.value_at(place_of(record)),
                                                                 input.places.value_at(place_of(next)));
    store_quantile(input.rows.values.dtype, quantiles.results, which * input.rows.rows + row_index, quantile);
  }
};

// What one read of a row has kept of a bracket.
template <class Word>
struct Candidates {
  Pool<Word> pool;
  Bracket<Word> bracket;
  Word before;  // Records of the row that come before the bracket.
  bool are_complete;

  // Themselves if they hold these ranks of the row. Otherwise the sample has misled, and the row itself
  // serves.
  __device__ __forceinline__ Candidates holding(Word first, Word last) const {
    if (are_complete && first >= before && last - before < pool.count) return *this;
    return {{pool.row}, {}, 0, true};
  }
};

// The record at a rank of the bracket, and if asked for, the next.
template <class Word>
__device__ __forceinline__ Vec<Record<Word>, 2> neighbours_at(Team team, const Pool<Word>& pool,
                                                              Bracket<Word> bracket, Word rank,
                                                              bool needs_next) {
  const Record<Word> record = record_at(team, pool, bracket, rank);
  return {record, needs_next ? least_from(team, pool, record + 1) : 0};
}

// The same for a team of blocks, whose first alone gets the result. They narrow until few records are left,
// and hand those to that block, which spares them further passes over the many.
template <class Word>
__device__ __forceinline__ Vec<Record<Word>, 2> neighbours_by_team(Team team, const Pool<Word>& pool,
                                                                   Bracket<Word> bracket, Word rank,
                                                                   bool needs_next) {
  const auto few = narrow(team, pool, bracket, rank, Word(tuning::kMostGathered));
  if (few.rank + needs_next >= few.weight)
    return neighbours_at(team, pool, few.bracket, few.rank, needs_next);
  auto* gathered = reinterpret_cast<Record<Word>*>(team.memory().gathered);
  pool.for_each(team, [&](Record<Word> record) {
    if (few.bracket.holds(record)) gathered[take_ticket(&team.memory().gathered_count)] = record;
  });
  team.sync();
  if (team.thread() >= blockDim.x) return {};
  return neighbours_at<Word>(Team(), {pool.row, gathered, few.weight}, few.bracket, few.rank, needs_next);
}

template <class Word>
__device__ __forceinline__ void select_rank(Team team, const Candidates<Word>& kept, const Ranks& ranks,
                                            int64_t row_index, int64_t which, Absent<Word> absent) {
  const Row<Word>& row = kept.pool.row;
  const QuantilePosition position = ranks.position(row.input(), which, absent);
  Vec<Record<Word>, 2> found{};
  if (position.rank >= 0) {
    const Candidates<Word> sure = kept.holding(position.rank, position.rank + position.needs_next());
    const Word rank = position.rank - sure.before;
    found = team.is_one_block()
                ? neighbours_at(team, sure.pool, sure.bracket, rank, position.needs_next())
                : neighbours_by_team(team, sure.pool, sure.bracket, rank, position.needs_next());
  }
  if (team.thread() == 0) ranks.write(row, row_index, which, position, found[0], found[1]);
}

}  // namespace gpuops::select
