// Reduces entries whose equal keys are neighbours, one run of them after another.
//
// The entries are cut into tiles of one size, whatever their keys, so that threads share a large group. A
// tile writes the runs that lie inside it. Its first and last run may go on in a neighbour, so it leaves
// their States, and one pass over all the tiles then merges those.
#include <algorithm>

#include "host/threads.h"
#include "reduce/cpu/entries.h"
#include "reduce/cpu/methods.h"

namespace gpuops::reduce {
namespace {

// A run of entries with one key, or the part of it that lies in one tile.
struct Run {
  int64_t key, count;
};

template <class Reducer>
class RunReducer {
 public:
  RunReducer(Context& context, const Reduction& job, const Arrangement& order)
      : job_(job),
        order_(order),
        reducer_(job),
        width_(job.input.width),
        slices_(ceil_div(width_, tuning::kSliceColumns)),
        tile_(tuning::kTileValues / clamp(width_, 8, tuning::kSliceColumns / 2)),
        tiles_(ceil_div(job.entries, tile_)),
        edge_runs_(context.scratch<Run>(2 * tiles_ * slices_)),
        edge_states_(context.scratch<States>(2 * tiles_ * width_)) {}

  void run() const {
    const int64_t values = min(job_.entries, tile_) * min(width_, tuning::kSliceColumns);
    parallel_each(tiles_ * slices_, values,
                  [&](int64_t task) { reduce_tile(task / slices_, task % slices_); });
    parallel_each(slices_, tiles_ * tuning::kSliceColumns, [&](int64_t slice) { merge_edges(slice); });
  }

 private:
  using Value = typename Reducer::Value;
  using States = Vec<typename Reducer::State, 1>;

  // Tile t has the edges 2t and 2t + 1.
  Run& edge_run(int64_t edge, int64_t slice) const { return edge_runs_[edge * slices_ + slice]; }
  States* edge_states(int64_t edge, Columns columns) const {
    return edge_states_ + edge * width_ + columns.first;
  }

  void write(Run run, Columns columns, const States* states) const {
    write_results<Reducer>(job_, run.key * width_ + columns.first, states, columns.count, run.count);
  }

  void reduce_tile(int64_t tile, int64_t slice) const {
    const Columns columns = slice_of(width_, slice);
    const Reducer reducer = reducer_;
    States states[tuning::kSliceColumns];
    Run run{kNoRow, 0};
    const auto leave_at = [&](int64_t edge) {
      edge_run(edge, slice) = run;
      if (run.count > 0) std::copy_n(states, columns.count, edge_states(edge, columns));
    };
    const auto add = [&](int64_t key, int64_t position, const Value* values) {
      if (key != run.key) {
        edge_run(2 * tile, slice).count == 0 ? leave_at(2 * tile) : write(run, columns, states);
        run = {key, 0};
        std::fill_n(states, columns.count, States{reducer.identity()});
      }
      for (int64_t i = 0; i < columns.count; ++i)
        states[i][0] = reducer.add(states[i][0], values[i], position);
      ++run.count;
    };
    leave_at(2 * tile);
    for_each_entry<Value>(job_, order_, tile * tile_, min((tile + 1) * tile_, job_.entries), columns, add);
    leave_at(2 * tile + 1);
  }

  void merge_edges(int64_t slice) const {
    const Columns columns = slice_of(width_, slice);
    Run run{kNoRow, 0};
    States* states = nullptr;
    for (int64_t edge = 0; edge < 2 * tiles_; ++edge) {
      const Run next = edge_run(edge, slice);
      States* next_states = edge_states(edge, columns);
      if (next.count == 0) continue;
      if (next.key == run.key) {
        for (int64_t i = 0; i < columns.count; ++i)
          states[i][0] = reducer_.merge(states[i][0], next_states[i][0]);
        run.count += next.count;
      } else {
        if (states) write(run, columns, states);
        run = next, states = next_states;
      }
    }
    if (states) write(run, columns, states);
  }

  const Reduction& job_;
  const Arrangement& order_;
  Reducer reducer_;
  int64_t width_, slices_, tile_, tiles_;
  Run* edge_runs_;
  States* edge_states_;
};

// Writing every row first costs little here, since fresh memory has to be faulted in anyway.
template <class Word>
void fill(void* data, int64_t count, uint64_t bits) {
  Word* words = static_cast<Word*>(data);
  parallel_ranges(count, 1,
                  [=](int64_t begin, int64_t end) { std::fill(words + begin, words + end, Word(bits)); });
}

}  // namespace

void reduce_runs(Context& context, const Reduction& job, const Arrangement& order) {
  if (const Output& output = job.output; output.start == Start::kFill) {
    const int64_t cells = job.groups.count * job.input.width;
    visit_width(width_of(output.dtype),
                [&]<class Word>(Word) { fill<Word>(output.data, cells, output.fill); });
    if (output.positions) fill<uint64_t>(output.positions, cells, kNoRow);
  }
  visit_cpu_reducer(job, [&]<class Reducer>() { RunReducer<Reducer>(context, job, order).run(); });
}

}  // namespace gpuops::reduce
