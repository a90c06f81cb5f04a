// Gathers and sums single elements within lines, as relative attention does. A warp takes one line.
//
// A sum keeps its line in shared memory, as float32. No other warp touches that line, so the lanes only have
// to agree among themselves on who adds first, and the result has the same bits on every run.
#include "device/launch.cuh"
#include "device/warp/lanes.cuh"
#include "reduce/cuda/load_rows.cuh"
#include "reduce/reducers.h"

namespace gpuops::reduce {
namespace {

constexpr int kMostWarps = 8, kInFlight = 8, kBatch = kInFlight * kWarpSize;

// With `shares_ids`, the warps of a block take lines that have the same ids, which they then find in L1.
// Otherwise they take neighbouring lines. Warps past the last line repeat it, and must not write.
class WarpLine {
 public:
  __device__ WarpLine(const Lines& lines, bool shares_ids) : lines_(lines) {
    const uint32_t warp = grid_thread_index() / kWarpSize, own = min(warp, lines.count - 1u);
    const uint32_t sharers = shares_ids ? lines.count / lines.id_lines : 1;
    exists = warp < lines.count;
    number = own % sharers * lines.id_lines + own / sharers;
    ids_ = lines.ids.indices.from(int64_t(uint32_t(number) % lines.id_lines) * lines.entries);
  }

  // Returns this lane's slots in the batch from `first` on. Slots past `end` repeat the last one.
  __device__ static Vec<uint32_t, kInFlight> slots_from(uint32_t first, uint32_t end) {
    Vec<uint32_t, kInFlight> slots;
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) slots[i] = min(first + i * kWarpSize + lane_index(), end - 1);
    return slots;
  }

  __device__ static bool is_real(uint32_t first, int i, uint32_t end) {
    return first + i * kWarpSize + lane_index() < end;
  }

  // Returns the column of the table that each of these entries names, or kNoRow.
  __device__ Vec<int, kInFlight> columns_of(const Vec<uint32_t, kInFlight>& slots) const {
    const auto ids = load_indices(ids_, slots);
    Vec<int, kInFlight> columns;
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) columns[i] = lines_.ids.checked(ids[i], lines_.length);
    return columns;
  }

  bool exists;
  int64_t number;

 private:
  const Lines& lines_;
  ConstIndices ids_;
};

template <class Word>
__global__ __launch_bounds__(kMostWarps* kWarpSize) void take_kernel(const __grid_constant__ Lines lines,
                                                                     const Word* table, Word* entries) {
  const WarpLine line(lines, /*shares_ids=*/true);
  if (!line.exists) return;
  table += line.number * lines.length, entries += line.number * lines.entries;
  for (uint32_t first = 0; first < lines.entries; first += kBatch) {
    const auto slots = line.slots_from(first, lines.entries);
    const auto columns = line.columns_of(slots);
    Word words[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) words[i] = columns[i] == kNoRow ? 0 : table[columns[i]];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      if (line.is_real(first, i, lines.entries)) entries[slots[i]] = words[i];
    }
  }
}

// One warp's sums. All its lanes call each function together.
class LineSums {
 public:
  static constexpr int kBytesPerColumn = sizeof(float) + sizeof(int);

  __device__ explicit LineSums(int length)
      : sums_(dynamic_shared<float>() + 2 * length * warp_index()),
        owners_(reinterpret_cast<int*>(sums_ + length)) {
    for (int column = lane_index(); column < length; column += kWarpSize)
      sums_[column] = 0, owners_[column] = kNoOwner;
    __syncwarp();
  }

  __device__ float operator[](int column) const { return sums_[column]; }

  // Neighbouring lanes with the same column form a run, whose last lane adds for all of them.
  __device__ __forceinline__ void add(int column, float value) const {
    const int lane = lane_index(), earlier = shuffle_up(column, 1);
    const uint32_t rises = __ballot_sync(kAllLanes, column > earlier),
                   falls = __ballot_sync(kAllLanes, column < earlier);
    const uint32_t starts = rises | falls | 1;
    const int lanes_before_in_run = __clz(starts << (kWarpSize - 1 - lane));
    for (int distance = 1; __any_sync(kAllLanes, lanes_before_in_run >= distance); distance *= 2) {
      const float other = shuffle_up(value, distance);
      if (lanes_before_in_run >= distance) value += other;
    }
    const bool ends_run = lane == kWarpSize - 1 || (starts >> lane & 2);
    // If the columns only rise or only fall, no two runs share one.
    if (rises && falls) return add_in_turns(ends_run && column != kNoRow, column, value);
    if (ends_run && column != kNoRow) sums_[column] += value;
    __syncwarp();
  }

 private:
  static constexpr int kNoOwner = kWarpSize;

  // In each turn, the lowest of the lanes that wait for a column adds to it.
  __device__ __forceinline__ void add_in_turns(bool is_waiting, int column, float value) const {
    while (__any_sync(kAllLanes, is_waiting)) {
      if (is_waiting) atomicMin(owners_ + column, lane_index());
      __syncwarp();
      const bool has_turn = is_waiting && owners_[column] == lane_index();
      __syncwarp();
      if (has_turn) sums_[column] += value, owners_[column] = kNoOwner, is_waiting = false;
      __syncwarp();
    }
  }

  float* sums_;
  int* owners_;
};

// Loads a batch of each warp's entries, where the lines are interleaved. All threads of the block call this.
// They read across the lines, which is coalesced, and hand the entries over in shared memory.
template <class T>
__device__ __forceinline__ void load_across_lines(const Lines& lines, int interleaved, const T* entries,
                                                  uint32_t first, float (&loaded)[kInFlight]) {
  __shared__ float staged[kMostWarps][kBatch + kWarpSize / kMostWarps];  // The padding avoids bank conflicts.
  const int warp = threadIdx.x % warp_count(), lane = threadIdx.x / warp_count();
  const uint32_t line = min(blockIdx.x * warp_count() + warp, lines.count - 1u), column = line % interleaved;
  entries += int64_t(line - column) * lines.entries + column;
#pragma unroll
  for (int i = 0; i < kInFlight; ++i)
    loaded[i] = float(entries[int64_t(min(first + i * kWarpSize + lane, lines.entries - 1u)) * interleaved]);
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kInFlight; ++i) staged[warp][i * kWarpSize + lane] = loaded[i];
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kInFlight; ++i) loaded[i] = staged[warp_index()][i * kWarpSize + lane_index()];
}

template <class T, bool kIsInterleaved>
__global__ __launch_bounds__(kMostWarps* kWarpSize) void add_kernel(const __grid_constant__ Lines lines,
                                                                    const T* entries, int interleaved,
                                                                    T* table) {
  const WarpLine line(lines, /*shares_ids=*/!kIsInterleaved);
  table += line.number * lines.length;
  const LineSums sums(lines.length);
  float loaded[kInFlight];
  for (uint32_t first = 0; first < lines.entries; first += kBatch) {
    const auto slots = line.slots_from(first, lines.entries);
    if constexpr (kIsInterleaved) {
      load_across_lines(lines, interleaved, entries, first, loaded);
    } else {
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) loaded[i] = float(entries[line.number * lines.entries + slots[i]]);
    }
    const auto columns = line.columns_of(slots);
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      if (first + i * kWarpSize < lines.entries)
        sums.add(line.is_real(first, i, lines.entries) ? columns[i] : int(kNoRow), loaded[i]);
    }
  }
  // Adding a sum of 0 would change nothing, and no element may be touched unless an id names it.
  for (uint32_t first = 0; line.exists && first < lines.length; first += kBatch) {
    const auto columns = line.slots_from(first, lines.length);
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) loaded[i] = float(table[columns[i]]);
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const float sum = sums[columns[i]];
      if (line.is_real(first, i, lines.length) && sum != 0) table[columns[i]] = T(loaded[i] + sum);
    }
  }
}

void take(Context& context, const Lines& lines, const void* table, void* entries) {
  visit_width(width_of(lines.dtype), [&]<class Word>(Word) {
    launch<take_kernel<Word>>(context, {ceil_div(lines.count, kMostWarps), kMostWarps * kWarpSize}, lines,
                              static_cast<const Word*>(table), static_cast<Word*>(entries));
  });
}

void add(Context& context, const Lines& lines, const void* entries, int interleaved, void* table) {
  const int warps = min(kLongestSummedLine / lines.length, kMostWarps);
  const LaunchShape shape{ceil_div(lines.count, warps), warps * kWarpSize,
                          warps * lines.length * LineSums::kBytesPerColumn};
  visit_float_dtype(lines.dtype, [&]<class T>(T) {
    if constexpr (sizeof(T) <= sizeof(float)) {
      visit_flag(interleaved > 1, [&](auto is_interleaved) {
        launch<add_kernel<T, is_interleaved>>(context, shape, lines, static_cast<const T*>(entries),
                                              interleaved, static_cast<T*>(table));
      });
    }
  });
}

}  // namespace

GPUOPS_EXPORT(take_elements, take);
GPUOPS_EXPORT(add_elements, add);

}  // namespace gpuops::reduce
