// Turns selected records into the operators' results.
#pragma once

#include "select/cuda/sampling.cuh"
#include "select/quantile.h"

namespace gpuops::select {

// Writes a row's selected elements. For a hidden record, it writes the padding and the index -1.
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
    selected_.indices.set(at, is_real ? int64_t(index_of(record)) : -1);
  }

 private:
  const Row<Word>& row_;
  const Selected& selected_;
  int64_t start_;
  uint64_t padding_;
};

// Records that one kernel leaves for the next, as [row][per_row]. Keys and indices are separate arrays, which
// is how a sort of pairs takes them.
template <class Word>
struct SplitRecords {
  Word *keys, *indices;
  int64_t per_row;

  static SplitRecords make(Context& context, int64_t rows, int64_t per_row) {
    Word* words = context.scratch<Word>(2 * rows * per_row);
    return {words, words + rows * per_row, per_row};
  }

  __device__ Record<Word> get(int64_t row, int64_t i) const {
    return record_of(keys[row * per_row + i], indices[row * per_row + i]);
  }

  __device__ void set(int64_t row, int64_t i, Record<Word> record) const {
    keys[row * per_row + i] = key_of(record), indices[row * per_row + i] = index_of(record);
  }
};

// The numbers of elements in a row that a quantile may leave out.
template <class Word>
struct Excluded {
  Word masked, nans;  // For integers, `nans` is meaningless.
};

// What kthvalue or quantile asks for: a few ranks in the rising order of each row. The same kernels serve
// both.
struct Ranks {
  KthValue kth{};
  Quantiles quantiles{};  // If these have `results`, `kth` is not used.

  GPUOPS_HD bool are_quantiles() const { return quantiles.results; }
  GPUOPS_HD int64_t per_row() const { return are_quantiles() ? quantiles.q.count : 1; }

  // Returns the share of the row at which a bracket has most candidates. The host may be unable to read the
  // levels of quantiles, and so assumes the median.
  double widest_share(int64_t length) const { return are_quantiles() ? 0.5 : double(kth.rank) / length; }

  // Returns the share of the row that comes before rank `which`.
  __device__ float share(int64_t which, int64_t length) const {
    return are_quantiles() ? __saturatef(quantiles.q.at<double>(which)) : float(kth.rank) / length;
  }

  // Returns how many records of a sample take part. NaNs that are not ignored may stay in, since they make
  // the row's quantiles NaN at any rank.
  template <class Word>
  __device__ __forceinline__ Word count_in(Team team, const Row<Word>& row,
                                           const RecordArray<Word>& sample) const {
    const Input<Word>& input = row.input();
    const bool skips_nans = quantiles.ignores_nan && is_float(input.rows.values.dtype);
    if (!skips_nans && !row.has_mask()) return sample.count;
    const Record<Word> end = skips_nans ? record_of<Word>(input.order.of_nan(), 0) : kHidden<Word>;
    Word count = 0;
    sample.for_each(team, [&](Record<Word> record) { count += record < end; });
    return team.sum(Vec<Word, 1>{count})[0];
  }

  // Returns where rank `which` lies in a row. A rank of -1 says that the quantile is NaN.
  template <class Word>
  __device__ __forceinline__ QuantilePosition position(const Input<Word>& input, int64_t which,
                                                       Excluded<Word> excluded) const {
    if (!are_quantiles()) return {kth.rank, 0};
    const Word nans = is_float(input.rows.values.dtype) ? excluded.nans : 0,
               count = input.length - excluded.masked - nans;
    const double q = quantiles.q.at<double>(which);
    if (count == 0 || (nans > 0 && !quantiles.ignores_nan) || !is_valid_quantile(q)) return {-1, 0};
    return QuantilePosition::of(q, count, quantiles.interpolation);
  }

  // One thread calls this with the record at the position, and with the next if the position needs it.
  template <class Word>
  __device__ __forceinline__ void write(const Row<Word>& row, int64_t row_index, int64_t which,
                                        QuantilePosition position, Record<Word> record,
                                        Record<Word> next) const {
    if (!are_quantiles()) return RowWriter<Word>(row, row_index, kth.selected)(0, record);
    const Input<Word>& input = row.input();
    const int64_t slot = which * input.rows.rows + row_index;
    const double quantile = position.rank < 0 ? NAN
                                              : position.between(input.order.value_at(key_of(record)),
                                                                 input.order.value_at(key_of(next)));
    if (quantiles.keeps_sign_of_zero && quantile == 0)
      return store_element(quantiles.results, slot, input.width, row.bits_of(record));
    store_quantile(input.rows.values.dtype, quantiles.results, slot, quantile);
  }
};

// What one read of a row has kept of a bracket.
template <class Word>
struct Candidates {
  Pool<Word> pool;
  Bracket<Word> bracket;
  Word before;        // This many records of the row come before the bracket.
  bool are_complete;  // If not, they outgrew their capacity.

  // Returns these candidates if they hold the ranks from `first` to `last`. Otherwise the sample has misled,
  // and it returns the whole row.
  __device__ __forceinline__ Candidates holding(Word first, Word last) const {
    if (are_complete && first >= before && last - before < pool.count) return *this;
    return {{pool.row}, {}, 0, true};
  }
};

// Returns the record at a rank of the bracket, and the next one if that is needed.
template <class Word>
__device__ __forceinline__ Vec<Record<Word>, 2> neighbours_at(Team team, const Pool<Word>& pool,
                                                              Bracket<Word> bracket, Word rank,
                                                              bool needs_next) {
  const Record<Word> record = record_at(team, pool, bracket, rank);
  return {record, needs_next ? least_from(team, pool, record + 1) : 0};
}

// Does the same for a team of several blocks, of which only the first gets the result. The team narrows the
// bracket until few records are left, and hands those to that block, which saves further passes over all of
// them.
template <class Word>
__device__ __forceinline__ Vec<Record<Word>, 2> neighbours_by_team(Team team, const Pool<Word>& pool,
                                                                   Bracket<Word> bracket, Word rank,
                                                                   bool needs_next) {
  const auto few = narrow(team, pool, bracket, rank, Word(tuning::kMostGathered));
  if (few.rank + needs_next >= few.count) return neighbours_at(team, pool, few.bracket, few.rank, needs_next);
  auto* gathered = reinterpret_cast<Record<Word>*>(team.memory().gathered);
  pool.for_each(team, [&](Record<Word> record) {
    if (few.bracket.holds(record)) gathered[take_ticket(&team.memory().gathered_count)] = record;
  });
  team.sync();
  if (team.thread() >= blockDim.x) return {};
  return neighbours_at<Word>(Team(), {pool.row, gathered, few.count}, few.bracket, few.rank, needs_next);
}

// Finds rank `which` of a row from its candidates, and writes the result. All threads of the team call this.
template <class Word>
__device__ __forceinline__ void select_rank(Team team, const Candidates<Word>& kept, const Ranks& ranks,
                                            int64_t row_index, int64_t which, Excluded<Word> excluded) {
  const Row<Word>& row = kept.pool.row;
  const QuantilePosition position = ranks.position(row.input(), which, excluded);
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
