// The steps of red-eye removal around the matching and the sort: a score for each pixel, and the repainting.
#pragma once

#include "image/sample.h"

namespace gpuops::image {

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

// Each image's scores in rising order, and the pixels that have them.
struct RankedEyes {
  const float* scores;
  const int64_t* pixels;
  int64_t candidates;
  double min_score;
  int radius;
};

// Repaints every `step`th pixel around candidate `index` of the batch, from the `first` on. Where squares
// overlap, all write the same value.
template <class T>
GPUOPS_HD void repaint_eye(const Images& images, const RankedEyes& eyes, int64_t index, int first, int step,
                           T* repainted) {
  const int64_t image = index / eyes.candidates;
  const int64_t rank = (image + 1) * images.pixels() - 1 - index % eyes.candidates;
  if (!(eyes.scores[rank] >= eyes.min_score)) return;
  const int y = eyes.pixels[rank] / images.width, x = eyes.pixels[rank] % images.width;
  const int top = max(y - eyes.radius, 0), rows = min(y + eyes.radius + 1, images.height) - top;
  const int left = max(x - eyes.radius, 0), columns = min(x + eyes.radius + 1, images.width) - left;
  const T* samples = images.as<T>();
  for (int64_t i = first; i < int64_t(rows) * columns; i += step) {
    const int64_t pixel = (top + i / columns) * images.width + left + i % columns;
    const int64_t red = images.image_start(image) + pixel * images.pixel_stride();
    const Real<T> green = samples[red + images.channel_stride()],
                  blue = samples[red + 2 * images.channel_stride()];
    const Real<T> mean = (green + blue) / 2;
    if (mean < Real<T>(samples[red])) repainted[red] = T(mean);
  }
}

// From the matches of three channels, one score for each pixel.
void score_eyes(Context&, const Images& matches, float* scores);

// `repainted` starts as a copy of the images.
void repaint_eyes(Context&, const Images&, const RankedEyes&, void* repainted);

}  // namespace gpuops::image
