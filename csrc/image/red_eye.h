// Red-eye removal. The matches of a template give each pixel a score, and a sort finds the best. Those pixels
// are marked, the marks grow to squares, and the red of what is marked is replaced.
#pragma once

#include <cmath>
#include <utility>

#include "image/match.h"
#include "sort/api.h"

namespace gpuops::image {

// The rule for `fill_rows` that multiplies the matches of the three channels.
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
// does not depend on the number of centres, and hardly on the radius.
inline const uint8_t* mark_squares(Context& context, const Images& images, const MarkCentres& centres,
                                   int64_t radius) {
  uint8_t* marks = context.scratch<uint8_t>(images.count * images.pixels());
  uint8_t* grown = context.scratch<uint8_t>(images.count * images.pixels());
  fill_rows(context, marks, images.count, images.pixels(), centres);
  for (const bool is_down : {false, true}) {
    const int wanted = min(radius, (is_down ? images.height : images.width) - 1);
    for (int reach = 0; reach < wanted;) {
      const int distance = min(2 * reach + 1, wanted - reach);
      fill_rows(context, grown, images.count * images.height, images.width,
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

// Each backend defines this. It calls `repaint_pixel` for each marked pixel.
void repaint_marked(Context&, const Images&, const uint8_t* marks, void* repainted);

// Returns the pixels of each image in the order of rising score. The sort is stable, so from the end, ties go
// to the later pixel.
inline const int64_t* rank_pixels(Context& context, const Images& images, const float* scores) {
  const EvenRows rows{images.count, images.pixels()};
  int64_t* ranking = context.scratch<int64_t>(rows.elements());
  const Context::ScratchScope scope(context);
  sort::sort_rows(context,
                  {scores, context.scratch<float>(rows.elements()), DType::kFloat32, rows, false, 0, 32},
                  {nullptr, ranking, sizeof(int64_t)});
  return ranking;
}

inline void repaint_eyes(Context& context, const Images& images, const Pattern& pattern,
                         const RedEyeOptions& options, void* repainted) {
  constexpr int kRankingBytes = 40;  // A pixel needs this for its matches, its score and the sort.
  const int64_t scratch = match_scratch_per_image(images, pattern.shape) + images.pixels() * kRankingBytes;
  const double* normalized = normalize_template(context, images.channels, pattern);
  const auto repaint_slice = [&](const Images& slice, int64_t, void* output) {
    float* matches = context.scratch<float>(slice.samples());
    match_by_best_method(context, {slice, pattern.shape, normalized, matches});
    float* scores = context.scratch<float>(slice.count * slice.pixels());
    fill_rows(context, scores, slice.count, slice.pixels(),
              EyeScores{slice.holding(matches, DType::kFloat32)});
    const MarkCentres centres{scores, rank_pixels(context, slice, scores), slice.pixels(),
                              min(options.candidates, slice.pixels()), options.min_score};
    repaint_marked(context, slice, mark_squares(context, slice, centres, options.radius), output);
  };
  for_each_slice(context, images, scratch, repainted, width_of(images.dtype), repaint_slice);
}

}  // namespace gpuops::image
