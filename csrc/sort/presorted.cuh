// Rows that are in order already are only copied. In any others, the first tiles nearly always show a fall.
#pragma once

#include "device/launch.cuh"
#include "sort/key_arrays.cuh"
#include "sort/verdict.cuh"

namespace gpuops::sort {

class PresortedTiles {
 public:
  static constexpr int kThreads = 256, kKeys = 16, kSize = kThreads * kKeys;

  explicit PresortedTiles(const EvenRows& rows) : rows_(rows), per_row_(ceil_div(rows.length, kSize)) {}

  LaunchShape shape() const { return {min(rows_.count * per_row_, current_device().resident_blocks(kThreads, 0)), kThreads}; }

  // Calls `visit(start, index, left)` for this thread's first key in each of the block's tiles. Its others follow
  // kThreads apart, and the row has `left` keys from there on.
  template <class Visit>
  __device__ void for_each(const Verdict& verdict, Visit visit) const {
    for (int64_t tile = blockIdx.x; tile < rows_.count * per_row_ && verdict.is_for(kCopy); tile += gridDim.x) {
      const int64_t row = tile / per_row_, index = (tile - row * per_row_) * kSize + threadIdx.x;
      if (index < rows_.length) visit(rows_.start(row) + index, index, int(min(rows_.length - index, kSize + 1)));
    }
  }

 private:
  EvenRows rows_;
  int64_t per_row_;
};

template <class Key>
__global__ void check_order_kernel(KeyArrays<Key> arrays, PresortedTiles tiles, Verdict* verdict) {
  tiles.for_each(*verdict, [&](int64_t start, int64_t, int left) {
    const auto place_at = [&](int i) { return arrays.field((arrays.input + start)[min(i, left - 1)]); };
    bool falls = false;
#pragma unroll
    for (int i = 0; i < tiles.kSize; i += tiles.kThreads) falls |= place_at(i) > place_at(i + 1);
    if (falls) verdict->give_up(kCopy);
  });
}

template <class Key>
__global__ void copy_rows_kernel(KeyArrays<Key> arrays, PresortedTiles tiles, const Verdict* verdict) {
  tiles.for_each(*verdict, [&](int64_t start, int64_t index, int left) {
    Key keys[PresortedTiles::kKeys];
#pragma unroll
    for (int k = 0; k < tiles.kKeys; ++k) keys[k] = (arrays.input + start)[min(k * tiles.kThreads, left - 1)];
#pragma unroll
    for (int k = 0; k < tiles.kKeys; ++k) {
      if (const int i = k * tiles.kThreads; i < left) arrays.write(keys[k], start + i, start + i, index + i);
    }
  });
}

template <class Key>
void copy_if_presorted(Context& context, const Keys& keys, const Payload& payload, Verdict* verdict) {
  const KeyArrays<Key> arrays(keys, payload);
  const PresortedTiles tiles(keys.rows);
  launch<check_order_kernel<Key>>(context, tiles.shape(), arrays, tiles, verdict);
  launch<copy_rows_kernel<Key>>(context, tiles.shape(), arrays, tiles, verdict);
}

}  // namespace gpuops::sort
