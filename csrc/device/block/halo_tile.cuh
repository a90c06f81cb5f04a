// Loads a tile with its halo on a GPU. core/halo_tiling.h describes such tiles. There are two loaders:
//
//   load_halo_tile   takes a 2-D or 3-D tile of any extent, one element at a time. The caller may convert
//                    the elements, and decides what lies outside the image. An element costs tens of
//                    instructions, which is little beside a sort or a sliding window.
//   VectorTile       takes a 2-D tile of a fixed width, and copies it unchanged to shared memory, 16 bytes
//                    at a time. It suits a filter that should run at the speed of memory, such as a blur.
#pragma once

#include "core/halo_tiling.h"
#include "device/batched.cuh"
#include "device/partial_vectors.cuh"
#include "device/ptx.cuh"

namespace gpuops {

// Calls `store(element, read(position))` for the elements `first`, `first + stride` and so on of a padded
// tile, up to `end`. A thread has kBatch reads in flight, so any arithmetic on what was read belongs in
// `store`.
template <int kBatch, class Read, class Store>
__device__ __forceinline__ void load_halo_tile(const HaloTiling& tiling, const HaloTile& tile, int first,
                                               int stride, int end, Read read, Store store) {
  for_each_batched<kBatch>(
      first, stride, end, [&](int element) { return read(tiling.position(tile, element)); }, store);
}

namespace detail {

// Few elements lie outside, and the border rule is long, so a batch shares one copy of it.
inline __device__ __noinline__ int64_t index_outside(const HaloTiling& tiling, int64_t volume_start,
                                                     Position at, BorderRule border) {
  return tiling.index_of({.volume_start = volume_start}, tiling.brought_inside(at, border));
}

}  // namespace detail

// Returns a `read` for contiguous volumes that a border rule extends. Declare the kernel's `tiling` as
// __grid_constant__, or every thread copies it to its stack.
template <class T>
__device__ __forceinline__ auto extended_volume(const HaloTiling& tiling, const HaloTile& tile,
                                                const T* volumes, BorderRule border) {
  return [&tiling, &tile, volumes, border](Position at) {
    const bool is_inside = tiling.is_inside(at);
    if (!is_inside && border.is_constant()) return T{};
    return volumes[is_inside ? tiling.index_of(tile, at)
                             : detail::index_outside(tiling, tile.volume_start, at, border)];
  };
}

// A contiguous image whose pixels each have `channels` neighbouring elements.
template <class T>
struct InterleavedImage {
  const T* data;
  int height, width, channels;
};

// A tile in shared memory whose rows have kColumns elements, halo included. All kThreads threads of the block
// call its functions together, and the caller provides the barriers around them.
//
// Each group of kGroupRows rows is shifted by one more vector, so that threads which work on different groups
// read different banks. A kGroupRows of 0 shifts nothing.
template <class T, int kThreads, int kColumns, unsigned kGroupRows = 4>
class VectorTile {
  static constexpr int kVector = FullVec<T>::kSize;
  // The block copies kRowStep whole rows at a time.
  static constexpr int kRowVectors = kColumns / kVector, kRowStep = kThreads / kRowVectors;
  using Words = WordsOf<T, kVector>;
  static_assert(kThreads % kColumns == 0);

 public:
  GPUOPS_HD static constexpr int row_start(int row) {
    if constexpr (kGroupRows > 0) return row * kColumns + int(row / kGroupRows) * kVector;
    return row * kColumns;
  }

  // Loads `rows` rows from row `top` on, and at least the elements [begin, end) of each. Any of those may lie
  // outside the image. Element `origin` of a row goes to column 0 of the tile. It is a multiple of a vector,
  // and does not lie past the last whole vector of the row. A constant border also needs `fill_outside`.
  __device__ __forceinline__ static void load(InterleavedImage<T> image, BorderRule border, int top, int rows,
                                              int origin, int begin, int end, T* tile) {
    static_assert(kRowStep % max(kGroupRows, 1) == 0, "or row_start would not grow evenly");
    const int length = image.width * image.channels, vectors_end = length / kVector * kVector;
    const auto row_at = [&](int row) {
      return image.data + int64_t(border(top + row, image.height)) * length;
    };

    const int column = threadIdx.x % kRowVectors * kVector, element = origin + column;
    if (element >= 0 && element < min(end, vectors_end)) {
      // Aligned rows inside the image are a fixed step apart, which saves nine instructions in ten.
      const int inside_end =
          is_aligned(image.data, kVectorBytes) && length % kVector == 0 ? min(image.height - top, rows) : 0;
#pragma unroll 1
      for (int row = threadIdx.x / kRowVectors; row < rows;) {
        const T* source = row_at(row) + element;
        T* target = tile + row_start(row) + column;
        const int run_end = top + row >= 0 ? inside_end : 0;
        if (!is_aligned(source, kVectorBytes)) {
          *reinterpret_cast<Words*>(target) = load_words<kVector>(source);
          row += kRowStep;
          continue;
        }
#pragma unroll 1
        do {
          copy_async(reinterpret_cast<Words*>(target), reinterpret_cast<const Words*>(source));
          source += int64_t(kRowStep) * length, target += row_start(kRowStep);
        } while ((row += kRowStep) < run_end);
      }
    }
    commit_copies();

    // Near the sides, eight threads take each column that is outside the image or in no whole vector.
    const int before = max(-begin, 0), after = max(end - vectors_end, 0);
    for (int i = threadIdx.x / 8; i < before + after; i += kThreads / 8) {
      const int own = i < before ? begin + i : vectors_end + i - before;
      const uint32_t shifted =
          own + kColumns * image.channels;  // The division must not see a negative number.
      const int source = border(int(shifted / image.channels) - kColumns, image.width) * image.channels +
                         shifted % image.channels;
      // One batch of 7 covers 32 rows with the halo of 23 taps, and one of 5 does for 9 taps.
      for_each_batched<sizeof(T) == 4 ? 7 : 5>(
          threadIdx.x % 8, 8, rows, [&](int row) { return row_at(row)[source]; },
          [&](int row, T value) { tile[row_start(row) + own - origin] = value; });
    }
    await_copies<0>();
  }

  // Overwrites what `load` has put outside the image, given the same arguments. It starts with a barrier, but
  // only in a tile that has such elements.
  __device__ __forceinline__ static void fill_outside(InterleavedImage<T> image, T value, int top, int rows,
                                                      int origin, int begin, int end, T* tile) {
    const int length = image.width * image.channels, column = threadIdx.x % kColumns;
    if (top >= 0 && top + rows <= image.height && begin >= 0 && end <= length) return;
    __syncthreads();
    if (origin + column >= end) return;
    const bool is_beside = uint32_t(origin + column) >= uint32_t(length);
#pragma unroll 1
    for (int row = threadIdx.x / kColumns; row < rows; row += kThreads / kColumns) {
      if (is_beside || uint32_t(top + row) >= uint32_t(image.height)) tile[row_start(row) + column] = value;
    }
  }

  // Writes the first `height` rows and `width` columns of a tile to rows that are `pitch` elements apart.
  __device__ __forceinline__ static void store(const T* tile, int height, int width, T* corner, int pitch) {
    if (pitch % kVector != 0) return store_elements(tile, height, width, corner, pitch);
    const int column = threadIdx.x % kRowVectors * kVector, first = threadIdx.x / kRowVectors;
    if (column >= width) return;
    const T* source = tile + row_start(first) + column;
    T* target = corner + int64_t(first) * pitch + column;
#pragma unroll 1
    for (int row = first; row < height; row += kRowStep) {
      store_words(target, *reinterpret_cast<const Words*>(source), width - column);
      source += row_start(kRowStep), target += int64_t(kRowStep) * pitch;
    }
  }

 private:
  // Most such rows are misaligned. Neighbouring threads write neighbouring elements, which fill whole
  // sectors.
  __device__ __forceinline__ static void store_elements(const T* tile, int height, int width, T* corner,
                                                        int pitch) {
    const int column = threadIdx.x % kColumns;
    if (column >= width) return;
#pragma unroll 4
    for (int row = threadIdx.x / kColumns; row < height; row += kThreads / kColumns)
      corner[int64_t(row) * pitch + column] = tile[row_start(row) + column];
  }
};

}  // namespace gpuops
