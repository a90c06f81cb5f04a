// Rows too long for a block, and a k too large for one: a GridPass, and then a team for each rank, which
// searches the candidates or, where the sample has misled, the row.
#include "select/grid_pass.cuh"
#include "select/strategies.cuh"

namespace gpuops::select {
namespace {

template <class Word>
__global__ __launch_bounds__(tuning::kTeamThreads) void ranks_kernel(
    const __grid_constant__ Input<Word> input, const __grid_constant__ GridPass<Word> pass) {
  const Team team(pass.final_teams);
  const uint32_t row_index = team.index() / pass.brackets, which = team.index() % pass.brackets;
  select_rank(team, pass.kept(Row<Word>(input, row_index), row_index, which), pass.ranks, row_index,
              pass.first_rank + which, pass.totals[row_index].absent);
}

// Writes each row's first k records, in any order, and then the places left over.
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
void ranks_by_grid(Context& context, const Input<Word>& input, const Ranks& ranks) {
  const double share = ranks.are_quantiles() ? 0.5 : double(ranks.kth.rank) / input.length;
  GridPass<Word> pass(context, input, ranks, min(ranks.per_row(), kMostBrackets), share, false);
  for (int64_t first = 0; first < ranks.per_row(); first += kMostBrackets) {
    pass.run(context, input, first, min(ranks.per_row() - first, kMostBrackets));
    launch<ranks_kernel<Word>>(context, final_shape(pass), input, pass);
  }
}

template <class Word>
void top_k_by_grid(Context& context, Sorts& sorts, const Input<Word>& input, const TopK& task) {
  const int64_t k = task.selected.per_row;
  GridPass<Word> pass(context, input, {.kth = {k}}, 1, double(k) / input.length, true);
  pass.run(context, input, 0, 1);
  const auto firsts = SplitRecords<Word>::make(context, input.rows.rows, k);
  launch<firsts_kernel<Word>>(context, final_shape(pass), input, pass, firsts);
  if (!finish_on_chip(context, input, task, firsts)) finish_by_sorting(context, sorts, input, task, firsts);
}

template void ranks_by_grid(Context&, const Input<uint32_t>&, const Ranks&);
template void ranks_by_grid(Context&, const Input<uint64_t>&, const Ranks&);
template void top_k_by_grid(Context&, Sorts&, const Input<uint32_t>&, const TopK&);
template void top_k_by_grid(Context&, Sorts&, const Input<uint64_t>&, const TopK&);

}  // namespace gpuops::select
