// Selection by the whole GPU, for rows that are too long for one block, or a k that is too large for one.
//
// A grid pass collects the candidates. A team for each rank of each row then runs a radix select among them,
// or in the row itself if the sample has misled.
#include "select/cuda/grid_pass.cuh"
#include "select/cuda/methods.cuh"

namespace gpuops::select {
namespace {

template <class Word>
__global__ __launch_bounds__(tuning::kTeamThreads) void ranks_kernel(
    const __grid_constant__ Input<Word> input, const __grid_constant__ GridPass<Word> pass) {
  const Team team(pass.final_teams);
  const uint32_t row_index = team.index() / pass.brackets, which = team.index() % pass.brackets;
  select_rank(team, pass.kept(Row<Word>(input, row_index), row_index, which), pass.ranks, row_index,
              pass.first_rank + which, pass.totals[row_index].excluded);
}

// Writes each row's first k records, in any order. A row shorter than k is padded with hidden records.
template <class Word>
__global__ __launch_bounds__(tuning::kTeamThreads) void firsts_kernel(
    const __grid_constant__ Input<Word> input, const __grid_constant__ GridPass<Word> pass,
    SplitRecords<Word> firsts) {
  const Team team(pass.final_teams);
  const Row<Word> row(input, team.index());
  const Word k = min(row.size(), firsts.per_row);
  for (int64_t slot = k + team.thread(); slot < firsts.per_row; slot += team.threads())
    firsts.set(team.index(), slot, kHidden<Word>);
  if (k == 0) return;
  const Candidates<Word> sure = pass.kept(row, team.index(), 0).holding(0, k - 1);
  // A bracket that holds only the k-th record divides as well as that record does.
  const Record<Word> last = narrow(team, sure.pool, sure.bracket, Word(k - 1), Word(1)).bracket.high;
  append(team, sure.pool, {0, last}, &pass.totals[team.index()].written,
         [firsts, row_index = team.index()](Word slot, Record<Word> record) {
           firsts.set(row_index, slot, record);
         });
}

template <class Word>
LaunchShape final_shape(const GridPass<Word>& pass) {
  return pass.final_teams.shape(tuning::kTeamThreads, Bins<Word, Word>::bytes_for(tuning::kTeamThreads));
}

}  // namespace

template <class Word>
void ranks_by_grid(Context& context, const Input<Word>& input, const Ranks& ranks, float margin) {
  GridPass<Word> pass(context, input, ranks, min(ranks.per_row(), tuning::kMostBrackets),
                      ranks.widest_share(input.length), false, margin);
  for (int64_t first = 0; first < ranks.per_row(); first += tuning::kMostBrackets) {
    pass.run(context, input, first, min(ranks.per_row() - first, tuning::kMostBrackets));
    launch<ranks_kernel<Word>>(context, final_shape(pass), input, pass);
  }
}

template <class Word>
SplitRecords<Word> first_records_by_grid(Context& context, const Input<Word>& input, int64_t k,
                                         float margin) {
  GridPass<Word> pass(context, input, {.kth = {k}}, 1, double(k) / input.length, true, margin);
  pass.run(context, input, 0, 1);
  const auto firsts = SplitRecords<Word>::make(context, input.rows.rows, k);
  launch<firsts_kernel<Word>>(context, final_shape(pass), input, pass, firsts);
  return firsts;
}

GPUOPS_INSTANTIATE_METHOD(ranks_by_grid);
GPUOPS_INSTANTIATE_METHOD(first_records_by_grid);

}  // namespace gpuops::select
