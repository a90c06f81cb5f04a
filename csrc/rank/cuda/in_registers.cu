// The 3 x 3 median, whose network is so small that staging would cost as much. A thread loads a vector from
// each of six rows, and the element on either side. A pair of keys comes from the vector's two halves.
#include "core/divisor.h"

#include "device/launch.cuh"
#include "rank/cuda/packing.cuh"

namespace gpuops::rank {
namespace {

constexpr int kThreads = 128;
constexpr int kSide = 3, kRows = 4;

struct Strips {
  int64_t count;
  Divisor across, down;
};

template <class Key>
__global__ __launch_bounds__(kThreads) void median_of_nine_kernel(const __grid_constant__ Filter filter,
                                                                  Strips strips,
                                                                  ReversibleOrder<Key> key_order) {
  using Quad = Vec<Key, kQuad>;
  using Vector = Vec<Quad, kVectorBytes / sizeof(Quad)>;
  constexpr int kLength = FullVec<Key>::kSize, kPatches = Vector::kSize / kKeysPerWord<Key>;
  const int64_t strip = grid_thread_index(), height = filter.extent.height, width = filter.extent.width;
  if (strip >= strips.count) return;
  const int64_t band = strips.across.quotient(strip), plane = strips.down.quotient(band);
  const int64_t x = (strip - band * strips.across.value()) * kLength,
                top = (band - plane * strips.down.value()) * kRows;
  const int64_t corner = (plane * height + top) * width + x;

  // These are the offsets of the columns and rows that surround the strip, with the border rule applied.
  const int step_back = filter.border.padding == Padding::kReflect, rows = min(height - top, kRows);
  const int left = x > 0 ? -1 : step_back, right = x + kLength < width ? kLength : kLength - 1 - step_back;
  const int above = top > 0 ? -1 : step_back, below = top + rows < height ? rows : rows - 1 - step_back;
  Vec<uint32_t, 4> vectors[kRows + 2];
  Key lefts[kRows + 2], rights[kRows + 2];
#pragma unroll
  for (int y = 0; y < kRows + 2; ++y) {
    const Key* row = static_cast<const Key*>(filter.input) + corner +
                     (y == 0      ? above
                      : y <= rows ? y - 1
                                  : below) *
                         width;
    vectors[y] = *reinterpret_cast<const Vec<uint32_t, 4>*>(row), lefts[y] = row[left],
    rights[y] = row[right];
  }

  const Packing<Key> packing{key_order};
  const auto word_at = [&](int y, int column) {
    const int patch = (column + kQuad) / kQuad - 1;
    typename Packing<Key>::Quads quads;
#pragma unroll
    for (int i = 0; i < quads.kSize; ++i) {
      const int quad = patch + i * kPatches;
      quads[i] = quad < 0                ? Quad{0, 0, 0, lefts[y]}
                 : quad == Vector::kSize ? Quad{rights[y]}
                                         : bit_cast<Vector>(vectors[y])[quad];
    }
    return packing.pack(quads)[column - patch * kQuad];
  };

#pragma unroll
  for (int first_row = 0; first_row < kRows; first_row += kPatchHeight) {
    Vector medians[kPatchHeight];
#pragma unroll
    for (int patch = 0; patch < kPatches; ++patch) {
      MedianNetwork<Word<Key>, kSide, kQuad, kPatchHeight> network;
#pragma unroll
      for (int i = 0; i < (kPatchHeight + 2) * (kQuad + 2); ++i) {
        const int y = i / (kQuad + 2), column = i % (kQuad + 2);
        network.keys[y][column] = word_at(first_row + y, patch * kQuad + column - 1);
      }
      network.run();
#pragma unroll
      for (int i = 0; i < kPatchHeight * kKeysPerWord<Key>; ++i)
        medians[i % kPatchHeight][patch + i / kPatchHeight * kPatches] =
            packing.unpack(network.medians[i % kPatchHeight])[i / kPatchHeight];
    }
#pragma unroll
    for (int y = 0; y < kPatchHeight; ++y) {
      if (first_row + y < rows)
        store_whole(static_cast<Key*>(filter.output) + corner + (first_row + y) * width, medians[y]);
    }
  }
}

}  // namespace

bool fits_in_registers(const Filter& filter) {
  return filter.window.extent.width == kSide && !filter.border.is_constant() && filter.extent.height >= 2 &&
         filter.extent.width * width_of(filter.dtype) % kVectorBytes == 0 &&
         is_aligned(filter.input, kVectorBytes);
}

void median_of_nine_in_registers(Context& context, const Filter& filter) {
  const auto [depth, height, width] = filter.extent;
  const int64_t across = width * width_of(filter.dtype) / kVectorBytes, down = ceil_div(height, kRows),
                count = filter.volumes * depth * down * across;
  visit_width(width_of(filter.dtype), [&]<class Key>(Key) {
    if constexpr (sizeof(Key) <= 4)
      launch<median_of_nine_kernel<Key>>(context, {ceil_div(count, kThreads), kThreads}, filter,
                                         Strips{count, Divisor(across, count), Divisor(down, count)},
                                         ReversibleOrder<Key>(filter.dtype));
  });
}

}  // namespace gpuops::rank
