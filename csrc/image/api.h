// The image operators on pointers.
//
// Every entry takes contiguous images with at least one sample, and writes a result that does not overlap
// them. Unless a comment says otherwise, the result has their layout and dtype. Arrays need only the
// alignment of their elements. No entry waits for the device, and each works on large batches in slices, to
// bound its scratch.
#pragma once

#include <cmath>

#include "core/border.h"
#include "core/dtype.h"
#include "core/entry.h"
#include "core/range.h"

namespace gpuops::image {

// This bounds the channels, the rows, and the samples of a row, so that sums of a few of those fit an int.
constexpr int kMaxSide = 1 << 29;

// The layout is planar, [count][channels][height][width], or interleaved, [count][height][width][channels].
// The dtype is uint8, uint16, int16 or a float.
//
// A plane is one channel of one image. A raster is what lies together in memory: a plane, or an interleaved
// image. Work that treats all channels alike sees only rasters, and so serves both layouts.
struct Images {
  const void* data;
  DType dtype;
  int64_t count;
  int channels, height, width;
  bool is_interleaved;

  GPUOPS_HD int64_t pixels() const { return int64_t(height) * width; }
  GPUOPS_HD int64_t planes() const { return count * channels; }
  GPUOPS_HD int64_t samples() const { return planes() * pixels(); }

  GPUOPS_HD int pixel_stride() const { return is_interleaved ? channels : 1; }
  GPUOPS_HD int64_t channel_stride() const { return is_interleaved ? 1 : pixels(); }

  GPUOPS_HD int64_t rasters() const { return is_interleaved ? count : planes(); }
  GPUOPS_HD int row_length() const { return width * pixel_stride(); }
  GPUOPS_HD int64_t raster_length() const { return pixels() * pixel_stride(); }

  GPUOPS_HD int64_t image_start(int64_t image) const { return image * channels * pixels(); }
  GPUOPS_HD int64_t plane_start(int64_t plane) const {
    return is_interleaved ? image_start(plane / channels) + plane % channels : plane * pixels();
  }

  // Returns other samples in the same shape and layout.
  Images holding(const void* other_data, DType other_dtype) const {
    return {other_data, other_dtype, count, channels, height, width, is_interleaved};
  }

  template <class T>
  GPUOPS_HD const T* as() const {
    return static_cast<const T*>(data);
  }
};

// The images have three or four channels, and the result has one.
inline Entry<void(Context&, const Images&, void* gray)> rgb_to_grayscale{"image", "rgb_to_grayscale"};

constexpr int kMaxKernelSize = 32767;

enum Axis { kAcross, kDown };

struct BlurOptions {
  int sizes[2];  // They are odd, and at most kMaxKernelSize. An Axis indexes them, and the sigmas.
  double sigmas[2];
  const double* own_sigmas;  // If it is not null, it has a pair for each image, and replaces `sigmas`.
  bool are_on_host;          // It says where `own_sigmas` are.
  BorderRule border;
};

inline Entry<void(Context&, const Images&, const BlurOptions&, void* blurred)> gaussian_blur{"image",
                                                                                             "gaussian_blur"};

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

// Returns the dtype's range, as far as float64 can hold it, or [0, 1] for floats.
inline Range usual_range(DType dtype) {
  if (is_float(dtype)) return {0, 1};
  const double past_white = std::ldexp(1., 8 * width_of(dtype) - is_signed_integer(dtype));
  return {is_signed_integer(dtype) ? -past_white : 0, std::floor(std::nextafter(past_white, 0))};
}

// Which samples stand for black and white.
struct Tones {
  // It is the images' own, or another integer type whose values the images hold as float64.
  DType dtype;
  // Black is less than white. Those of an integer type are whole, and in its range. An infinite one is left
  // open.
  double black = -kUnbounded, white = kUnbounded;
};

// Bytes in the shape of the images, with any strides. Without data, the mask selects every sample.
struct Mask {
  const uint8_t* data = nullptr;
  int64_t image_stride, channel_stride, row_stride, column_stride;
};

// Equalizes each plane by the histogram of the samples that the mask selects.
inline Entry<void(Context&, const Images&, const Tones&, const Mask&, void* equalized)> equalize{"image",
                                                                                                 "equalize"};

constexpr int kMaxGrid = 1024, kMaxTileBins = 4096;

struct ClaheOptions {
  double clip_limit;  // 0 means no limit.
  int rows, columns;  // The grid has up to kMaxGrid of each, and tiles of at most 2^30 pixels (clahe_grid.h).
  int bins;           // It is from 2 to kMaxTileBins.
};

inline Entry<void(Context&, const Images&, const Tones&, const ClaheOptions&, void* equalized)> clahe{
    "image", "clahe"};

constexpr int kMaxToneBins = 1 << 20;

// The images have one or three channels, of floats of at most 32 bits.
inline Entry<void(Context&, const Images&, int bins, float* mapped)> tone_map{"image", "tone_map"};

constexpr int kMaxTemplateSide = 1024;

struct TemplateShape {
  int height, width;

  GPUOPS_HD int area() const { return height * width; }
};

// A template. Its values are planar, with the images' channels.
struct Pattern {
  TemplateShape shape;
  const double* values;
};

// Writes the normalised cross-correlation of each channel with the template, centred on each pixel.
inline Entry<void(Context&, const Images&, const Pattern&, float* matches)> match_template{"image",
                                                                                           "match_template"};

struct RedEyeOptions {
  int64_t candidates;  // At most this many of the best matches are repainted. It is positive.
  int64_t radius;
  double min_score;
};

// The images have three channels. `repainted` must start as a copy of them.
inline Entry<void(Context&, const Images&, const Pattern&, const RedEyeOptions&, void* repainted)>
    remove_red_eye{"image", "remove_red_eye"};

}  // namespace gpuops::image
