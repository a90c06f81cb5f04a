// The steps of red-eye removal around the matching and the sort: a score for each pixel, a mark on
// each centre, which grows to its square, and the repainting of what is marked.
#pragma once

#include <cmath>
#include <utility>

#include "image/sample.h"

namespace gpuops::image {

// A match that is negative or NaN counts as 0: `max` returns its first argument unless the second is greater.
struct EyeScores {
  Images matches;

  GPUOPS_HD auto operator()(int64_t image) const {
    const float* first = matches.as<float>() + matches.image_start(image);
    return [first, stride = matches.pixel_stride(), next = matches.channel_stride()](int64_t pixel) {
      const float* match = first + pixel * stride;
      return max(0.f, match[0]) * max(0.f, match[next]) * max(0.f, match[2 * next]);
    };
  }
};

// A pixel is a centre if it scores enough, and the stable sort put it no earlier than the last candidate.
struct MarkCentres {
  const float* scores;
  const int64_t* ranking;  // Each image's pixels, by rising score.
  int64_t pixels, candidates;
  double min_score;

  GPUOPS_HD auto operator()(int64_t image) const {
    const float* own = scores + image * pixels;
    const int64_t last = ranking[(image + 1) * pixels - candidates];
    return [own, last, least = own[last], min_score = min_score](int64_t pixel) -> uint8_t {
      return (own[pixel] > least || (own[pixel] == least && pixel >= last)) && own[pixel] >= min_score;
    };
  }
};

// Marks the pixels that have a mark on them, or `distance` to either side along one axis.
struct GrowMarks {
  const uint8_t* marks;
  int height, width, distance;
  bool is_down;

  GPUOPS_HD auto operator()(int64_t row) const {
    const int y = row % height, rows = is_down ? distance : 0, columns = is_down ? 0 : distance;
    const uint8_t *own = marks + row * width, *before = own - int64_t(min(rows, y)) * width,
                  *after = own + int64_t(min(rows, height - 1 - y)) * width;
    return [=, last = width - 1](int x) -> uint8_t {
      return before[max(x - columns, 0)] | own[x] | after[min(x + columns, last)];
    };
  }
};

// Returns a mark for each pixel within `radius` of a centre. Each pass triples the marks' length, so the time
// does not depend on the number of centres, and hardly on the radius. `fill` is the backend's `fill_rows`.
template <class Fill>
const uint8_t* mark_squares(Context& context, const Images& images, const MarkCentres& centres,
                            int64_t radius, Fill fill) {
  uint8_t* marks = context.scratch<uint8_t>(images.count * images.pixels());
  uint8_t* grown = context.scratch<uint8_t>(images.count * images.pixels());
  fill(marks, images.count, images.pixels(), centres);
  for (const bool is_down : {false, true}) {
    const int wanted = min(radius, (is_down ? images.height : images.width) - 1);
    for (int reach = 0; reach < wanted;) {
      const int distance = min(2 * reach + 1, wanted - reach);
      fill(grown, images.count * images.height, images.width,
           GrowMarks{marks, images.height, images.width, distance, is_down});
      std::swap(marks, grown);
      reach += distance;
    }
  }
  return marks;
}

// `pixel` counts through the batch.
template <class T>
GPUOPS_HD void repaint_pixel(const Images& images, int64_t pixel, T* repainted) {
  const T* samples = images.as<T>();
  const int64_t red =
      images.image_start(pixel / images.pixels()) + pixel % images.pixels() * images.pixel_stride();
  const Real<T> green = samples[red + images.channel_stride()],
                blue = samples[red + 2 * images.channel_stride()];
  const Real<T> mean = (green + blue) / 2;
  if (mean < Real<T>(samples[red])) repainted[red] = T(std::is_integral_v<T> ? std::floor(mean) : mean);
}

// From the matches of three channels, one score for each pixel.
void score_eyes(Context&, const Images& matches, float* scores);

// `repainted` starts as a copy of the images. There is at least one candidate.
void repaint_eyes(Context&, const Images&, const MarkCentres&, int64_t radius, void* repainted);

}  // namespace gpuops::image
