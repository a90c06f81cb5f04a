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

  // Adds the entries [first, last) to N columns of States, which stay in registers meanwhile.
  template <int N, class Batch>
  void fold_columns(const StagedSlots& slots, int first, int last, const Batch batch, int64_t column,
                    bool is_new, States* states) const {
    const Reducer reducer = reducer_;
    typename Reducer::State own[N];
    for (int j = 0; j < N; ++j) own[j] = is_new ? reducer.identity() : states[column + j][0];
    for (int i = first; i < last; ++i) {
      batch.prefetch(i, column);
      const auto* values = batch.row(i) + column;
      // Unrolled in full, this would no longer be a loop, and gcc would not vectorise its comparisons.
#pragma GCC unroll 2
      for (int j = 0; j < N; ++j) own[j] = reducer.add(own[j], values[j], slots.position(i));
    }
    for (int j = 0; j < N; ++j) states[column + j][0] = own[j];
  }

  template <class Batch>
  void fold(const StagedSlots& slots, int first, int last, const Batch batch, int64_t columns, bool is_new,
            States* states) const {
    constexpr bool kVectorises = std::is_same_v<typename Reducer::State, Value>;
    constexpr int kLine = 16, kVector = 4;
    if constexpr (kVectorises && requires { batch.stride; }) {
      // Single numbers are folded as rows of four, since one chain of additions would wait for each in turn.
      if (const int rows = (last - first) / kVector; columns == 1 && batch.stride == 1 && rows > 1) {
        States lanes[kVector];
        fold_columns<kVector>(slots, 0, rows, Batch{batch.row(first), kVector, 0}, 0, true, lanes);
        const Value all = reducer_.merge(reducer_.merge(lanes[0][0], lanes[1][0]),
                                         reducer_.merge(lanes[2][0], lanes[3][0]));
        states[0][0] = is_new ? all : reducer_.merge(states[0][0], all);
        first += rows * kVector, is_new = false;
      }
    }
    // A few rows at a time stay in L1 while their columns are taken in turn.
    for (int stop; first < last; first = stop, is_new = false) {
      stop = columns > kLine ? min(first + tuning::kRowsAhead, last) : last;
      int64_t column = 0;
      if constexpr (kVectorises) {
        for (; column + kLine <= columns; column += kLine)
          fold_columns<kLine>(slots, first, stop, batch, column, is_new, states);
        for (; column + kVector <= columns; column += kVector)
          fold_columns<kVector>(slots, first, stop, batch, column, is_new, states);
      }
      for (; column < columns; ++column) fold_columns<1>(slots, first, stop, batch, column, is_new, states);
    }
  }

  void reduce_tile(int64_t tile, int64_t slice) const {
    const Columns columns = slice_of(width_, slice);
    const uint32_t* keys = order_.keys;
    SegmentCursor cursor(job_.groups.segments);
    States states[tuning::kSliceColumns];
    Run run{kNoRow, 0};
    const auto leave_at = [&](int64_t edge) {
      edge_run(edge, slice) = run;
      if (run.count > 0) std::copy_n(states, columns.count, edge_states(edge, columns));
    };
    const auto add_batch = [&](const StagedSlots& slots, int first, int last, auto batch) {
      for (int stop; first < last; first = stop) {
        const int64_t slot = slots.begin + first, key = keys ? keys[slot] : cursor.key_of(slot);
        const int limit = slots.has_gaps ? first + 1 : last;
        stop = keys ? first + 1 : min<int64_t>(limit, cursor.end_of_segment() - slots.begin);
        while (keys && stop < limit && keys[slots.begin + stop] == key) ++stop;
        if (key >= job_.groups.count || !slots.has_row(first)) continue;
        if (key != run.key) {
          edge_run(2 * tile, slice).count == 0 ? leave_at(2 * tile) : write(run, columns, states);
          run = {key, 0};
        }
        fold(slots, first, stop, batch, columns.count, run.count == 0, states);
        run.count += stop - first;
      }
    };
    leave_at(2 * tile);
    for_each_batch<Reducer>(job_, order_, tile * tile_, min((tile + 1) * tile_, job_.entries), columns,
                            add_batch);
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

void fill_groups(const Reduction& job) {
  const Output& output = job.output;
  const int64_t cells = job.groups.count * job.input.width;
  if (output.start != Start::kFill) return;
  visit_width(width_of(output.dtype), [&]<class Word>(Word) { fill<Word>(output.data, cells, output.fill); });
  if (output.positions) fill<uint64_t>(output.positions, cells, UINT64_MAX);
}

void reduce_runs(Context& context, const Reduction& job, const Arrangement& order) {
  visit_cpu_reducer(job, [&]<class Reducer>() { RunReducer<Reducer>(context, job, order).run(); });
}

}  // namespace gpuops::reduce
