// How the tiled methods read samples of any layout.
//
// A block takes a tile: the same slice of a group of rows. Each thread stays with one row, and threads are
// placed so that neighbours read neighbouring memory: along a row, or across rows where those are
// interleaved. Element types are resolved at run time, once for each batch of loads.
#pragma once

#include <bit>

#include "device/launch.cuh"
#include "device/warp/lanes.cuh"
#include "histogram/api.h"
#include "histogram/cuda/tuning.h"

namespace gpuops::histogram {

constexpr int kBatch = tuning::kTileBatch;
constexpr int kUsualThreads = 256, kMostThreads = 1024;

struct TilePlan {
  int threads;
  int group, lanes;  // A tile has `group` rows, and `lanes` threads on each.
  bool is_across;    // Whether neighbouring threads take neighbouring rows.
  bool is_on_chip;   // Whether each row has a whole table in shared memory. If not, the tile has one cache.
  int64_t groups, slices, slice_length;
  int copies;  // Of each counter, if the tables are on chip.
  int pitch,
      bin_pitch = 1;  // The distances between the counters of neighbouring rows, and of neighbouring bins.

  // The pitch is odd, so that the same bin of neighbouring rows is in another bank.
  static int pitch_for(int bins) { return bins | 1; }

  static bool fits_on_chip(int bins, int counter_bytes) {
    return int64_t(pitch_for(bins)) * counter_bytes <= current_device().shared_per_block - kVectorBytes;
  }

  TilePlan(const Samples& samples, int bins, int counter_bytes, bool is_on_chip)
      : is_across(samples.are_rows_interleaved()), is_on_chip(is_on_chip) {
    const Device& device = current_device();
    const int64_t length = samples.per_row();
    pitch = is_on_chip ? pitch_for(bins) : bins;
    const int64_t table_bytes = int64_t(pitch) * counter_bytes;
    const int usable_bytes = device.shared_per_block - kVectorBytes,
              small_bytes = device.shared_for_each_of(4) - kVectorBytes;

    threads = kUsualThreads;
    int64_t wanted = threads / clamp<int64_t>(std::bit_floor(uint64_t(length / kBatch)), 1, threads);
    if (is_across) wanted = max(wanted, min(samples.row_sizes[0], kWarpSize));
    group = min(wanted, samples.rows);
    if (is_on_chip && group * table_bytes > small_bytes) {
      // Interleaved rows need a wide group to use whole sectors, and may take a multiprocessor for it.
      const bool is_large = table_bytes > small_bytes || (is_across && length >= bins);
      const int fitting = (is_large ? usable_bytes : small_bytes) / table_bytes;
      if (fitting < group) group = std::bit_floor(unsigned(fitting));
      if (is_large) threads = kMostThreads;
    }
    if (is_on_chip && is_across && group * bins >= tuning::kLargeTileCounters && length >= 4 * bins)
      threads = kMostThreads;
    if (!is_on_chip) {
      group = min(group, kMaxBins / bins);  // The cache numbers a tile's bins in an int.
      // One large cache misses less than several small ones.
      if (length >= device.multiprocessors * kMostThreads * kBatch) threads = kMostThreads;
    }
    lanes = threads / group;
    groups = ceil_div(samples.rows, group);

    // Several waves of blocks balance best, but one must do where more would spend their time on flushing.
    const int64_t resident = device.multiprocessors * blocks_per_multiprocessor();
    const int64_t counters = is_on_chip ? bins : shared_bytes() / 8 / group + 1;
    const int64_t affordable = length / (tuning::kSamplesToHideFlush * counters);
    const bool is_one_wave = groups <= resident && groups > resident * 0.9;  // Whole rows need no atomics.
    const int64_t slices_wanted =
        is_one_wave ? 1 : clamp(affordable, max(resident / groups, 1), ceil_div(4 * resident, groups));
    const int64_t least_slice = max<int64_t>(2 * kBatch * lanes, is_on_chip ? 4 * bins : 0);
    slice_length = min(max(ceil_div(length, slices_wanted), least_slice), 1 << 30);
    slices = ceil_div(length, slice_length);

    const int64_t fitting = (threads == kMostThreads ? usable_bytes : small_bytes) / (group * table_bytes);
    const int64_t repaid = min(length, slice_length) / (4 * int64_t(bins));
    const int most = is_across && group >= kWarpSize ? 1 : kWarpSize;  // Each lane has a table already.
    copies = std::bit_floor(uint64_t(clamp(min(fitting, repaid), 1, most)));
  }

  int64_t blocks() const { return groups * slices; }
  int blocks_per_multiprocessor() const { return kMostThreads / threads; }
  int shared_bytes() const { return current_device().shared_for_each_of(blocks_per_multiprocessor()); }
  int64_t samples_per_tile(const Samples& samples) const {
    return group * min(slice_length, samples.per_row());
  }
};

// A thread's part of its tile.
struct ThreadShare {
  int member, lane;  // Its row within the group, and its index among that row's threads.
  int64_t first_row, row, begin, end;
  bool is_active;

  __device__ ThreadShare(const Samples& samples, const TilePlan& plan) {
    member = plan.is_across ? threadIdx.x % plan.group : threadIdx.x / plan.lanes;
    lane = plan.is_across ? threadIdx.x / plan.group : threadIdx.x % plan.lanes;
    // Tiles that share cache lines are neighbours in the grid, and so run at the same time.
    first_row = int64_t(blockIdx.x % uint32_t(plan.groups)) * plan.group;
    row = first_row + member;
    begin = blockIdx.x / uint32_t(plan.groups) * plan.slice_length;
    end = min(begin + plan.slice_length, samples.per_row());
    is_active = member < plan.group && lane < plan.lanes && row < samples.rows;
  }
};

// A thread walks its row by a fixed step, and jumps whenever that crosses the end of a run.
struct Walk {
  int64_t run, index, run_length;
  int step_runs, step, remaining;
  int size = 0;        // Of the current batch.
  uint32_t jumps = 0;  // Bit k: a jump follows element k of the batch.

  __device__ Walk(const Samples& samples, const ThreadShare& share, int lanes)
      : run_length(samples.run_length) {
    const int64_t first = share.begin + share.lane;
    run = first < run_length ? 0 : first / run_length;
    index = first - run * run_length;
    step_runs = lanes < run_length ? 0 : lanes / int(run_length);
    step = lanes - step_runs * run_length;
    remaining = ceil_div(int(max(share.end - first, 0)), lanes);
  }

  __device__ bool next_batch() {
    size = min(remaining, kBatch);
    remaining -= size;
    jumps = 0;
    if (step_runs == 0 && index + kBatch * step < run_length) {
      index += kBatch * step;
    } else {
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        index += step;
        if (index >= run_length) index -= run_length, jumps |= 1 << k;
      }
    }
    return size > 0;
  }
};

// One operand's position on a Walk.
class Cursor {
 public:
  __device__ Cursor(const Operand& operand, const RowIndex& row, const Walk& walk)
      : operand_(operand),
        offset_(operand.offset_of(row) + walk.run * operand.run_stride + walk.index * operand.stride) {}

  template <class T, class Value>
  __device__ void read_as(const Walk& walk, Vec<Value, kBatch>& values) {
    const int64_t step = walk.step_runs * operand_.run_stride + walk.step * operand_.stride;
    const int64_t jump = operand_.run_stride - walk.run_length * operand_.stride;
    const T* at = static_cast<const T*>(operand_.data) + offset_;
    T loaded[kBatch] = {};
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      if (k < walk.size) loaded[k] = *at;
      at += step;
      if (walk.jumps >> k & 1) at += jump;
    }
    offset_ = at - static_cast<const T*>(operand_.data);
#pragma unroll
    for (int k = 0; k < kBatch; ++k) values[k] = Value(loaded[k]);
  }

  // Only the types that can meet a Value are compiled.
  template <class Value>
  __device__ void read(const Walk& walk, Vec<Value, kBatch>& values) {
    visit_dtype(operand_.dtype, [&]<class T>(T) {
      constexpr bool kCanMeet = std::is_same_v<Value, double> || std::is_same_v<Value, EdgeOf<T>> ||
                                (std::is_integral_v<Value> && !kIsFloat<T>);
      if constexpr (kCanMeet) read_as<T>(walk, values);
    });
  }

  // Bit k says whether element k of the batch exists and is unmasked.
  __device__ uint32_t read_kept(const Walk& walk) {
    uint32_t kept = (1u << walk.size) - 1;
    if (!operand_.data) return kept;
    Vec<uint32_t, kBatch> bytes;
    read_as<uint8_t>(walk, bytes);
#pragma unroll
    for (int k = 0; k < kBatch; ++k) kept &= ~(uint32_t(bytes[k] == 0) << k);
    return kept;
  }

 private:
  const Operand& operand_;
  int64_t offset_;
};

}  // namespace gpuops::histogram
