// A *grid pass* is one read of long rows by the whole GPU. It keeps the candidates for a few ranks of each
// row in global memory, and takes three launches:
//
// 1. The threads draw a sample of each row.
// 2. A team finds each threshold in that sample.
// 3. Each block reads one piece of a row. It gathers its candidates on chip, so that the piece costs one
//    global atomic for each bracket.
//
// A *job* is one bracket of one row.
#pragma once

#include "select/cuda/results.cuh"

namespace gpuops::select {

// What the read finds in a row. It starts at zero.
template <class Word>
struct alignas(16) RowTotals {
  Word before[tuning::kMostBrackets], kept[tuning::kMostBrackets];
  Excluded<Word> excluded;
  Word written;  // A top-k's last step counts its results here.
};

template <class Word>
struct GridPass {
  Ranks ranks;
  int64_t first_rank;  // Bracket i is for the rank `first_rank + i`.
  int brackets;
  bool is_from_start;  // If so, the bracket has no low threshold, as for a top k.
  float margin;
  Word samples, capacity, piece_length;
  Record<Word>* sample;      // [row][samples]
  Record<Word>* thresholds;  // [job][2]
  Record<Word>* candidates;  // [job][capacity]
  RowTotals<Word>* totals;
  Teams threshold_teams, final_teams;

  // Allocates scratch for `most_brackets` brackets a row, with the capacity that a rank at `share` needs.
  // Each call of `run` uses that scratch again.
  GridPass(Context& context, const Input<Word>& input, const Ranks& ranks, int most_brackets, double share,
           bool is_from_start, float margin)
      : ranks(ranks), is_from_start(is_from_start), margin(margin) {
    const int64_t rows = input.rows.rows, length = input.length, jobs = rows * most_brackets;
    samples = clamp(length / tuning::kElementsPerGridSample, min(length, tuning::kUsualSamples),
                    tuning::kMostGridSamples);
    capacity = candidate_capacity(length, samples, share, is_from_start);
    const double staged_length = double(kStaged / most_brackets) * length / capacity;
    const double filling_length =
        double(rows) * length / (current_device().multiprocessors * tuning::kPiecesToFillMultiprocessor);
    piece_length = round_up<int64_t>(
        clamp(min(staged_length, filling_length), tuning::kShortestPiece, tuning::kLongestPiece),
        tuning::kShortestPiece);
    threshold_teams = Teams::sharing_gpu(2 * jobs, samples / tuning::kRecordsPerTeamBlock);
    final_teams = Teams::sharing_gpu(jobs, length / tuning::kElementsPerTeamBlock);

    // The candidates overwrite the sample, which is no longer needed by then.
    candidates = sample =
        context.scratch<Record<Word>>(max(jobs * int64_t(capacity), rows * int64_t(samples)));
    thresholds = context.scratch<Record<Word>>(2 * jobs);
    const int64_t memories = threshold_teams.memories() + final_teams.memories();
    cleared_vectors_ = (memories * sizeof(TeamMemory) + rows * sizeof(RowTotals<Word>)) / kVectorBytes;
    threshold_teams.memory = reinterpret_cast<TeamMemory*>(context.scratch<FullVec<char>>(cleared_vectors_));
    final_teams.memory = threshold_teams.memory + threshold_teams.memories();
    totals = reinterpret_cast<RowTotals<Word>*>(threshold_teams.memory + memories);
  }

  // Collects the candidates for `count` ranks from `first` on. Afterwards, `final_teams` has a team for each
  // job.
  void run(Context& context, const Input<Word>& input, int64_t first, int count);

  // Clears the teams' memories and the totals, which lie together. That saves a memset.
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
