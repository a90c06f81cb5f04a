// The segmented reduction: it reduces entries whose equal keys are neighbours, in a fixed order, and in a
// time that does not depend on how long the runs of equal keys are.
//
// A block takes a *tile* of consecutive entries, whatever their keys, and stages it (tile.cuh). Its threads
// form *teams*, each with one lane for each vector of a row. A team walks through one *chunk* of the tile, a
// batch of rows at a time.
//
//   keys     3 3 3 4 4 5 | 5 5 5 5 5 5 | 5 6 7 7 8 8        one tile of three chunks
//            head  --- tail    tail     head - --- tail
//
// A run that lies inside a chunk, such as 4, 6 or 7, is finished at once. A chunk's *head* ends a run that
// earlier chunks may have begun, and its *tail* is still open. A segmented scan of the tails gives each head
// what came before it, which finishes 5.
//
// That leaves the tile's first and last run, 3 and 8, which may go on in other tiles. Their States become two
// entries of the next *level*, which is this kernel again on far fewer entries. A level of one tile finishes
// everything. No block waits for another, and nothing depends on timing.
#pragma once

#include "device/launch.cuh"
#include "reduce/cuda/load_rows.cuh"
#include "reduce/cuda/tile.cuh"

namespace gpuops::reduce {

struct Level {
  int64_t entries, tiles, slices;
  int lanes, teams, chunk;
  Partials from, to;  // The first level has no `from`, and the last no `to`.
  bool* are_written;
  bool has_rows;  // Whether the tile must look up where its entries are.

  GPUOPS_HD int tile() const { return teams * chunk; }
};

template <class Reducer, int N>
class TileReducer {
 public:
  using Value = typename Reducer::Value;
  using State = typename Reducer::State;
  using States = Vec<State, N>;

  static constexpr bool kMayReadNumbers = N == 1 && std::is_same_v<Value, float>;

  // What one lane has of a run, or of a part of one.
  struct Part {
    States states;
    int64_t count;
    uint32_t key;
    bool has_start;  // Whether the run starts within this part.
  };

  // The heads come first. The tails later take the place of the staged tile.
  static int shared_bytes(const Reduction& job, const Level& level) {
    constexpr int kPartsBytes = tuning::kThreads * sizeof(Part);
    return kPartsBytes + max(StagedTile::bytes_for(job, level.tile(), level.has_rows), kPartsBytes);
  }

  __device__ TileReducer(const Reduction& job, const Level& level)
      : job_(job), level_(level), reducer_(job), team_(threadIdx.x / level.lanes) {
    // With a gather, all tiles take one slice before the next, so that more of the rows that they share are
    // in L2. Otherwise the slices of a row are read together, which suits DRAM.
    const uint32_t tiles = level.tiles, slices = level.slices;
    tile_ = job.gather.indices ? blockIdx.x % tiles : blockIdx.x / slices;
    const int64_t slice = job.gather.indices ? blockIdx.x / tiles : blockIdx.x % slices;
    column_ = (slice * level.lanes + threadIdx.x % level.lanes) * N;
  }

  __device__ void run(const Arrangement& order) {
    const int64_t begin = int64_t(tile_) * level_.tile();
    const int size = min<int64_t>(level_.entries - begin, level_.tile());
    const StagedTile tile(job_, tails(), begin, size, level_.has_rows);
    const uint32_t* keys = level_.from.keys ? level_.from.keys : order.keys;
    keys ? tile.stage_sorted(keys, order.positions) : tile.stage_ragged();
    __syncthreads();

    const int first = team_ * level_.chunk;
    const int end = column_ < job_.input.width ? min(first + level_.chunk, size) : 0;
    tail_ = empty_part(tile.key(0), false);
    level_.from.keys ? walk_partials(tile, first, end, begin)
                     : walk_entries(tile, first, end, begin, order.rows);
    const bool has_head = tail_.has_start;
    __syncthreads();
    scan_tails(first < end);

    // A team finishes the run that its head ends, and the last team also takes the tile's last run. These
    // steps are one loop, so that the code which writes a run is inlined only once more.
    enum Step { kHead, kLastRun, kFiller };
    const Step last_step = first < end && end == size ? kFiller : kHead;
#pragma unroll 1
    for (int step = has_head ? kHead : kLastRun; step <= last_step; ++step) {
      Part run = tail_;
      if (step == kHead) {
        run = heads()[threadIdx.x];
        if (team_ > 0) run = merged(tails()[threadIdx.x - level_.lanes], run);
      } else if (step == kFiller) {
        // A tile that is all one run has no other first run, and leaves the identity in its place.
        if (run.has_start || !level_.to.keys) break;
        run = empty_part(run.key, false);
      }
      const bool is_at_edge = level_.to.keys && (step == kLastRun || !run.has_start);
      is_at_edge ? pass_on(run, 2 * int64_t(tile_) + (step == kLastRun)) : finish(run);
    }
  }

 private:
  __device__ static Part* heads() { return dynamic_shared<Part>(); }
  __device__ static Part* tails() { return heads() + tuning::kThreads; }

  __device__ Part empty_part(uint32_t key, bool has_start) const {
    Part part{.count = 0, .key = key, .has_start = has_start};
#pragma unroll
    for (int i = 0; i < N; ++i) part.states[i] = reducer_.identity();
    return part;
  }

  __device__ Part merged(Part earlier, const Part& later) const {
#pragma unroll
    for (int i = 0; i < N; ++i) earlier.states[i] = reducer_.merge(earlier.states[i], later.states[i]);
    earlier.count += later.count;
    return earlier;
  }

  // Calls `add(entries)` with a bit for each kept entry of the batch that belongs to one run, for each run in
  // turn. Adding under a mask keeps the batch in registers, and needs only one copy of the code that ends a
  // run.
  template <int kBatch, class Add>
  __device__ __forceinline__ void split_batch(const StagedTile& tile, int slot, Add add) {
    uint32_t left = tile.kept<kBatch>(slot);
    for (uint32_t starts = tile.starts<kBatch>(slot);; starts &= starts - 1) {
      const uint32_t before_start = (starts - 1) & ~starts;
      add(left & before_start);
      if (starts == 0) return;
      left &= ~before_start;
      tail_.has_start ? finish(tail_) : void(heads()[threadIdx.x] = tail_);
      tail_ = empty_part(tile.key(slot + __popc(before_start)), true);
    }
  }

  __device__ __forceinline__ void walk_entries(const StagedTile& tile, int first, int end, int64_t begin,
                                               const void* input) {
    constexpr int kBatch = tuning::kRowsInFlight;
    const char* own_column = static_cast<const char*>(input) + column_ * width_of(job_.input.dtype);
    const int64_t per_entry = job_.weights.per_entry;
    const Value* weights = static_cast<const Value*>(job_.weights.data);
    if (per_entry > 1) weights += column_ / (job_.input.width / per_entry);
    // A batch of 16-bit rows is too few bytes to keep the memory busy, so the lanes also prefetch the next
    // one.
    const bool prefetches = N > 1 && job_.input.dtype != DType::kFloat32 && !job_.gather.indices;

    for (int slot = first; slot < end; slot += kBatch) {
      if (prefetches && slot + 2 * kBatch <= end)
        prefetch_to_l2(own_column + tile.byte_offsets<1>(slot + kBatch + threadIdx.x % kBatch)[0]);
      Vec<Value, N> values[kBatch];
      if (kMayReadNumbers && !level_.has_rows) {
        load_numbers(static_cast<const float*>(input) + begin + slot, end - slot, values);
      } else {
        load_rows(own_column, job_.input.dtype, tile.byte_offsets<kBatch>(slot), values);
      }
      if (job_.weights.data) {
#pragma unroll
        for (int i = 0; i < kBatch; ++i) {
          const Value weight = weights[tile.position(slot + i) * per_entry];
#pragma unroll
          for (int j = 0; j < N; ++j) values[i][j] = wrapping<Multiply>(values[i][j], weight);
        }
      }
      split_batch<kBatch>(tile, slot, [&](uint32_t entries) {
        tail_.count += __popc(entries);
#pragma unroll
        for (int i = 0; i < kBatch; ++i) {
          if (!(entries >> i & 1)) continue;
#pragma unroll
          for (int j = 0; j < N; ++j)
            tail_.states[j] = reducer_.add(tail_.states[j], values[i][j], tile.position(slot + i));
        }
      });
    }
  }

  __device__ __forceinline__ void walk_partials(const StagedTile& tile, int first, int end, int64_t begin) {
    constexpr int kBatch = sizeof(States) <= 16 ? 4 : sizeof(States) <= 32 ? 2 : 1;
    for (int slot = first; slot < end; slot += kBatch) {
      Part parts[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const int64_t row = begin + min(slot + i, end - 1);
        parts[i] = {states_in(level_.from, row), level_.from.counts[row]};
      }
      split_batch<kBatch>(tile, slot, [&](uint32_t entries) {
#pragma unroll
        for (int i = 0; i < kBatch; ++i) {
          if (entries >> i & 1) tail_ = merged(tail_, parts[i]);
        }
      });
    }
  }

  // Merges each team's tail with all earlier parts of its run, and leaves it in tails() too. Short runs take
  // one step or none.
  __device__ void scan_tails(bool has_entries) {
    for (int distance = 1;; distance *= 2) {
      tails()[threadIdx.x] = tail_;
      const bool reaches_back = has_entries && !tail_.has_start && team_ >= distance;
      if (!__syncthreads_or(reaches_back)) return;
      if (reaches_back) tail_ = merged(tails()[threadIdx.x - distance * level_.lanes], tail_);
      __syncthreads();
    }
  }

  __device__ States& states_in(const Partials& partials, int64_t row) const {
    return *reinterpret_cast<States*>(static_cast<State*>(partials.states) + row * job_.input.width +
                                      column_);
  }

  __device__ void pass_on(const Part& run, int64_t row) const {
    states_in(level_.to, row) = run.states;
    if (column_ == 0) level_.to.keys[row] = run.key, level_.to.counts[row] = run.count;
  }

  __device__ __forceinline__ void finish(const Part& run) const {
    if (run.key >= job_.groups.count) return;
    write_results<Reducer>(job_, run.key * job_.input.width + column_, &run.states, 1, run.count);
    if (level_.are_written && column_ == 0) level_.are_written[run.key] = true;
  }

  const Reduction& job_;
  const Level& level_;
  Reducer reducer_;
  int team_;
  uint32_t tile_;
  int64_t column_;
  Part tail_;
};

template <class Reducer, int N>
__global__ __launch_bounds__(tuning::kThreads, tuning::kResidentBlocks) void runs_kernel(
    const __grid_constant__ Reduction job, const __grid_constant__ Arrangements orders,
    const __grid_constant__ Level level) {
  await_earlier_kernels();
  TileReducer<Reducer, N>(job, level).run(orders.chosen());
}

// Cuts rows of `vectors` into slices of even width, and the entries into tiles.
inline Level shape_level(int64_t entries, int64_t vectors, int most_lanes, bool is_first, bool has_rows) {
  Level level{.entries = entries, .slices = ceil_div(vectors, most_lanes), .has_rows = has_rows};
  level.lanes = ceil_div(vectors, level.slices);
  level.teams = tuning::kThreads / level.lanes;
  constexpr int kBatch = tuning::kRowsInFlight;
  const int64_t for_one_tile = ceil_div(entries, level.teams);
  // Later levels are small, and quickest with one batch for each team. A second one is worth it if it saves a
  // launch. At the first level it also keeps the partials under 5% of the input.
  int64_t chunk = is_first || for_one_tile <= 2 * kBatch ? 2 * kBatch : kBatch;
  if (is_first)
    chunk = clamp(for_one_tile * level.slices / tuning::kWantedBlocks, chunk, tuning::kLongestChunk);
  const int largest_tile = has_rows ? tuning::kLargestTile : tuning::kLargestTileOfKeys;
  level.chunk = min(chunk, largest_tile / level.teams) / kBatch * kBatch;
  level.tiles = ceil_div(entries, level.tile());
  return level;
}

// Whether the entries are single float32 that lie side by side, in the order in which they are reduced.
inline bool are_plain_numbers(const Reduction& job, const Arrangements& orders) {
  return job.input.dtype == DType::kFloat32 && can_carry_rows(job) &&
         is_aligned(job.input.data, kVectorBytes) && !orders.given.positions && !orders.sorted.positions;
}

template <class Reducer, int N>
void reduce_levels(Context& context, const Reduction& job, const Arrangements& orders, Partials partials,
                   bool* are_written) {
  const int64_t width = job.input.width;
  const int64_t slice_bytes =
      job.input.count * min(width, tuning::kMostLanes * N) * width_of(job.input.dtype);
  const bool halves_slices = job.gather.indices && width >= tuning::kMostLanes * N &&
                             ceil_div(slice_bytes, tuning::kCachedSliceBytes) == 2;
  const int most_lanes = tuning::kMostLanes >> halves_slices;
  const bool reads_numbers = TileReducer<Reducer, N>::kMayReadNumbers && are_plain_numbers(job, orders);
  while (true) {
    const bool is_first = !partials.keys;
    Level level = shape_level(is_first ? job.entries : partials.entries, width / N, most_lanes, is_first,
                              is_first && !reads_numbers);
    level.from = partials, level.are_written = are_written;
    if (level.tiles > 1)
      partials = level.to = Partials::make<typename Reducer::State>(context, 2 * level.tiles, width);
    const LaunchShape shape{level.tiles * level.slices, tuning::kThreads,
                            TileReducer<Reducer, N>::shared_bytes(job, level)};
    launch<runs_kernel<Reducer, N>>(context, dependent(shape), job, orders, level);
    if (level.tiles == 1) return;
  }
}

template <class Reducer>
void reduce_runs(Context& context, const Reduction& job, const Arrangements& orders, Partials partials,
                 bool* are_written) {
  if constexpr (std::is_same_v<typename Reducer::Value, float>) {
    const bool has_even_weights = job.input.width / job.weights.per_entry % kVectorSize == 0;
    const bool has_aligned_output =
        is_aligned(job.output.data, kVectorBytes) && is_aligned(job.output.positions, kVectorBytes);
    if (has_vectors(job.input) && has_even_weights && has_aligned_output)
      return reduce_levels<Reducer, kVectorSize>(context, job, orders, partials, are_written);
  }
  reduce_levels<Reducer, 1>(context, job, orders, partials, are_written);
}

}  // namespace gpuops::reduce
