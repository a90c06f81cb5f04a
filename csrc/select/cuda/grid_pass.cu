// The three launches of a grid pass, which grid_pass.cuh describes.
#include "device/warp/reduce.cuh"
#include "select/cuda/grid_pass.cuh"
#include "select/cuda/on_chip.cuh"

namespace gpuops::select {
namespace {

// Unlike a block, this samples single elements. Neighbours are often alike, and a misleading sample of a huge
// row is costly.
template <class Word>
__global__ void sample_kernel(const __grid_constant__ Input<Word> input,
                              const __grid_constant__ GridPass<Word> pass) {
  pass.clear_by_grid();
  const int64_t i = grid_thread_index(), row_index = i / pass.samples;
  if (row_index >= input.rows.rows) return;
  const Row<Word> row(input, row_index);
  const Word position =
      sampled_position(i - row_index * pass.samples, float(row.size()) / pass.samples, max(row.size(), 1));
  pass.sample[i] = row.part(position, 1).group_at(0)[0];
}

template <class Word>
__global__ __launch_bounds__(tuning::kTeamThreads) void thresholds_kernel(
    const __grid_constant__ Input<Word> input, const __grid_constant__ GridPass<Word> pass) {
  const Team team(pass.threshold_teams);
  const uint32_t job = team.index() / 2, row_index = job / pass.brackets;
  const bool is_high = team.index() % 2;
  const Row<Word> row(input, row_index);
  const RecordArray<Word> sample{pass.sample + int64_t(row_index) * pass.samples, pass.samples};
  Record<Word> threshold = is_high ? Bracket<Word>{}.high : 0;
  if (row.size() > pass.capacity && (is_high || !pass.is_from_start)) {
    const Word count = pass.ranks.count_in(team, row, sample);
    const SampleRanks around(min(pass.ranks.share(pass.first_rank + job % pass.brackets, row.size()), 1),
                             count, row.size(), pass.margin);
    threshold =
        is_high ? high_threshold(team, sample, count, around) : low_threshold(team, sample, count, around);
  }
  if (team.thread() == 0) pass.thresholds[team.index()] = threshold;
}

// A bracket as one piece of a row sees it. Nearly every piece lies wholly before or after a threshold's
// position, so the keys alone decide, in half as many comparisons as records would take. In the few other
// pieces, ties with a threshold count as inside, and are sorted out later.
template <class Word>
struct KeyRange {
  Word low, high;

  __device__ __forceinline__ static KeyRange of(Bracket<Word> bracket, const Row<Word>& piece) {
    const Word low = key_of(bracket.low), high = key_of(bracket.high);
    return {low + (low != ~Word(0) && piece.begin() + piece.size() <= index_of(bracket.low)),
            high - (high != 0 && piece.begin() > index_of(bracket.high))};
  }
};

template <class Word>
struct StoreCandidate {
  Record<Word>* candidates;
  Word capacity;

  __device__ void operator()(Word slot, Record<Word> record) const {
    if (slot < capacity) candidates[slot] = record;
  }
};

template <class Word, int kBrackets>
__global__
__launch_bounds__(tuning::kPieceThreads, tuning::kMostThreads / tuning::kPieceThreads) void read_kernel(
    const __grid_constant__ Input<Word> input, const __grid_constant__ GridPass<Word> pass, uint32_t pieces) {
  __shared__ Record<Word> staged[GridPass<Word>::kStaged];
  const Team block;
  const uint32_t row_index = blockIdx.x / pieces;
  const int64_t first_job = int64_t(row_index) * kBrackets;
  const Row<Word> piece =
      Row<Word>(input, row_index).part(blockIdx.x % pieces * pass.piece_length, pass.piece_length);
  KeyRange<Word> ranges[kBrackets];
#pragma unroll
  for (int b = 0; b < kBrackets; ++b) ranges[b] = KeyRange<Word>::of(pass.bracket(first_job + b), piece);

  // These count the records before each bracket, then the NaNs, and then the masked elements.
  uint32_t counts[kBrackets + 2] = {};
  const Word nan = input.order.of_nan();
  const auto [wanted, masked] = collect(piece, staged, GridPass<Word>::kStaged, [&](Record<Word> record) {
    bool is_wanted = false;
#pragma unroll
    for (int b = 0; b < kBrackets; ++b) {
      const bool is_before = key_of(record) < ranges[b].low;
      count_if(is_before, counts[b]);
      is_wanted |= !is_before & (key_of(record) <= ranges[b].high);
    }
    count_if(key_of(record) == nan, counts[kBrackets]);
    return is_wanted;
  });
  counts[kBrackets + 1] = masked;

  // If a piece has more candidates than shared memory holds, as one of a sorted row does, it is read again.
  const Pool<Word> pool = wanted.count <= GridPass<Word>::kStaged ? wanted : Pool<Word>{piece};
#pragma unroll
  for (int b = 0; b < kBrackets; ++b) {
    // Some ties with the low threshold were let in although they come before it. This counts them.
    const Record<Word> first = record_of(ranges[b].low, piece.begin()), low = pass.bracket(first_job + b).low;
    if (first < low) counts[b] += count_own<Word>(block, pool, {first, low - 1});
  }

  RowTotals<Word>& totals = pass.totals[row_index];
#pragma unroll
  for (int i = 0; i < kBrackets + 2; ++i) {
    Word* total = i < kBrackets    ? totals.before + i
                  : i == kBrackets ? &totals.excluded.nans
                                   : &totals.excluded.masked;
    if (const uint32_t count = warp_sum(counts[i]); count && lane_index() == 0) atomic_add(total, count);
  }
  for (int b = 0; b < kBrackets; ++b)
    append(block, pool, pass.bracket(first_job + b), totals.kept + b,
           StoreCandidate<Word>{pass.candidates + (first_job + b) * pass.capacity, pass.capacity});
}

}  // namespace

template <class Word>
void GridPass<Word>::run(Context& context, const Input<Word>& input, int64_t first, int count) {
  const int64_t rows = input.rows.rows, pieces = ceil_div<int64_t>(input.length, piece_length);
  first_rank = first, brackets = count;
  threshold_teams.count = 2 * rows * count, final_teams.count = rows * count;
  launch<sample_kernel<Word>>(context, {ceil_div(rows * int64_t(samples), 256), 256}, input, *this);
  launch<thresholds_kernel<Word>>(
      context, threshold_teams.shape(tuning::kTeamThreads, Bins<Word, Word>::bytes_for(tuning::kTeamThreads)),
      input, *this);
  const auto read = [&]<int kBrackets>() {
    launch<read_kernel<Word, kBrackets>>(context, {rows * pieces, tuning::kPieceThreads}, input, *this,
                                         uint32_t(pieces));
  };
  count == 1   ? read.template operator()<1>()
  : count == 2 ? read.template operator()<2>()
  : count == 3 ? read.template operator()<3>()
               : read.template operator()<4>();
}

template struct GridPass<uint32_t>;
template struct GridPass<uint64_t>;

}  // namespace gpuops::select
