// One read of long rows by the whole GPU, which keeps the candidates for a few ranks of each in global
// memory.
//
// Three launches: one draws a sample; a team finds each threshold in it; and blocks read pieces of the rows.
// Those gather their candidates on chip, so that a piece costs one global atomic for each bracket.
#pragma once

#include "select/results.cuh"

namespace gpuops::select {

constexpr int kMostBrackets = 4;  // Whose thresholds stay in registers.

// What the read finds in a row. It starts at zero.
template <class Word>
struct alignas(16) RowTotals {
  Word before[kMostBrackets], kept[kMostBrackets];
  Absent<Word> absent;
  Word written;  // For a top-k's last step.
};

template <class Word>
struct GridPass {
  Ranks ranks;
  int64_t first_rank;  // Bracket i is for the rank `first_rank + i`.
  int brackets;
  bool is_from_start;  // Then there is no low threshold.
  float margin;
  Word samples, capacity, piece_length;
  Record<Word>*sample, *thresholds,
      *candidates;  // Of each row; two for each bracket; and `capacity` for each.
  RowTotals<Word>* totals;
  Teams threshold_teams, final_teams;

  // Scratch is laid out for `most_brackets`, around `share` of a row at worst, and serves again for further
  // ones.
  GridPass(Context& context, const Input<Word>& input, const Ranks& ranks, int most_brackets, double share,
           bool is_from_start)
      : ranks(ranks), is_from_start(is_from_start), margin(choose_margin()) {
    const int64_t rows = input.rows.rows, length = input.length, jobs = rows * most_brackets;
    samples = clamp(length / tuning::kElementsPerGridSample, min(length, tuning::kUsualSamples),
                    tuning::kMostGridSamples);
    capacity = room_for_candidates(length, samples, share, is_from_start);
    const double staged_length = double(kStaged / most_brackets) * length / capacity;
    const double filling_length =
        double(rows) * length / (current_device().multiprocessors * tuning::kPiecesToFillMultiprocessor);
    piece_length = round_up<int64_t>(
        clamp(min(staged_length, filling_length), tuning::kShortestPiece, tuning::kLongestPiece),
        tuning::kShortestPiece);
    threshold_teams = Teams::sharing_gpu(2 * jobs, samples / tuning::kRecordsPerTeamBlock);
    final_teams = Teams::sharing_gpu(jobs, length / tuning::kElementsPerTeamBlock);

    // The sample is done with before the candidates come.
    candidates = sample =
        context.scratch<Record<Word>>(max(jobs * int64_t(capacity), rows * int64_t(samples)));
    thresholds = context.scratch<Record<Word>>(2 * jobs);
    const int64_t memories = threshold_teams.memories() + final_teams.memories();
    cleared_vectors_ = (memories * sizeof(TeamMemory) + rows * sizeof(RowTotals<Word>)) / kVectorBytes;
    threshold_teams.memory = reinterpret_cast<TeamMemory*>(context.scratch<FullVec<char>>(cleared_vectors_));
    final_teams.memory = threshold_teams.memory + threshold_teams.memories();
    totals = reinterpret_cast<RowTotals<Word>*>(threshold_teams.memory + memories);
  }

  // After this, `final_teams` have a team for each bracket of each row.
  void run(Context& context, const Input<Word>& input, int64_t first, int count);

  __device__ void clear_by_grid() const {
    for (int64_t i = grid_thread_index(); i < cleared_vectors_; i += grid_thread_count())
      reinterpret_cast<FullVec<char>*>(threshold_teams.memory)[i] = {};
  }

  __device__ Bracket<Word> bracket(int64_t job) const {
    return {thresholds[2 * job], thresholds[2 * job + 1]};
  }

  __device__ __forceinline__ Candidates<Word> kept(const Row<Word>& row, int64_t row_index, int which) const {
    const int64_t job = row_index * brackets + which;
    const Word count = totals[row_index].kept[which];
    return {{row, candidates + job * capacity, count},
            bracket(job),
            totals[row_index].before[which],
            count <= capacity};
  }

  static constexpr int kStaged = tuning::kStagedBytes / sizeof(Record<Word>);

 private:
  int64_t cleared_vectors_;
};

}  // namespace gpuops::select
