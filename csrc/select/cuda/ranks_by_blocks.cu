// kthvalue and quantile by a block for each rank of each row.
//
// The block takes two thresholds from a sample. One read of the row counts the records before them, and keeps
// those between them. A radix select among those, on chip, finds the rank. The blocks of one row have
// neighbouring indices, so they run together and share the row in L2.
#include "select/cuda/methods.cuh"

namespace gpuops::select {
namespace {

template <class Word>
__global__ __launch_bounds__(tuning::kMostThreads) void ranks_kernel(
    const __grid_constant__ Input<Word> input, const __grid_constant__ Ranks ranks,
    const __grid_constant__ BlockConfig config) {
  const Team block;
  const uint32_t row_index = blockIdx.x / uint32_t(ranks.per_row()),
                 which = blockIdx.x % uint32_t(ranks.per_row());
  const Row<Word> row(input, row_index);
  Bracket<Word> bracket;
  Word before = 0, nans = 0;
  const auto count_nan = [&, nan = input.order.of_nan()](Record<Word> record) {
    count_if(key_of(record) == nan, nans);
  };
  const auto [pool, masked] = [&] {
    if (row.size() <= config.capacity) return collect_all(row, config.candidates<Word>(), count_nan);
    const RecordArray<Word> sample = draw_sample(row, config);
    const Word count = ranks.count_in(block, row, sample);
    const SampleRanks around(ranks.share(which, row.size()), count, row.size(), config.margin);
    bracket = {low_threshold(block, sample, count, around), high_threshold(block, sample, count, around)};
    return collect(row, config.candidates<Word>(), config.capacity, [&](Record<Word> record) {
      count_nan(record);
      count_if(record < bracket.low, before);
      return bracket.holds(record);
    });
  }();
  const auto sums = block.sum(Vec<Word, 4>{before, masked, nans});
  select_rank<Word>(block, {pool, bracket, sums[0], pool.count <= config.capacity}, ranks, row_index, which,
                    {sums[1], sums[2]});
}

}  // namespace

template <class Word>
void ranks_by_blocks(Context& context, const Input<Word>& input, const Ranks& ranks,
                     const BlockConfig& config) {
  launch<ranks_kernel<Word>>(context, config.shape(input.rows.rows * ranks.per_row()), input, ranks, config);
}

GPUOPS_INSTANTIATE_METHOD(ranks_by_blocks);

}  // namespace gpuops::select
