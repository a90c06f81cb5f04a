// The first step of the distance transform: the distance to the nearest zero along the first axis.
//
// Those distances are never stored. Each column is cut into bands of 32 pixels. A band has a word with a bit
// for each of its zeros, and the positions of the nearest zeros before and after it. From these, a few
// instructions give the distance of any of its pixels.
#pragma once

#include <bit>

#include "core/divisor.h"
#include "device/launch.cuh"
#include "device/warp/scan.cuh"
#include "regions/cuda/tuning.h"
#include "regions/images.h"
#include "regions/metric.h"

namespace gpuops::regions {

// The three arrays have the shape [images, bands, columns].
struct ZeroBands {
  static constexpr int kBand = 32;

  int64_t images;
  Divisor length, bands, columns;
  uint32_t* zeros;
  int32_t *zero_before, *zero_after;  // INT32_MIN and INT32_MAX if there is none.

  ZeroBands(Context& context, const FirstAxis& axis)
      : images(axis.images),
        length(axis.length, axis.images * axis.length),
        bands(ceil_div(axis.length, kBand), axis.images * axis.length),
        columns(axis.columns, axis.images * axis.length * axis.columns),
        zeros(context.scratch<uint32_t>(size())),
        zero_before(context.scratch<int32_t>(size())),
        zero_after(context.scratch<int32_t>(size())) {}

  GPUOPS_HD int64_t size() const { return images * bands.value() * columns.value(); }

  // Where the bands of a slice start. The slices of all images count as one sequence.
  __device__ int64_t start_of(int64_t slice) const {
    return (length.quotient(slice) * bands.value() + length.remainder(slice) / kBand) * columns.value();
  }

  // The distance from `position`, which lies in the band at `index`. It is at least kMaxSide with no zero.
  __device__ uint32_t distance(int64_t index, uint32_t position) const {
    const uint32_t word = zeros[index], before = zero_before[index], after = zero_after[index];
    const uint32_t behind = word << (kBand - 1 - position % kBand), ahead = word >> position % kBand;
    return min(behind ? uint32_t(__clz(behind)) : position - before,
               ahead ? __ffs(ahead) - 1 : after - position);
  }
};

template <class Bits>
__global__ void __launch_bounds__(kThreads) mark_zeros(Pixels<Bits> pixels, ZeroBands bands) {
  const int64_t index = grid_thread_index();
  if (index >= bands.size()) return;
  const int64_t length = bands.length.value(), columns = bands.columns.value();
  const int64_t band = bands.columns.quotient(index), first = bands.bands.remainder(band) * bands.kBand;
  const Bits* pixel = pixels.data + (bands.bands.quotient(band) * length + first - band) * columns + index;
  const int count = min(length - first, bands.kBand);
  Bits values[bands.kBand];
#pragma unroll
  for (int i = 0; i < bands.kBand; ++i, pixel += columns) values[i] = i < count ? *pixel : 1;
  uint32_t zeros = 0;
#pragma unroll
  for (int i = 0; i < bands.kBand; ++i) zeros |= uint32_t(pixels.is_zero(values[i])) << i;
  bands.zeros[index] = zeros;
}

// A group of `lanes` lanes scans the bands of one column, from both ends at once.
static __global__ void __launch_bounds__(kThreads) find_zeros_around(ZeroBands bands, int lanes) {
  await_earlier_kernels();
  const int64_t column = grid_thread_index() >> (__ffs(lanes) - 1), columns = bands.columns.value();
  const int count = bands.bands.value();
  const bool exists = column < bands.images * columns;
  const int64_t start = exists ? column + bands.columns.quotient(column) * (count - 1) * columns : 0;
  int32_t before = INT32_MIN, after = INT32_MAX;
  for (int first = 0; first < count; first += lanes) {
    const int down = first + (lane_index() & (lanes - 1)), up = count - 1 - down;
    const bool is_inside = exists && down < count;
    const uint32_t early = is_inside ? bands.zeros[start + down * columns] : 0;
    const uint32_t late = is_inside ? bands.zeros[start + up * columns] : 0;
    const auto last =
        warp_scan<Maximum>(early ? (down + 1) * bands.kBand - 1 - __clz(early) : INT32_MIN, lanes);
    const auto next = warp_scan<Minimum>(late ? up * bands.kBand + __ffs(late) - 1 : INT32_MAX, lanes);
    if (is_inside) {
      bands.zero_before[start + down * columns] = max(before, last.before);
      bands.zero_after[start + up * columns] = min(after, next.before);
    }
    before = max(before, last.total), after = min(after, next.total);
  }
}

inline ZeroBands find_zeros(Context& context, const Images& images, const FirstAxis& axis) {
  const ZeroBands bands(context, axis);
  visit_pixels(images, [&]<class Bits>(Pixels<Bits> pixels) {
    launch<mark_zeros<Bits>>(context, {ceil_div(bands.size(), kThreads), kThreads}, pixels, bands);
  });
  // Fewer lanes for each column mean more columns for each warp, whose accesses then coalesce.
  const int64_t columns = axis.images * axis.columns;
  const int64_t wanted = ceil_div<int64_t>(current_device().multiprocessors * kScanningThreads, columns);
  const int lanes = std::bit_ceil(min(min(bands.bands.value(), wanted), kWarpSize));
  launch<find_zeros_around>(context, dependent({ceil_div(columns * lanes, kThreads), kThreads}), bands,
                            lanes);
  return bands;
}

}  // namespace gpuops::regions
