// The segmented reduction: it reduces entries whose equal keys are neighbours, in a fixed order, and in a
// time that does not depend on how long the runs of equal keys are.
//
// A block takes a *tile* of consecutive entries, whatever their keys, and stages their keys and row numbers
// in shared memory. Its threads form *teams*, each with one lane for each vector of a row. A team walks
// through one *chunk* of the tile, with several rows in flight.
//
//   keys     3 3 3 4 4 5 | 5 5 5 5 5 5 | 5 6 7 7 8 8        one tile of three chunks
//            head  --- tail    tail     head - --- tail
//
// A run that lies inside a chunk, such as 4, 6 or 7, is finished at once. A chunk's *head* ends a run that
// earlier chunks may have begun, and its *tail* is still open. A segmented scan of the tails gives each head
// what came before it, which finishes 5.
//
// That leaves the tile's first and last run, 3 and 8, which may go on in other tiles. Their States become two
// entries of the next *level*, which is this kernel again on at least 32 times fewer entries. A level of one
// tile finishes everything. No block waits for another, and nothing depends on timing.
#pragma once

#include "device/launch.cuh"
#include "reduce/cuda/cursor.cuh"
#include "reduce/cuda/load_rows.cuh"
#include "reduce/cuda/methods.h"
#include "reduce/cuda/tuning.h"

namespace gpuops::reduce {

// The entries that one level leaves for the next: two for each tile.
struct Partials {
  uint32_t* keys = nullptr;
  int64_t* counts = nullptr;  // The number of the job's entries that each stands for.
  void* states = nullptr;     // A row of States for each.
};

struct Level {
  int64_t entries, tiles, slices;
  int lanes, teams, chunk;
  Partials from, to;  // The first level has no `from`, and the last no `to`.
  bool is_slice_major;

  GPUOPS_HD int tile() const { return teams * chunk; }

  // A chunk is padded by one slot, which puts the same step of different teams in different banks.
  GPUOPS_HD int slots() const { return round_up(teams * (chunk + 1), 2); }
};

template <class Reducer, int N>
class TileReducer {
 public:
  using Value = typename Reducer::Value;
  using States = Vec<typename Reducer::State, N>;

  // What one lane has of a run, or of a part of one.
  struct Part {
    States states;
    int64_t count;
    bool has_start;  // Whether the run starts within this part.
  };

  // The heads come first. The tails later take the place of the staged entries.
  static int shared_bytes(const Reduction& job, const Level& level) {
    constexpr int kPartsBytes = tuning::kThreads * sizeof(Part);
    const int per_slot = sizeof(uint32_t) + (needs_positions(job) ? 2 : 1) * sizeof(int64_t);
    return kPartsBytes + max(level.slots() * per_slot, kPartsBytes);
  }

  __device__ TileReducer(const Reduction& job, const Level& level)
      : job_(job),
        level_(level),
        reducer_(job),
        team_(threadIdx.x / level.lanes),
        heads_(dynamic_shared<Part>()),
        rows_(reinterpret_cast<int64_t*>(heads_ + tuning::kThreads)),
        positions_(rows_ + (needs_positions(job) ? level.slots() : 0)),
        keys_(reinterpret_cast<uint32_t*>(positions_ + level.slots())) {
    const uint32_t tiles = level.tiles, slices = level.slices;
    tile_ = level.is_slice_major ? blockIdx.x % tiles : blockIdx.x / slices;
    const int64_t slice = level.is_slice_major ? blockIdx.x / tiles : blockIdx.x % slices;
    column_ = (slice * level.lanes + threadIdx.x % level.lanes) * N;
    size_ = min<int64_t>(level.entries - begin(), level.tile());
  }

  __device__ void run(const Arrangement& order) {
    stage(order);
    __syncthreads();
    first_key_ = keys_[0], last_key_ = keys_[slot_of(size_ - 1)];
    const int length = column_ < job_.input.width ? clamp(size_ - team_ * level_.chunk, 0, level_.chunk) : 0;
    // The tile's last entry ends its run, whatever the key after it is.
    const bool ends_tile = (team_ + 1) * level_.chunk >= size_;
    const uint32_t head_key = keys_[length ? first_slot() : 0];
    tail_ = empty_part(false);
    level_.from.keys ? walk_partials(length, ends_tile) : walk_entries(order.rows, length, ends_tile);
    const bool has_head = tail_.has_start;
    tail_.has_start |= length == 0;
    __syncthreads();

    const Part* tails = scan_tails();
    if (has_head)
      emit(head_key,
           team_ == 0 ? heads_[threadIdx.x] : merged(tails[threadIdx.x - level_.lanes], heads_[threadIdx.x]));
    if (level_.to.keys && team_ == 0 && length > 0) complete_partials();
  }

 private:
  // Without a gather, an entry's row is its position.
  GPUOPS_HD static bool needs_positions(const Reduction& job) {
    return job.gather.indices && (job.weights.data || job.output.positions);
  }

  __device__ int64_t begin() const { return int64_t(tile_) * level_.tile(); }
  __device__ int slot_of(int entry) const { return entry + entry / level_.chunk; }
  __device__ int first_slot() const { return team_ * (level_.chunk + 1); }
  __device__ bool is_left_out(uint32_t key) const { return key >= job_.groups.count; }

  __device__ Part empty_part(bool has_start) const {
    Part part{.count = 0, .has_start = has_start};
#pragma unroll
    for (int i = 0; i < N; ++i) part.states[i] = reducer_.identity();
    return part;
  }

  __device__ Part merged(const Part& earlier, const Part& later) const {
    Part part{.count = earlier.count + later.count, .has_start = earlier.has_start};
#pragma unroll
    for (int i = 0; i < N; ++i) part.states[i] = reducer_.merge(earlier.states[i], later.states[i]);
    return part;
  }

  // Puts each entry's key and row in its slot. A chunk's spare slot gets the key that follows the chunk.
  __device__ void stage(const Arrangement& order) const {
    const auto put = [&](int entry, uint32_t key, int64_t position) {
      const int slot = slot_of(entry);
      keys_[slot] = key;
      if (entry > 0 && entry % level_.chunk == 0) keys_[slot - 1] = key;
      positions_[slot] = position;
      rows_[slot] = is_left_out(key)   ? kNoRow
                    : level_.from.keys ? position
                                       : job_.gather.row_of(position, job_.input.count);
    };
    if (const uint32_t* keys = level_.from.keys ? level_.from.keys : order.keys) {
      const ConstIndices positions = level_.from.keys ? ConstIndices{} : order.positions;
#pragma unroll 2
      for (int entry = threadIdx.x; entry < size_; entry += tuning::kThreads)
        put(entry, keys[begin() + entry], positions ? positions[begin() + entry] : begin() + entry);
      return;
    }
    const int each = ceil_div(size_, tuning::kThreads);
    SegmentCursor cursor = warp_cursor_at(job_.groups.segments, begin() + warp_index() * kWarpSize * each);
    for (int entry = threadIdx.x * each; entry < min<int>((threadIdx.x + 1) * each, size_); ++entry)
      put(entry, cursor.key_of(begin() + entry), begin() + entry);
  }

  // Calls `load(slots)` for each batch of the team's chunk, and then `add(i, slot)` for each of its entries
  // that is not left out.
  template <int kBatch, class Load, class Add>
  __device__ __forceinline__ void walk(int length, bool ends_tile, Load load, Add add) {
    const int last = first_slot() + length - 1;
    for (int first = first_slot(); first <= last; first += kBatch) {
      int slots[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) slots[i] = min(first + i, last);
      load(slots);
      uint32_t key = keys_[first];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const int slot = first + i;
        if (slot > last) break;
        if (rows_[slot] != kNoRow) add(i, slot);
        const bool is_last = ends_tile && slot == last;
        const uint32_t next_key = is_last ? ~key : keys_[slot + 1];
        if (next_key != key) {
          tail_.has_start ? emit(key, tail_) : void(heads_[threadIdx.x] = tail_);
          tail_ = empty_part(true);
        }
        key = next_key;
      }
    }
  }

  __device__ __forceinline__ void walk_entries(const void* input, int length, bool ends_tile) {
    constexpr int kBatch = tuning::kRowsInFlight;
    const Weights& weights = job_.weights;
    const Value* own_weights = static_cast<const Value*>(weights.data);
    if (weights.per_entry > 1) own_weights += column_ / (job_.input.width / weights.per_entry);
    Vec<Value, N> values[kBatch];
    const auto load = [&](const int (&slots)[kBatch]) {
      int64_t offsets[kBatch];
      Value factors[kBatch];
      if (weights.data) {
#pragma unroll
        for (int i = 0; i < kBatch; ++i)
          factors[i] = own_weights[max(positions_[slots[i]], 0) * weights.per_entry];
      }
      // An entry that is left out reads row 0, so that no load needs a branch.
#pragma unroll
      for (int i = 0; i < kBatch; ++i) offsets[i] = max(rows_[slots[i]], 0) * job_.input.stride + column_;
      load_rows(input, job_.input.dtype, offsets, values);
      if (!weights.data) return;
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
#pragma unroll
        for (int j = 0; j < N; ++j) values[i][j] = wrapping<Multiply>(values[i][j], factors[i]);
      }
    };
    walk<kBatch>(length, ends_tile, load, [&](int i, int slot) {
#pragma unroll
      for (int j = 0; j < N; ++j)
        tail_.states[j] = reducer_.add(tail_.states[j], values[i][j], positions_[slot]);
      ++tail_.count;
    });
  }

  __device__ __forceinline__ void walk_partials(int length, bool ends_tile) {
    constexpr int kBatch = clamp<int>(64 / sizeof(States), 1, 4);
    Part parts[kBatch];
    const auto load = [&](const int (&slots)[kBatch]) {
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const int64_t row = rows_[slots[i]];
        if (row != kNoRow) parts[i] = {*states_in(level_.from, row, job_, column_), level_.from.counts[row]};
      }
    };
    walk<kBatch>(length, ends_tile, load, [&](int i, int) { tail_ = merged(tail_, parts[i]); });
  }

  // Returns each team's tail, merged with all earlier parts of its run. Short runs take a step or none.
  __device__ const Part* scan_tails() {
    Part* tails = heads_ + tuning::kThreads;
    for (int distance = 1;; distance *= 2) {
      tails[threadIdx.x] = tail_;
      const bool reaches_back = !tail_.has_start && team_ >= distance;
      if (!__syncthreads_or(reaches_back)) return tails;
      if (reaches_back) tail_ = merged(tails[threadIdx.x - distance * level_.lanes], tail_);
      __syncthreads();
    }
  }

  __device__ static States* states_in(const Partials& partials, int64_t row, const Reduction& job,
                                      int64_t column) {
    return reinterpret_cast<States*>(static_cast<typename Reducer::State*>(partials.states) +
                                     row * job.input.width + column);
  }

  // Takes a run that has ended in this tile.
  __device__ void emit(uint32_t key, const Part& run) const {
    if (is_left_out(key)) return;
    const bool is_at_edge = level_.to.keys && (key == first_key_ || key == last_key_);
    store(job_, level_.to, key, is_at_edge ? 2 * int64_t(tile_) + (key != first_key_) : kNoRow, column_,
          run.states, run.count);
  }

  // A tile that is all one run leaves the identity as its second entry.
  __device__ void complete_partials() const {
    const int64_t first = 2 * int64_t(tile_);
    if (column_ == 0) level_.to.keys[first] = first_key_, level_.to.keys[first + 1] = last_key_;
    if (first_key_ == last_key_)
      store(job_, level_.to, last_key_, first + 1, column_, empty_part(true).states, 0);
  }

  // Writes to a row of the partials, or with kNoRow to the output. This is a real call, or each of the
  // unrolled steps of a walk would have a copy of it.
  __device__ __noinline__ static void store(const Reduction& job, const Partials& partials, uint32_t key,
                                            int64_t row, int64_t column, States states, int64_t count) {
    if (row == kNoRow) return write_results<Reducer>(job, key * job.input.width + column, &states, 1, count);
    *states_in(partials, row, job, column) = states;
    if (column == 0) partials.counts[row] = count;
  }

  const Reduction& job_;
  const Level& level_;
  Reducer reducer_;
  int team_, size_;
  uint32_t tile_, first_key_, last_key_;
  int64_t column_;
  Part tail_;
  Part* heads_;
  int64_t *rows_, *positions_;
  uint32_t* keys_;
};

template <class Reducer, int N>
__global__ __launch_bounds__(tuning::kThreads, tuning::kResidentBlocks) void runs_kernel(
    const __grid_constant__ Reduction job, const __grid_constant__ Arrangements orders,
    const __grid_constant__ Level level) {
  await_earlier_kernels();
  TileReducer<Reducer, N>(job, level).run(orders.chosen());
}

// Cuts rows of `vectors` into slices of even width, and the entries into tiles.
inline Level shape_level(int64_t entries, int64_t vectors, int most_lanes, int shortest_chunk) {
  Level level{.entries = entries, .slices = ceil_div(vectors, most_lanes)};
  level.lanes = ceil_div(vectors, level.slices);
  level.teams = tuning::kThreads / level.lanes;
  constexpr int kStep = tuning::kRowsInFlight;
  const int longest = min<int>(tuning::kLargestTile / level.teams, tuning::kLongestChunk) / kStep * kStep;
  const int64_t for_one_tile = ceil_div(entries, level.teams);
  // One tile saves the launch of another level.
  const int64_t wanted = for_one_tile <= longest
                             ? for_one_tile
                             : max(for_one_tile * level.slices / tuning::kWantedBlocks, shortest_chunk);
  level.chunk = min<int64_t>(round_up(wanted, kStep), longest);
  level.tiles = ceil_div(entries, level.tile());
  return level;
}

template <class Reducer, int N>
void reduce_levels(Context& context, const Reduction& job, const Arrangements& orders) {
  const int64_t width = job.input.width;
  Partials partials;
  for (int64_t entries = job.entries;;) {
    // The first level's chunks are long enough to keep its partials under 5% of the input.
    const bool is_gather = job.gather.indices && !partials.keys;
    Level level = shape_level(entries, width / N, is_gather ? tuning::kMostGatherLanes : tuning::kMostLanes,
                              (partials.keys ? 1 : 2) * tuning::kRowsInFlight);
    level.is_slice_major = is_gather && tuning::knob("K_MAJOR", 1);
    level.from = partials;
    entries = 2 * level.tiles;
    if (level.tiles > 1) {
      partials = level.to = {context.scratch<uint32_t>(entries), context.scratch<int64_t>(entries),
                             context.scratch<typename Reducer::State>(entries * width)};
    }
    const LaunchShape shape{level.tiles * level.slices, tuning::kThreads,
                            TileReducer<Reducer, N>::shared_bytes(job, level)};
    launch<runs_kernel<Reducer, N>>(context, dependent(shape), job, orders, level);
    if (level.tiles == 1) return;
  }
}

template <class Reducer>
void reduce_runs(Context& context, const Reduction& job, const Arrangements& orders) {
  if constexpr (std::is_same_v<typename Reducer::Value, float>) {
    const bool has_even_weights = job.input.width / job.weights.per_entry % kVectorSize == 0;
    const bool has_aligned_output =
        is_aligned(job.output.data, kVectorBytes) && is_aligned(job.output.positions, kVectorBytes);
    if (has_vectors(job.input) && has_even_weights && has_aligned_output)
      return reduce_levels<Reducer, kVectorSize>(context, job, orders);
  }
  reduce_levels<Reducer, 1>(context, job, orders);
}

}  // namespace gpuops::reduce
