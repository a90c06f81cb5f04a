// Cuts contiguous rows into tiles, and tiles into a chunk for each warp, all on 16-byte boundaries.
#pragma once

#include "core/rows.h"
#include "device/warp/lanes.cuh"

namespace gpuops {

// Elements [origin + begin, origin + end) of the flat input. Only at the ends of a row do `begin` and `end`
// cut anything off, and `origin` may then lie outside it.
struct Span {
  int64_t origin;
  int begin, end;

  GPUOPS_HD bool contains(int index) const { return index >= begin && index < end; }
  GPUOPS_HD bool covers(int first, int count) const { return first >= begin && first + count <= end; }
  GPUOPS_HD bool is_empty() const { return end <= begin; }

  // Bit i says whether element `first + i` is inside. `count` is below 32.
  GPUOPS_HD uint32_t bits_inside(int first, int count) const {
    return ~0u << clamp(begin - first, 0, count) & ~(~0u << clamp(end - first, 0, count));
  }

  GPUOPS_HD Span part(int first, int count) const {
    return {origin + first, max(begin - first, 0), min(end - first, count)};
  }
};

// One warp's part of a tile, in shared memory.
template <class T>
struct alignas(kSharedAlignment) Chunk {
  static constexpr int kVectors = 4;  // For each lane. Vector v of lane i is number 32 v + i.
  static constexpr int kVectorSize = FullVec<T>::kSize, kSize = kVectors * kWarpSize * kVectorSize;

  FullVec<T> vectors[kVectors][kWarpSize];

  __device__ T* elements() { return reinterpret_cast<T*>(vectors); }

  // All lanes of a warp call this to start the copy. What lies outside the span becomes zero.
  __device__ void load(const T* input, Span span) {
    const T* source = input + span.origin;
    if (span.covers(0, kSize) && is_aligned(source, kVectorBytes)) {
      const auto* mine = reinterpret_cast<const FullVec<T>*>(source) + lane_index();
#pragma unroll
      for (int v = 0; v < kVectors; ++v) copy_async(&vectors[v][lane_index()], mine + v * kWarpSize);
    } else if (!span.is_empty()) {
#pragma unroll 8
      for (int i = lane_index(); i < kSize; i += kWarpSize) {
        span.contains(i) ? copy_async(elements() + i, source + i) : void(elements()[i] = T{});
      }
    }
  }
};

// How many elements past a 16-byte boundary an array starts.
template <class T>
int phase_of(const T* data) {
  return reinterpret_cast<uintptr_t>(data) % kVectorBytes / sizeof(T);
}

// Each row starts a new tile, at the 16-byte boundary before its first element.
template <class T>
struct Tiling : EvenRows {
  static constexpr int kVectorSize = Chunk<T>::kVectorSize;

  int phase, tile_size, tiles_per_row, tiles;

  Tiling(int64_t rows, int64_t length, int phase, int chunks)
      : EvenRows{rows, length}, phase(phase), tile_size(chunks * Chunk<T>::kSize) {
    const int most_lead = rows == 1 || length % kVectorSize == 0 ? phase : kVectorSize - 1;
    tiles_per_row = ceil_div(most_lead + length, tile_size);
    tiles = rows * tiles_per_row;
  }

  __device__ int first_tile_of_row(int tile) const { return tile - uint32_t(tile) % tiles_per_row; }

  __device__ Span span_of(int tile) const {
    const uint32_t row = uint32_t(tile) / tiles_per_row;
    const int64_t row_start = start(row), skipped = int64_t(tile - row * tiles_per_row) * tile_size;
    const int lead = (row_start + phase) & (kVectorSize - 1);
    return {row_start - lead + skipped, skipped == 0 ? lead : 0,
            int(min(lead + length - skipped, tile_size))};
  }
};

}  // namespace gpuops
