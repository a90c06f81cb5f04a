// Copies rows that a sample has found in order, and checks every key on the way. At the first key that falls,
// the copy gives up, and the next method writes the output afresh.
#pragma once

#include "device/launch.cuh"
#include "sort/cuda/device_choice.cuh"
#include "sort/cuda/key_arrays.cuh"

namespace gpuops::sort {

constexpr int kCopyThreads = 256, kCopiedPerThread = 8, kCopyTile = kCopyThreads * kCopiedPerThread;

// The copy starts from the end, since that is where new keys are most often added to sorted ones.
template <class Key>
__global__ __launch_bounds__(kCopyThreads) void presorted_kernel(KeyArrays<Key> arrays, EvenRows rows,
                                                                 int64_t tiles_per_row,
                                                                 DeviceChoice* choice) {
  await_turn_in_chain();
  for (int64_t tile = rows.count * tiles_per_row - 1 - blockIdx.x; tile >= 0; tile -= gridDim.x) {
    const uint32_t methods = load_relaxed(&choice->methods);
    if ((methods & -methods) != kCopy) return;
    const int64_t row = tile / tiles_per_row, index = (tile - row * tiles_per_row) * kCopyTile + threadIdx.x;
    const int64_t start = rows.start(row) + index;
    const int last = min(rows.length - 1 - index, kCopyTile);
    Key keys[kCopiedPerThread];
    bool falls = false;
#pragma unroll
    for (int k = 0; k < kCopiedPerThread; ++k) {
      keys[k] = (arrays.input + start)[min(k * kCopyThreads, last)];
      falls |= arrays.field(keys[k]) > arrays.field((arrays.input + start)[min(k * kCopyThreads + 1, last)]);
    }
    if (falls) return choice->give_up(kCopy);
#pragma unroll
    for (int k = 0; k < kCopiedPerThread; ++k) {
      if (const int i = k * kCopyThreads; i <= last) arrays.write(keys[k], start + i, start + i, index + i);
    }
  }
}

template <class Key>
void copy_if_presorted(Context& context, const Keys& keys, const Payload& payload, DeviceChoice* choice) {
  const int64_t tiles_per_row = ceil_div(keys.rows.length, kCopyTile);
  const int64_t blocks =
      min(keys.rows.count * tiles_per_row, current_device().resident_blocks(kCopyThreads, 0) / 2);
  launch<presorted_kernel<Key>>(context, dependent({blocks, kCopyThreads}), KeyArrays<Key>(keys, payload),
                                keys.rows, tiles_per_row, choice);
}

}  // namespace gpuops::sort
