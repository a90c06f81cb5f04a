// Works on a batch in slices, so that scratch memory is bounded.
#pragma once

#include "core/divisor.h"
#include "image/fill.h"

namespace gpuops::image {

// A slice needs about this much scratch, or else a few times the size of one image.
constexpr int64_t kSliceScratchBytes = 256 << 20;

// Calls `work(slice, first, its_output)` for slices of the batch, each from image `first` on, and frees the
// scratch of each. The output has the images' layout, with elements of `output_width` bytes.
template <class Work>
void for_each_slice(Context& context, const Images& images, int64_t scratch_per_image, void* output,
                    int output_width, Work work) {
  const int64_t step = max(kSliceScratchBytes / max(scratch_per_image, 1), 1);
  for (int64_t first = 0; first < images.count; first += step) {
    const Context::ScratchScope scope(context);
    const int64_t start = images.image_start(first);
    Images slice = images.holding(images.as<char>() + start * width_of(images.dtype), images.dtype);
    slice.count = min(step, images.count - first);
    work(slice, first, static_cast<void*>(static_cast<char*>(output) + start * output_width));
  }
}

// The rule for `fill_rows` that copies images from their layout to the other.
template <class T>
struct ChangeLayout {
  Images images;
  Divisor by_channels;

  GPUOPS_HD auto operator()(int64_t raster) const {
    const T* samples =
        images.as<T>() + (images.is_interleaved ? images.plane_start(raster) : images.image_start(raster));
    return [=, this](int64_t i) {
      if (images.is_interleaved) return samples[i * images.channels];
      const int64_t pixel = by_channels.quotient(i);
      return samples[(i - pixel * images.channels) * images.pixels() + pixel];
    };
  }
};

inline Images as_planar(Images images) { return images.is_interleaved = false, images; }

// Calls `work(planar, planar_output)` on a planar copy of interleaved images, and interleaves what it writes.
template <class Work>
void through_planes(Context& context, const Images& images, void* output, Work work) {
  const Context::ScratchScope scope(context);
  visit_width(width_of(images.dtype), [&]<class T>(T) {
    T *before = context.scratch<T>(images.samples()), *after = context.scratch<T>(images.samples());
    const Divisor by_channels(images.channels, images.raster_length());
    const Images planar = as_planar(images);
    fill_rows(context, before, images.planes(), images.pixels(), ChangeLayout<T>{images, by_channels});
    work(planar.holding(before, images.dtype), static_cast<void*>(after));
    fill_rows(context, static_cast<T*>(output), images.count, images.raster_length(),
              ChangeLayout<T>{planar.holding(after, images.dtype), by_channels});
  });
}

// Calls `work(slice, first_plane, its_output)`, for work that takes each plane by itself and keeps the dtype.
// A plane needs `scratch_per_plane`, and tables whose size its own does not bound. If the tables of one image
// are too large, each plane counts as an image.
template <class Work>
void for_each_slice_of_planes(Context& context, const Images& images, int64_t scratch_per_plane,
                              int64_t table_bytes, void* output, Work work) {
  const auto in_slices = [&](const Images& batch, void* batch_output) {
    for_each_slice(context, batch, batch.channels * (scratch_per_plane + table_bytes), batch_output,
                   width_of(batch.dtype), [&](const Images& slice, int64_t first, void* its_output) {
                     work(slice, first * slice.channels, its_output);
                   });
  };
  const auto plane_by_plane = [&](Images planar, void* planar_output) {
    planar.count = planar.planes(), planar.channels = 1;
    in_slices(planar, planar_output);
  };
  if (images.channels <= max(kSliceScratchBytes / max(table_bytes, 1), 1)) return in_slices(images, output);
  images.is_interleaved ? through_planes(context, images, output, plane_by_plane)
                        : plane_by_plane(images, output);
}

}  // namespace gpuops::image
