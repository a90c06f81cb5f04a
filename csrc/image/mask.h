// The samples that equalize counts: those that its mask selects.
#pragma once

#include "histogram/api.h"
#include "image/slices.h"

namespace gpuops::image {

// The rule for `fill_rows` that copies the planes of a mask, from `first_plane` on.
struct CopyMask {
  Mask mask;
  int64_t first_plane;
  int channels;
  Divisor by_width;

  GPUOPS_HD auto operator()(int64_t row) const {
    const int64_t plane = first_plane + row;
    const uint8_t* bytes =
        mask.data + plane / channels * mask.image_stride + plane % channels * mask.channel_stride;
    const int64_t gap = mask.row_stride - int64_t(by_width.value()) * mask.column_stride;
    return [bytes, gap, stride = mask.column_stride, by_width = by_width](int64_t pixel) {
      return gap == 0 ? bytes[pixel * stride]
                      : bytes[pixel * stride + int64_t(by_width.quotient(pixel)) * gap];
    };
  }
};

// Each method takes a slice of the batch, which starts at plane `first_plane`.
class CountedSamples {
 public:
  // The stride of a dimension of size 1 is free, so it gets the one that lets the dimension merge with its
  // neighbour.
  CountedSamples(const Images& images, const Mask& mask) : mask_(mask), channels_(images.channels) {
    if (images.width == 1) mask_.column_stride = images.height == 1 ? 1 : mask.row_stride;
    if (images.height == 1) mask_.row_stride = images.width * mask_.column_stride;
    if (images.channels == 1) mask_.channel_stride = images.count == 1 ? images.pixels() : mask.image_stride;
    if (images.count == 1) mask_.image_stride = images.channels * mask_.channel_stride;
  }

  // Returns the mask as contiguous planes, which may be a copy in scratch. Without a mask it returns null.
  const uint8_t* planar_mask(Context& context, const Images& slice, int64_t first_plane) const {
    if (!mask_.data) return nullptr;
    if (mask_.column_stride == 1 && mask_.row_stride == slice.width &&
        mask_.channel_stride == slice.pixels() && mask_.image_stride == channels_ * slice.pixels())
      return mask_.data + first_plane * slice.pixels();
    uint8_t* copy = context.scratch<uint8_t>(slice.samples());
    fill_rows(context, copy, slice.planes(), slice.pixels(),
              CopyMask{mask_, first_plane, channels_, Divisor(slice.width, slice.pixels())});
    return copy;
  }

  // Returns a histogram for each plane, in scratch. The slice's samples are the numbers of their bins.
  const int64_t* count(Context& context, const Images& slice, int64_t first_plane, int bins) const {
    int64_t* counts = context.scratch<int64_t>(slice.planes() * bins);
    const Context::ScratchScope scope(context);
    histogram::count(context, samples_of(slice, mask_of(context, slice, first_plane)),
                     histogram::Binning::of_ids(bins), counts);
    return counts;
  }

 private:
  Mask mask_of(Context& context, const Images& slice, int64_t first_plane) const {
    if (!mask_.data) return {};
    // The planes of the batch may have become the images of the slice.
    if (slice.channels != channels_)
      return {planar_mask(context, slice, first_plane), slice.pixels(), slice.pixels(), slice.width, 1};
    Mask mask = mask_;
    mask.data += first_plane / channels_ * mask.image_stride;
    return mask;
  }

  // Describes each plane as a row. Dimensions are merged where they can be, as the quickest histograms need.
  static histogram::Samples samples_of(const Images& slice, const Mask& mask) {
    histogram::Samples samples;
    samples.rows = samples.row_sizes[0] = slice.planes();
    samples.run_length = slice.pixels();
    samples.values = {.data = slice.data,
                      .dtype = slice.dtype,
                      .row_strides = {slice.channel_stride()},
                      .stride = slice.pixel_stride()};
    samples.mask = {.data = mask.data,
                    .dtype = DType::kBool,
                    .row_strides = {mask.channel_stride},
                    .stride = mask.column_stride};
    if (slice.count > 1 &&
        (slice.is_interleaved || mask.image_stride != slice.channels * mask.channel_stride)) {
      samples.row_sizes[0] = slice.channels, samples.row_sizes[1] = slice.count;
      samples.values.row_strides[1] = slice.image_start(1), samples.mask.row_strides[1] = mask.image_stride;
    }
    if (mask.row_stride != slice.width * mask.column_stride) {
      samples.runs = slice.height, samples.run_length = slice.width;
      samples.values.run_stride = slice.row_length(), samples.mask.run_stride = mask.row_stride;
    }
    return samples;
  }

  Mask mask_;
  int channels_;
};

}  // namespace gpuops::image
