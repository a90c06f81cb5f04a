// A *sweep* is one stable radix pass, with one read and one write of the keys (Adinets and Merrill's
// Onesweep).
//
// The digit counts say where each digit's keys start in a row. In a pass, a block takes a tile of keys and
//   1. counts its digits, warp by warp, and publishes the counts for later tiles;
//   2. ranks the keys, and stages them in shared memory in their new order;
//   3. looks back to learn how many keys of each digit precede the tile;
//   4. writes the staged keys out, in one run for each digit.
#pragma once

#include "device/block/ranking.cuh"
#include "device/warp/reduce.cuh"
#include "device/warp/scan.cuh"
#include "sort/cuda/look_back.cuh"
#include "sort/cuda/route.cuh"
#include "sort/cuda/sectors.cuh"
#include "sort/cuda/sweep_tiles.cuh"

namespace gpuops::sort {

template <class Key, class Value>
struct Pass {
  SortBuffers<Key, Value> buffers;
  BitField<Key> digit;
  int index;
  SweepTiles tiles;
  Schedule schedule;
  uint32_t* tickets;  // One for each pass.
  uint64_t* look_back;
  int prefetched_ahead;  // In keys.
};

template <class Key, class Value, tuning::TileShape kShape, bool kIsInteger>
class SweepTile {
 public:
  static constexpr int kThreads = kShape.threads, kSize = kShape.size();

  // In shared memory.
  struct Storage {
    DigitCounters of_warp[kThreads / kWarpSize];
    int64_t shift[kRadix];  // From a slot in the tile to a position in the output.
    uint32_t warp_totals[kRadix / kWarpSize];
    uint32_t ticket, padding_end;
    BitField<Key> digit;
    Value values[kValueBytes<Value> ? kSize : 1];
    Key keys[kSize];
  };

  __device__ static void run(const Pass<Key, Value>& pass) {
    await_earlier_kernels();
    const Route route(pass.schedule, pass.index);
    if (route.is_skipped) return;
    Storage& shared = *dynamic_shared<Storage>();
    if (threadIdx.x == 0) shared.ticket = take_ticket(pass.tickets + pass.index), shared.digit = pass.digit;
    clear_by_warp(shared.of_warp[warp_index()]);
    __syncthreads();

    const SweepTile tile(pass, shared, route);
    if (tile.size() == 0) return;
    Register<Key> keys[kKeys];
    tile.load(keys);
    tile.count(keys);
    const DigitRun run = tile.lay_out_runs();
    tile.stage(keys);
    tile.find_shifts(run);
    tile.write(kSize - tile.size());
  }

 private:
  static constexpr int kKeys = kShape.keys_per_thread;
  static constexpr bool kHasValues = kValueBytes<Value> > 0;
  // Writing whole sectors saves bandwidth and costs instructions. Floats of up to 4 bytes without values are
  // short of instructions first.
  static constexpr bool kWritesSectors = kHasValues || kIsInteger || sizeof(Key) == 8;
  static constexpr int kSector = kInSector<Unsigned<kValueBytes<Value> == 4 || sizeof(Key) <= 4 ? 4 : 8>>;

  // The keys of one digit in the tile. Thread d looks after digit d.
  struct DigitRun {
    uint32_t first_slot, count;
  };

  __device__ SweepTile(const Pass<Key, Value>& pass, Storage& shared, Route route)
      : pass_(pass),
        buffers_(pass.buffers),
        shared_(shared),
        route_(route),
        tile_(pass.tiles.at(shared.ticket, kSize)) {}

  __device__ uint32_t earlier_tiles() const { return tile_.earlier; }
  __device__ int64_t start() const { return tile_.start; }
  __device__ int size() const { return tile_.size; }
  __device__ LookBack look_back() const { return {pass_.look_back, shared_.ticket, pass_.index}; }

  // A warp has consecutive keys, 32 at a time. This is the first of this thread's.
  __device__ static int first_key() { return warp_index() * kWarpSize * kKeys + lane_index(); }

  __device__ static uint32_t digit_of(const BitField<Key>& digit, Register<Key> key) {
    return kIsInteger ? digit.of_integer(key) : digit(key);
  }

  // A short tile is padded with zeros. They are ranked like any key, and come last among their digit.
  __device__ void load(Register<Key> (&keys)[kKeys]) const {
    const Key* source = buffers_.keys.source(route_) + start();
    const Key* mine = source + first_key();
    const int left = size() - first_key();
    visit_flag(size() == kSize, [&](auto is_whole) {
#pragma unroll
      for (int k = 0; k < kKeys; ++k) keys[k] = is_whole || k * kWarpSize < left ? mine[k * kWarpSize] : 0;
    });
    if (threadIdx.x != 0) return;
    const int ahead = pass_.prefetched_ahead;
    if (start() + ahead + kSize <= pass_.tiles.rows.elements()) prefetch_to_l2(source + ahead, kSize);
    if (kHasValues && buffers_.values.source(route_))
      prefetch_to_l2(buffers_.values.source(route_) + start(), size());
  }

  __device__ void count(const Register<Key> (&keys)[kKeys]) const {
    DigitCounters& counts = shared_.of_warp[warp_index()];
#pragma unroll
    for (int k = 0; k < kKeys; ++k) atomicAdd(&counts[digit_of(pass_.digit, keys[k])], 1);
    __syncthreads();
  }

  // Publishes the counts, and turns each warp's into its first slots. Only the warps that have digits take
  // part in the scan, so it is not a block_scan.
  __device__ DigitRun lay_out_runs() const {
    const int digit = threadIdx.x;
    const bool is_padded = digit == digit_of(pass_.digit, 0);
    DigitRun run{};
    uint32_t slots = 0;
    if (digit < kRadix) {
      slots = digit_column(shared_.of_warp, digit).total();
      run.count = slots - (is_padded ? kSize - size() : 0);
      if (earlier_tiles() > 0) {
        look_back().publish_count(run.count);
      } else {
        shared_.shift[digit] = begin_of_digit();
        look_back().publish_end(shared_.shift[digit] + run.count);
      }
      const Prefix<uint32_t> prefix = warp_scan(slots);
      run.first_slot = prefix.before;
      if (lane_index() == 0) shared_.warp_totals[warp_index()] = prefix.total;
    }
    __syncthreads();
    if (digit < kRadix) {
      run.first_slot += warp_sum(lane_index() < warp_index() ? shared_.warp_totals[lane_index()] : 0);
      const uint32_t end = digit_column(shared_.of_warp, digit).counts_to_slots(run.first_slot);
      if (is_padded) shared_.padding_end = end;
    }
    __syncthreads();
    return run;
  }

  // Returns where this thread's digit starts in the whole output.
  __device__ uint64_t begin_of_digit() const {
    // Only a row's first tile comes here. Finding it again leaves registers to all the others.
    const auto tile = [&] { return pass_.tiles.at(shared_.ticket, kSize); };
    const uint64_t* counts = pass_.schedule.of(tile().row, pass_.index);
    uint64_t in_earlier_warps = 0;
#pragma unroll 1
    for (int digit = threadIdx.x - kWarpSize; digit >= 0; digit -= kWarpSize)
      in_earlier_warps += counts[digit];
    return tile().start + warp_sum(in_earlier_warps) + warp_scan(counts[threadIdx.x]).before;
  }

  // Values go straight from global memory to their slots, and arrive during the look-back.
  __device__ void stage(const Register<Key> (&keys)[kKeys]) const {
    // With pass_.digit, the compiler would keep every digit that `count` computed, and spill.
    const BitField<Key> digit = shared_.digit;
    DigitCounters& next_slots = shared_.of_warp[warp_index()];
    const Value* values = buffers_.values.source(route_);
    const int copied = values ? size() - first_key() : 0;
    const Value* mine = values + start() + first_key();
    const int64_t index = tile_.first_index + first_key();
#pragma unroll
    for (int k = 0; k < kKeys; ++k) {
      const uint32_t slot = claim_slot(next_slots, digit_of(digit, keys[k]));
      shared_.keys[slot] = keys[k];
      if constexpr (kHasValues) {
        if (k * kWarpSize < copied) copy_async(shared_.values + slot, mine + k * kWarpSize);
        if (!values) shared_.values[slot] = index + k * kWarpSize;
      }
    }
    if (kHasValues) commit_copies();
  }

  __device__ void find_shifts(DigitRun run) const {
    if (threadIdx.x < kRadix) {
      int64_t& shift = shared_.shift[threadIdx.x];
      if (earlier_tiles() > 0) {
        shift = look_back().find_begin(earlier_tiles());
        look_back().publish_end(shift + run.count);
      }
      shift -= run.first_slot;
    }
    if (kHasValues) await_copies<0>();
    __syncthreads();
  }

  __device__ void write(uint32_t padding) const {
    if constexpr (kValueBytes<Value> == 4) {
      if (route_.is_last && buffers_.widens_values)
        return write_to(reinterpret_cast<uint64_t*>(buffers_.values.output), padding);
    }
    write_to(buffers_.values.target(route_), padding);
  }

  template <class Written>
  __device__ void write_to(Written* values, uint32_t padding) const {
    Key* keys = buffers_.keys.target(route_);
    if (kWritesSectors && padding == 0) return write_by_sectors(keys, values);
    keys += threadIdx.x, values += threadIdx.x;
    const auto write_slot = [&](int offset) {
      const Key key = shared_.keys[offset + threadIdx.x];
      const int64_t shift = shared_.shift[digit_of(pass_.digit, key)];
      (keys + shift)[offset] = key;
      if constexpr (kHasValues) (values + shift)[offset] = shared_.values[offset + threadIdx.x];
    };
    if (padding == 0) {
#pragma unroll
      for (int offset = 0; offset < kSize; offset += kThreads) write_slot(offset);
    } else {
#pragma unroll 2
      for (int offset = 0; offset < kSize; offset += kThreads) {
        if (shared_.padding_end - 1 - (offset + threadIdx.x) >= padding) write_slot(offset);
      }
    }
  }

  // Runs start anywhere. So the warps' stretches of slots overlap, and each sector of the output is left to
  // the warp in whose stretch it starts.
  template <class Written>
  __device__ void write_by_sectors(Key* keys, Written* values) const {
    constexpr int kOverlap = kSector - 1, kStretch = kWarpSize - kOverlap,
                  kStep = kThreads / kWarpSize * kStretch;
    const int lane = lane_index(), first = warp_index() * kStretch + lane - kOverlap;
#pragma unroll
    for (int offset = 0; offset < kSize + kOverlap; offset += kStep) {
      const int slot = first + offset;
      if ((offset == 0 && slot < 0) || (offset + kStep > kSize && slot >= kSize)) continue;
      const Key key = shared_.keys[slot];
      const int64_t position = shared_.shift[digit_of(pass_.digit, key)] + slot;
      if (lane - uint32_t(position) % kSector >= kStretch) continue;
      keys[position] = key;
      if constexpr (kHasValues) values[position] = shared_.values[slot];
    }
  }

  const Pass<Key, Value>& pass_;
  const SortBuffers<Key, Value>& buffers_;
  Storage& shared_;
  // These are the same for all threads, and so live in uniform registers. The keys take all the others.
  Route route_;
  RowTile tile_;
};

template <class Tile, class Pass>
__global__ __launch_bounds__(Tile::kThreads, 2) void sweep_kernel(const __grid_constant__ Pass pass) {
  Tile::run(pass);
}

}  // namespace gpuops::sort
