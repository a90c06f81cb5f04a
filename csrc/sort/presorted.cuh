// Rows that a sample finds in order are copied, and checked on the way. At the first fall, another method
// takes over and writes the output afresh.
#pragma once

#include "device/launch.cuh"
#include "sort/key_arrays.cuh"
#include "sort/verdict.cuh"

namespace gpuops::sort {

constexpr int kCopyThreads = 256, kCopiedPerThread = 8, kCopyTile = kCopyThreads * kCopiedPerThread;

// From the end, where new keys are most often added to sorted ones.
template <class Key>
__global__ __launch_bounds__(kCopyThreads) void presorted_kernel(KeyArrays<Key> arrays, EvenRows rows,
                                                                 int64_t tiles_per_row, Verdict* verdict) {
  await_turn_in_chain();
  for (int64_t tile = rows.count * tiles_per_row - 1 - blockIdx.x; tile >= 0; tile -= gridDim.x) {
    const uint32_t ways = load_relaxed(&verdict->ways);
    if ((ways & -ways) != kCopy) return;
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
    if (falls) return verdict->give_up(kCopy);
#pragma unroll
    for (int k = 0; k < kCopiedPerThread; ++k) {
      if (const int i = k * kCopyThreads; i <= last) arrays.write(keys[k], start + i, start + i, index + i);
    }
  }
}

template <class Key>
void copy_if_presorted(Context& context, const Keys& keys, const Payload& payload, Verdict* verdict) {
  const int64_t tiles_per_row = ceil_div(keys.rows.length, kCopyTile);
  const int64_t blocks =
      min(keys.rows.count * tiles_per_row, current_device().resident_blocks(kCopyThreads, 0) / 2);
  launch<presorted_kernel<Key>>(context, dependent({blocks, kCopyThreads}), KeyArrays<Key>(keys, payload),
                                keys.rows, tiles_per_row, verdict);
}

}  // namespace gpuops::sort
