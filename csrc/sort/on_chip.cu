// Sorts rows that fit in shared memory, in one launch that reads and writes them once.
//
// What is sorted is each key's place in the order, with its 16-bit position. The keys themselves, and any
// payload, are then fetched by position, so one kernel serves every dtype of a width and every payload.
#include "device/launch.cuh"
#include "device/ranking.cuh"
#include "sort/strategies.cuh"
#include "sort/tuning.h"

namespace gpuops::sort {
namespace {

constexpr int kStaticSharedBytes = 2 * kSharedAlignment;

template <class Key>
struct KeyRows : EvenRows {
  const Key* input;
  Key* output;
  Payload payload;
  BitField<Key> field;

  // Puts the key at `position` of the row that starts at `start` into `slot` there, with its payload.
  __device__ void move(int64_t start, int position, int slot) const {
    output[start + slot] = input[start + position];
    if (payload.width == 4) move_payload<uint32_t>(start, position, slot);
    if (payload.width == 8) move_payload<uint64_t>(start, position, slot);
  }

  template <class Value>
  __device__ void move_payload(int64_t start, int position, int slot) const {
    const Value* values = static_cast<const Value*>(payload.input);
    static_cast<Value*>(payload.output)[start + slot] = values ? values[start + position] : position;
  }
};

constexpr int kTinyThreads = 256;

// A thread for each key, which counts the keys that come before its own.
template <class Key>
__global__ __launch_bounds__(kTinyThreads) void tiny_rows_kernel(KeyRows<Key> rows) {
  __shared__ Register<Key> places[kTinyThreads];
  const int length = rows.length, rows_in_block = kTinyThreads / length, position = threadIdx.x % length;
  const int64_t row = int64_t(blockIdx.x) * rows_in_block + threadIdx.x / length, start = rows.start(row);
  const bool has_key = threadIdx.x < rows_in_block * length && row < rows.count;
  if (has_key) places[threadIdx.x] = rows.field(rows.input[start + position]);
  __syncthreads();
  if (!has_key) return;
  const Register<Key> mine = places[threadIdx.x], *others = places + threadIdx.x - position;
  int slot = 0;
  for (int i = 0; i < length; ++i) slot += i < position ? others[i] <= mine : others[i] < mine;
  rows.move(start, position, slot);
}

// The block's shared memory: counters, then two copies each of the places and of the positions.
template <class Key>
struct BlockLayout {
  int warps, keys_per_lane;

  GPUOPS_HD int size() const { return warps * kWarpSize * keys_per_lane; }
  int bytes() const { return warps * sizeof(DigitCounters) + 2 * size() * (sizeof(Key) + sizeof(uint16_t)); }
};

// A block for each row. The row is padded with the last place, which a stable sort leaves at the end.
template <class Key, bool kHasManyWarps>
__global__ __launch_bounds__(kHasManyWarps ? 1024
                                           : tuning::kMostWarpsScannedByOne *
                                                 kWarpSize) void short_rows_kernel(KeyRows<Key> rows,
                                                                                   BlockLayout<Key> layout) {
  using Word = Register<Key>;
  __shared__ Word varying_bits;
  const int size = layout.size(), length = rows.length;
  DigitCounters* of_warp = dynamic_shared<DigitCounters>();
  Key* places = reinterpret_cast<Key*>(of_warp + layout.warps);
  uint16_t* positions = reinterpret_cast<uint16_t*>(places + 2 * size);
  const int64_t start = rows.start(blockIdx.x);
  const Key* row = rows.input + start;

  if (threadIdx.x == 0) varying_bits = 0;
  __syncthreads();
  const Word first = rows.field(row[0]);
  Word varying = 0;
#pragma unroll 4
  for (int i = threadIdx.x; i < size; i += blockDim.x) {
    const Word place = rows.field(row[min(i, length - 1)]);
    varying |= place ^ first;
    places[i] = i < length ? place : ~Word(0);
    positions[i] = i;
  }
  varying = warp_reduce(varying, [](Word a, Word b) { return a | b; });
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
  for (int slot = threadIdx.x; slot < length; slot += blockDim.x)
    rows.move(start, positions[from + slot], slot);
}

template <class Key>
bool sort_on_chip_as(Context& context, const Keys& keys, const Payload& payload) {
  if (keys.rows.length > UINT16_MAX) return false;
  const Device& device = current_device();
  const int length = keys.rows.length;
  const KeyRows<Key> rows{keys.rows, static_cast<const Key*>(keys.input), static_cast<Key*>(keys.output),
                          payload, keys.field<Key>()};
  if (length <= kTinyThreads && prefers("sort.tiny_rows", length <= tuning::kLongestTinyRow)) {
    launch<tiny_rows_kernel<Key>>(context, {ceil_div(keys.rows.count, kTinyThreads / length), kTinyThreads},
                                  rows);
    return true;
  }
  const int wanted = keys.rows.count > device.multiprocessors ? tuning::kKeysPerLaneOfManyRows
                                                              : tuning::kKeysPerLaneOfFewRows;
  const int warps = min(ceil_div(length, wanted * kWarpSize), 32);
  const BlockLayout<Key> layout{warps, ceil_div(length, warps * kWarpSize)};
  if (layout.bytes() + kStaticSharedBytes > device.shared_per_block || !prefers("sort.short_rows", true))
    return false;
  visit_flag(warps > tuning::kMostWarpsScannedByOne, [&](auto has_many_warps) {
    launch<short_rows_kernel<Key, has_many_warps>>(
        context, {keys.rows.count, warps * kWarpSize, layout.bytes()}, rows, layout);
  });
  return true;
}

}  // namespace

bool sort_on_chip(Context& context, const Keys& keys, const Payload& payload) {
  return visit_width(width_of(keys.dtype),
                     [&]<class Key>(Key) { return sort_on_chip_as<Key>(context, keys, payload); });
}

}  // namespace gpuops::sort
