// kthvalue and quantile by a block for each rank of each row: two sampled thresholds, one read that counts
// what is before them and keeps what is between, and an exact search on chip. The blocks of a row are
// neighbours, and share it in L2.
#include "select/on_chip.cuh"
#include "select/strategies.cuh"

namespace gpuops::select {
namespace {

template <class Word>
__global__ __launch_bounds__(tuning::kMostThreads) void ranks_kernel(
    const __grid_constant__ Input<Word> input, const __grid_constant__ Ranks ranks,
    const __grid_constant__ BlockPlan plan) {
  const Team block;
  const uint32_t row_index = blockIdx.x / uint32_t(ranks.per_row()),
                 which = blockIdx.x % uint32_t(ranks.per_row());
  const Row<Word> row(input, row_index);
  Bracket<Word> bracket;
  Word before = 0, nans = 0;
  const auto count_nan = [&, nan = input.places.of_nan()](Record<Word> record) {
    count_if(place_of(record) == nan, nans);
  };
  const auto [pool, masked] = [&] {
    if (row.size() <= plan.capacity) return collect_all(row, plan.candidates<Word>(), count_nan);
    const Stored<Word> sample = draw_sample(row, plan);
    const Word count = ranks.count_in(block, row, sample);
    const SampleRanks around(ranks.share(which, row.size()), count, row.size(), plan.margin);
    bracket = {low_threshold(block, sample, count, around), high_threshold(block, sample, count, around)};
    return collect(row, plan.candidates<Word>(), plan.capacity, [&](Record<Word> record) {
      count_nan(record);
      count_if(record < bracket.low, before);
      return bracket.holds(record);
    });
  }();
  const auto sums = block.sum(Vec<Word, 4>{before, masked, nans});
  select_rank<Word>(block, {pool, bracket, sums[0], pool.count <= plan.capacity}, ranks, row_index, which,
                    {sums[1], sums[2]});
}

}  // namespace

template <class Word>
bool ranks_by_blocks(Context& context, const Input<Word>& input, const Ranks& ranks) {
  const int64_t blocks = input.rows.rows * ranks.per_row(), length = input.length;
  const double share =
      ranks.are_quantiles() ? 0.5 : double(ranks.kth.rank) / length;  // The median needs most room.
  BlockPlan plan = BlockPlan::make<Word>(
      blocks, length, 0, [=](int64_t samples) { return room_for_candidates(length, samples, share, false); });
  if (!plan.fits() || !prefers("kth.block_per_row", length <= tuning::kLongestRowForOneBlock ||
                                                        blocks >= current_device().multiprocessors))
    return false;
  if (length > plan.capacity) plan.margin = choose_margin();
  launch<ranks_kernel<Word>>(context, plan.shape(blocks), input, ranks, plan);
  return true;
}

template bool ranks_by_blocks(Context&, const Input<uint32_t>&, const Ranks&);
template bool ranks_by_blocks(Context&, const Input<uint64_t>&, const Ranks&);

}  // namespace gpuops::select
