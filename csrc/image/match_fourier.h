// Matching of large templates, in time that hardly depends on their size. All is in float64.
//
// Covariances come from the Fourier transforms of overlapping tiles of the padded plane. The template is
// real, so two tiles travel as the real and the imaginary part of one transform: that is a job.
//
// Variances come from running sums, first down and then across. Every window contains one multiple of its
// size, the anchor, and the sums run outwards from there, around the anchor's value. So no sum has a term
// from outside its window, nothing cancels, and a flat window's variance is exactly 0.
//
// The transforms take NaN for 0, or it would spoil its whole tile. The running sums keep it, and so exactly
// the windows that hold it get a variance, and a match, of NaN.
#pragma once

#include <bit>

#include "image/fft.h"
#include "image/match.h"

namespace gpuops::image {

constexpr int kMaxTileSide = 2 * kMaxTemplateSide;

struct FourierAxis {
  int window, length_bits;  // The length is that of a tile.
  int outputs, tiles;       // A tile holds `outputs` windows.

  // This takes the length that makes the least work, but not one so long that it only strains the caches.
  FourierAxis(int side, int window, int least_length) : window(window) {
    constexpr int kOtherSteps = 8;  // A point costs this many steps beside those of the transform.
    const int shortest = max<int>(std::bit_ceil(uint32_t(window)), least_length);
    int64_t least_work = INT64_MAX;
    for (int length = shortest; length <= min(4 * shortest, kMaxTileSide); length *= 2) {
      const int bits = std::countr_zero(uint32_t(length)), count = ceil_div(side, length - window + 1);
      if (const int64_t work = int64_t(count) * length * (bits + kOtherSteps); work < least_work)
        least_work = work, length_bits = bits, outputs = length - window + 1, tiles = count;
    }
  }

  GPUOPS_HD int length() const { return 1 << length_bits; }
  GPUOPS_HD int anchors() const { return ceil_div(outputs, window); }
  GPUOPS_HD int padded() const { return tiles * outputs + window - 1; }
};

// The padded planes hold Sample, which is float or double.
template <class Sample>
struct FourierTile {
  const Sample* corner;  // It points into the padded plane.
  float* matches;        // It points to the match of the first window.
  int rows, columns;     // These count the windows in the image. A tile that only completes a job has none.
};

// Jobs go by channel, so that neighbours share the template's spectrum.
struct FourierPlan {
  static constexpr int kLeastHeight = 4, kLeastWidth = 32;  // They fill a CPU's vector, and a warp.

  Images images;
  FourierAxis down, across;
  const double* normalized;
  float* matches;
  const void* padded = nullptr;
  Twiddles twiddles{};

  explicit FourierPlan(const MatchJob& job)
      : images(job.images),
        down(images.height, job.window.height, kLeastHeight),
        across(images.width, job.window.width, kLeastWidth),
        normalized(job.normalized),
        matches(job.matches) {}

  GPUOPS_HD int points() const { return down.length() * across.length(); }
  GPUOPS_HD int64_t tiles_per_plane() const { return int64_t(down.tiles) * across.tiles; }
  GPUOPS_HD int64_t jobs_per_plane() const { return ceil_div(tiles_per_plane(), 2); }
  GPUOPS_HD int64_t jobs_per_channel() const { return images.count * jobs_per_plane(); }
  GPUOPS_HD int64_t jobs() const { return images.channels * jobs_per_channel(); }
  GPUOPS_HD int64_t channel_of(int64_t job) const { return job / jobs_per_channel(); }
  GPUOPS_HD const double* template_of(int64_t channel) const {
    return normalized + channel * down.window * across.window;
  }

  template <class Sample>
  GPUOPS_HD FourierTile<Sample> tile(int64_t job, int half) const {
    const int64_t plane = job / jobs_per_plane() % images.count * images.channels + channel_of(job);
    const int64_t wanted = job % jobs_per_plane() * 2 + half, index = min(wanted, tiles_per_plane() - 1);
    const int64_t top = index / across.tiles * down.outputs, left = index % across.tiles * across.outputs;
    return {static_cast<const Sample*>(padded) + (plane * down.padded() + top) * across.padded() + left,
            matches + images.plane_start(plane) + top * images.row_length() + left * images.pixel_stride(),
            index == wanted ? min(down.outputs, images.height - top) : 0,
            min(across.outputs, images.width - left)};
  }

  // Returns a point of a channel's template, as a tile. It carries the division that the inverse transform
  // leaves out.
  GPUOPS_HD double template_at(int64_t channel, int y, int x) const {
    return y < down.window && x < across.window
               ? template_of(channel)[y * across.window + x] * (1. / points())
               : 0;
  }

  // Sums the covariance of one window, whose variance is so small that the transform's rounding may show.
  template <class Sample>
  GPUOPS_HD double direct_covariance(const double* pattern, const FourierTile<Sample>& tile, int top,
                                     int left) const {
    const Sample* row = tile.corner + int64_t(top) * across.padded() + left;
    const double reference = *row;
    double sum = 0;
    for (int y = 0; y < down.window; ++y, row += across.padded(), pattern += across.window) {
      for (int x = 0; x < across.window; ++x) sum += (row[x] - reference) * pattern[x];
    }
    return sum;
  }
};

// A transform's errors grow with the greatest magnitude in it, the peak. Below this variance they might show.
// No window of integers has so little, unless it is flat.
GPUOPS_HD double least_trusted_variance(double peak) { return 0x1p-64 * peak * peak; }

template <class V>
struct alignas(2 * sizeof(V)) Moments {
  V mean, scatter;  // The scatter is the sum of squared deviations.
};

// Finds the moments of the windows that contain anchor `anchor` of a line. `load(i)` gives those of part i,
// which has `weight` samples. Window i starts at part i, and goes to `windows[i * stride]`.
template <class V, class Load>
GPUOPS_HD void slide_moments(const FourierAxis& axis, int anchor, double weight, Load load,
                             Moments<V>* __restrict windows, int stride) {
  const int size = axis.window, first = anchor * size, count = min(size, axis.outputs - first);
  const V reference = load(first + size - 1).mean;
  V sum{}, squares{};
  const auto add = [&](int i) {
    const Moments<V> part = load(first + i);
    const V deviation = part.mean - reference;
    sum += deviation;
    squares += deviation * deviation * weight + part.scatter;
  };
  // Each window first stores its sums up to the anchor.
  for (int i = size - 1; i >= count; --i) add(i);
  for (int i = count - 1; i >= 0; --i) add(i), windows[(first + i) * stride] = {sum, squares};
  sum = squares = V{};
  const double inverse_size = 1. / size;
  for (int i = 0; i < count; ++i) {
    if (i > 0) add(size - 1 + i);
    Moments<V>& window = windows[(first + i) * stride];
    const V total = window.mean + sum, shift = total * inverse_size;
    window = {reference + shift, window.scatter + squares - total * shift * weight};
  }
}

// Returns a plan whose padded planes and twiddles are filled.
template <class Sample>
FourierPlan prepared_plan(Context& context, const MatchJob& job) {
  FourierPlan plan(job);
  plan.padded = pad_planes<Sample>(context, job.images, job.window, plan.down.padded(), plan.across.padded());
  const int order_bits = max(plan.down.length_bits, plan.across.length_bits);
  auto* roots = context.scratch<Complex<double>>(1 << order_bits);
  fill_rows(context, roots, 1, 1 << order_bits, RootsOfUnity{1 << order_bits});
  plan.twiddles = {roots, order_bits};
  return plan;
}

}  // namespace gpuops::image
