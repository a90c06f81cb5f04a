// Sorts rows that fit in shared memory, in one launch that reads and writes them once.
//
// What is sorted is each key's place in the order, with its 16-bit position. The keys themselves, and any
// payload, are then fetched by position, so one kernel serves every dtype of a width and every payload.
#include "device/launch.cuh"
#include "device/ranking.cuh"
#include "device/warp/reduce.cuh"
#include "sort/key_arrays.cuh"
#include "sort/strategies.cuh"
#include "sort/tuning.h"

namespace gpuops::sort {
namespace {

constexpr int kTinyThreads = 256;

// A thread for each key, which counts the keys that come before its own.
template <class Key>
__global__ __launch_bounds__(kTinyThreads) void tiny_rows_kernel(KeyArrays<Key> arrays, EvenRows rows) {
  __shared__ Register<Key> places[kTinyThreads];
  const int length = rows.length, rows_in_block = kTinyThreads / length, position = threadIdx.x % length;
  const int64_t row = int64_t(blockIdx.x) * rows_in_block + threadIdx.x / length, start = rows.start(row);
  const bool has_key = threadIdx.x < rows_in_block * length && row < rows.count;
  const Key key = has_key ? arrays.input[start + position] : 0;
  places[threadIdx.x] = arrays.field(key);
  __syncthreads();
  if (!has_key) return;
  const Register<Key> mine = places[threadIdx.x], *others = places + threadIdx.x - position;
  int slot = 0;
  for (int i = 0; i < length; ++i) slot += i < position ? others[i] <= mine : others[i] < mine;
  arrays.write(key, start + position, start + slot, position);
}

// The block's shared memory: counters, then two copies each of the places and of the positions.
template <class Key>
struct BlockLayout {
  int warps, keys_per_lane;

  GPUOPS_HD BlockLayout(int length, int warps)
      : warps(warps), keys_per_lane(ceil_div(length, warps * kWarpSize)) {}

  GPUOPS_HD int size() const { return warps * kWarpSize * keys_per_lane; }
  int bytes() const { return warps * sizeof(DigitCounters) + 2 * size() * (sizeof(Key) + sizeof(uint16_t)); }
};

struct ShortRow {
  int64_t start, stride, first_index;
  int length;
};

// The row is padded with the last place, which a stable sort leaves at the end.
template <class Key, bool kHasManyWarps>
__device__ __forceinline__ void sort_by_block(const KeyArrays<Key>& arrays, const ShortRow& row) {
  using Word = Register<Key>;
  __shared__ Word varying_bits;
  const BlockLayout<Key> layout(row.length, warp_count());
  const int size = layout.size(), length = row.length;
  DigitCounters* of_warp = dynamic_shared<DigitCounters>();
  Key* places = reinterpret_cast<Key*>(of_warp + layout.warps);
  uint16_t* positions = reinterpret_cast<uint16_t*>(places + 2 * size);
  const Key* keys = arrays.input + row.start;

  if (threadIdx.x == 0) varying_bits = 0;
  __syncthreads();
  const Word first = arrays.field(keys[0]);
  Word varying = 0;
#pragma unroll 4
  for (int i = threadIdx.x; i < size; i += blockDim.x) {
    const Word place = arrays.field(keys[min(i, length - 1) * row.stride]);
    varying |= place ^ first;
    places[i] = i < length ? place : ~Word(0);
    positions[i] = i;
  }
  varying = warp_reduce(varying, BitwiseOr{});
  if (lane_index() == 0) atomic_or(&varying_bits, varying);
  __syncthreads();

  DigitCounters& counters = of_warp[warp_index()];
  const int first_key = warp_index() * kWarpSize * layout.keys_per_lane + lane_index();
  int from = 0;
  for (int shift = 0; shift < 8 * sizeof(Key); shift += kDigitBits) {
    if (uint8_t(varying_bits >> shift) == 0) continue;
    const int to = size - from;
    const Key* my_places = places + from + first_key;
    const uint16_t* my_positions = positions + from + first_key;
    clear_by_warp(counters);
#pragma unroll 4
    for (int k = 0; k < layout.keys_per_lane; ++k)
      atomicAdd(&counters[uint8_t(my_places[k * kWarpSize] >> shift)], 1);
    __syncthreads();
    if constexpr (kHasManyWarps)
      counts_to_slots_by_block(of_warp);
    else if (warp_index() == 0)
      counts_to_slots_by_warp(of_warp);
    __syncthreads();
#pragma unroll 4
    for (int k = 0; k < layout.keys_per_lane; ++k) {
      const Word place = my_places[k * kWarpSize];
      const uint16_t position = my_positions[k * kWarpSize];
      const uint32_t slot = to + claim_slot(counters, place >> shift & (kRadix - 1));
      places[slot] = place;
      positions[slot] = position;
    }
    __syncthreads();
    from = to;
  }
#pragma unroll 4
  for (int slot = threadIdx.x; slot < length; slot += blockDim.x) {
    const int position = positions[from + slot];
    arrays.write(keys[position * row.stride], row.start + position * row.stride,
                 row.start + slot * row.stride, row.first_index + position);
  }
}

template <bool kHasManyWarps>
constexpr int kMostThreads = kHasManyWarps ? 1024 : tuning::kMostWarpsScannedByOne * kWarpSize;

template <class Key, bool kHasManyWarps>
__global__ __launch_bounds__(kMostThreads<kHasManyWarps>) void short_rows_kernel(KeyArrays<Key> arrays,
                                                                                 int length,
                                                                                 uint32_t stride) {
  const uint32_t column = blockIdx.x % stride;
  sort_by_block<Key, kHasManyWarps>(arrays,
                                    {int64_t(blockIdx.x - column) * length + column, stride, 0, length});
}

template <class Key, bool kHasManyWarps>
__global__ __launch_bounds__(kMostThreads<kHasManyWarps>, 1) void short_segments_kernel(KeyArrays<Key> arrays,
                                                                                        SegmentList list) {
  for (uint32_t i = blockIdx.x, count = list.size(); i < count; i += gridDim.x) {
    const auto [start, length] = list.entries[i];
    sort_by_block<Key, kHasManyWarps>(arrays, {start, 1, start, int(length)});
    __syncthreads();
  }
}

int warps_for(int length, int keys_per_lane) { return min(ceil_div(length, keys_per_lane * kWarpSize), 32); }

}  // namespace

bool sort_tiny_rows(Context& context, const Keys& keys, const Payload& payload) {
  const int64_t length = keys.rows.length;
  if (length > kTinyThreads || !prefers("sort.tiny_rows", length <= tuning::kLongestTinyRow)) return false;
  visit_width(width_of(keys.dtype), [&]<class Key>(Key) {
    launch<tiny_rows_kernel<Key>>(context, {ceil_div(keys.rows.count, kTinyThreads / length), kTinyThreads},
                                  KeyArrays<Key>(keys, payload), keys.rows);
  });
  return true;
}

int longest_short_row(int key_bytes) {
  return visit_width(key_bytes, [&]<class Key>(Key) {
    constexpr int kThreads = kMostThreads<true>, kWarps = kThreads / kWarpSize;
    const int counters = BlockLayout<Key>(0, kWarps).bytes();
    const int room = current_device().shared_per_block - kStaticSharedBytes - counters;
    return room / (BlockLayout<Key>(kThreads, kWarps).bytes() - counters) * kThreads;
  });
}

bool sort_short_rows(Context& context, const Keys& keys, int64_t stride, const Payload& payload) {
  if (keys.rows.length > longest_short_row(width_of(keys.dtype)) || keys.rows.count > INT32_MAX) return false;
  // A strided key costs a whole sector, which matters less than three more launches only to a small input.
  const bool is_coalesced = stride == 1 || keys.rows.elements() <= tuning::kMostStridedKeys;
  const bool is_lone = keys.rows.length > tuning::kLongestLoneShortRow &&
                       keys.rows.count < current_device().multiprocessors / 4;
  if (!prefers("sort.short_rows", is_coalesced && !is_lone)) return false;
  const int length = keys.rows.length;
  const bool are_many = keys.rows.count > current_device().multiprocessors;
  const int warps =
      warps_for(length, are_many ? tuning::kKeysPerLaneOfManyRows : tuning::kKeysPerLaneOfFewRows);
  visit_width(width_of(keys.dtype), [&]<class Key>(Key) {
    visit_flag(warps > tuning::kMostWarpsScannedByOne, [&](auto has_many_warps) {
      launch<short_rows_kernel<Key, has_many_warps>>(
          context, {keys.rows.count, warps * kWarpSize, BlockLayout<Key>(length, warps).bytes()},
          KeyArrays<Key>(keys, payload), length, uint32_t(stride));
    });
  });
  return true;
}

void sort_short_segments(Context& context, const Keys& keys, const SegmentList& list, int longest,
                         const Payload& payload) {
  // Most are far shorter than the longest.
  const int warps = warps_for(longest, tuning::kKeysPerLaneOfSegments);
  visit_width(width_of(keys.dtype), [&]<class Key>(Key) {
    const int threads = warps * kWarpSize, bytes = BlockLayout<Key>(longest, warps).bytes();
    const int64_t blocks = min(list.most, 4 * current_device().resident_blocks(threads, bytes));
    visit_flag(warps > tuning::kMostWarpsScannedByOne, [&](auto has_many_warps) {
      launch<short_segments_kernel<Key, has_many_warps>>(context, {blocks, threads, bytes},
                                                         KeyArrays<Key>(keys, payload), list);
    });
  });
}

}  // namespace gpuops::sort
