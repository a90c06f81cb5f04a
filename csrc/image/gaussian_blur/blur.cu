// Chooses how to blur on the GPU, and has the ways for what tiles serve badly or not at all.
#include <vector>

#include "core/divisor.h"
#include "device/upload.cuh"
#include "image/fill.cuh"
#include "image/gaussian_blur/methods.cuh"

namespace gpuops::image {
namespace {

constexpr int kThreads = 256;

// Samples that wait in scratch between two passes: enough to fill a GPU, and little beside a large batch.
constexpr int kScratchSamples = 1 << 24;

// Samples of a block that takes whole rasters.
constexpr int kGroupSamples = 2048;

template <class R>
GPUOPS_HD void write_row(const Blur& blur, const TapTable<R>& table, TapScales scales, Axis axis,
                         int64_t image, R* rows) {
  const Gaussian gaussian = blur.along(axis, image);
  R* row = rows + table.row_start(axis, image);
  row[0] = gaussian.size();
  write_taps(gaussian, scales.along[axis], row + 1);
}

template <class R>
__global__ void taps_kernel(const __grid_constant__ Blur blur, TapTable<R> table,
                            const __grid_constant__ TapScales scales, int64_t images, R* rows) {
  const int64_t row = grid_thread_index();
  if (row < 2 * images) write_row(blur, table, scales, Axis(row % 2), row / 2, rows);
}

// Filters the line of `length` samples, `stride` apart, in which `own` is number `position`.
template <class R, class T, class Index>
__device__ __forceinline__ R filter_at(const T* own, Index stride, int position, int length, Taps<R> taps,
                                       BorderRule border) {
  R sum = -R(0);  // It changes nothing, even a -0.
#pragma unroll 4
  for (int i = 0; i < taps.count; ++i)
    sum += taps.values[i] * R(own[(border(position + i - taps.count / 2, length) - position) * stride]);
  return sum;
}

// Rasters that would leave most of a tile empty, such as feature maps. A block takes as many as it holds.
struct RasterGroups {
  int rasters, length;  // Of a group; of a raster.
  Divisor by_length, by_row_length, by_pixel_stride, by_rasters_per_image;

  explicit RasterGroups(const Images& images)
      : rasters(kGroupSamples / images.raster_length()),
        length(images.raster_length()),
        by_length(length, kGroupSamples),
        by_row_length(images.row_length(), kGroupSamples),
        by_pixel_stride(images.pixel_stride(), kGroupSamples),
        by_rasters_per_image(images.rasters() / images.count, images.rasters()) {}
};

template <class T>
__global__ __launch_bounds__(kThreads) void whole_rasters_kernel(Images images, RasterGroups groups,
                                                                 TapTable<Real<T>> table, BorderRule border,
                                                                 T* blurred) {
  using R = Real<T>;
  __shared__ R samples[kGroupSamples], halfway[kGroupSamples];
  const int64_t first = int64_t(blockIdx.x) * groups.rasters, start = first * groups.length;
  const uint32_t count = min(images.rasters() - first, groups.rasters) * groups.length;
  const auto taps_at = [&](Axis axis, uint32_t i) {
    return table.along(
        axis, table.pitch ? groups.by_rasters_per_image.quotient(first + groups.by_length.quotient(i)) : 0);
  };
#pragma unroll
  for (uint32_t i = threadIdx.x, k = 0; k < kGroupSamples / kThreads; i += kThreads, ++k)
    samples[i] = R(images.as<T>()[start + min(i, count - 1)]);
  __syncthreads();
  for (uint32_t i = threadIdx.x; i < count; i += kThreads) {
    const int y = groups.by_row_length.quotient(uint32_t(groups.by_length.remainder(i)));
    halfway[i] = filter_at(samples + i, images.row_length(), y, images.height, taps_at(kDown, i), border);
  }
  __syncthreads();
  for (uint32_t i = threadIdx.x; i < count; i += kThreads) {
    const int x = groups.by_pixel_stride.quotient(uint32_t(groups.by_row_length.remainder(i)));
    blurred[start + i] = to_sample_clamped<T>(
        filter_at(halfway + i, images.pixel_stride(), x, images.width, taps_at(kAcross, i), border));
  }
}

template <class T>
void blur_whole_rasters(Context& context, const Images& images, const Blur& blur, T* blurred) {
  const RasterGroups groups(images);
  launch<whole_rasters_kernel<T>>(context, {ceil_div(images.rasters(), groups.rasters), kThreads}, images,
                                  groups, make_tap_table<Real<T>>(context, images, blur), blur.border,
                                  blurred);
}

// Tiles take a single launch, and each costs about as much as this many taps in whole rasters.
bool are_whole_rasters_quicker(const Images& images, const Blur& blur) {
  constexpr int kTapsPerTile = 12'000, kTapsPerSample = 6, kFewTiles = 1024;
  if (!fits_in_tiles(images, blur)) return true;
  const int64_t tiles = tiles_per_raster(images, blur);
  const int taps = 2 * (blur.max_radius(kAcross) + blur.max_radius(kDown)) + kTapsPerSample;
  return images.rasters() * tiles > kFewTiles && images.raster_length() * taps < tiles * kTapsPerTile;
}

// One direction of the plain blur, from global memory to global memory. `source` starts at `first_raster`.
template <class From, class To, Axis kAxis>
struct FilterRows {
  Images images;
  const From* source;
  int64_t first_raster;
  TapTable<Real<To>> table;
  BorderRule border;

  __device__ auto operator()(int64_t row) const {
    const int y = row % images.height, length = images.row_length(), channels = images.pixel_stride();
    const int64_t raster = first_raster + row / images.height;
    const auto taps =
        table.along(kAxis, table.pitch == 0 || images.is_interleaved ? raster : raster / images.channels);
    return [=, this](int i) {
      const From* own = source + row * length + i;
      return to_sample_clamped<To>(kAxis == kDown
                                       ? filter_at(own, int64_t(length), y, images.height, taps, border)
                                       : filter_at(own, channels, i / channels, images.width, taps, border));
    };
  }
};

// For float64, and for kernels of hundreds of taps.
template <class T>
void blur_in_two_passes(Context& context, const Images& images, const Blur& blur, T* blurred) {
  using R = Real<T>;
  const TapTable<R> table = make_tap_table<R>(context, images, blur);
  const int64_t step = clamp(kScratchSamples / images.raster_length(), 1, images.rasters());
  R* halfway = context.scratch<R>(step * images.raster_length());
  for (int64_t first = 0; first < images.rasters(); first += step) {
    const int64_t rows = min(step, images.rasters() - first) * images.height,
                  start = first * images.raster_length();
    fill_rows(context, halfway, rows, images.row_length(),
              FilterRows<T, R, kDown>{images, images.as<T>() + start, first, table, blur.border});
    fill_rows(context, blurred + start, rows, images.row_length(),
              FilterRows<R, T, kAcross>{images, halfway, first, table, blur.border});
  }
}

// Copies images from their layout to the other.
template <class T>
struct ChangeLayout {
  Images images;
  Divisor by_channels;

  __device__ auto operator()(int64_t raster) const {
    const T* samples =
        images.as<T>() + (images.is_interleaved ? images.plane_start(raster) : images.image_start(raster));
    return [=, this](int64_t i) {
      if (images.is_interleaved) return samples[i * images.channels];
      const int64_t pixel = by_channels.quotient(i);
      return samples[(i - pixel * images.channels) * images.pixels() + pixel];
    };
  }
};

Images as_planar(Images images) { return images.is_interleaved = false, images; }

// Interleaving multiplies a tile's halo by the channels. Past this many samples, two copies cost less.
bool are_planes_quicker(const Images& images, const Blur& blur) {
  constexpr int kWideHalo = 64, kFewTaps = 2;
  if (fits_in_tiles(images, blur)) return blur.max_radius(kAcross) * images.channels > kWideHalo;
  return blur.max_radius(kAcross) + blur.max_radius(kDown) > kFewTaps;
}

template <class T>
void blur_as_planes(Context& context, const Images& images, const Blur& blur, T* blurred) {
  const int64_t length = images.raster_length(), step = clamp(4 * kScratchSamples / length, 1, images.count);
  T *before = context.scratch<T>(step * length), *after = context.scratch<T>(step * length);
  const Divisor by_channels(images.channels, length);
  for (int64_t first = 0; first < images.count; first += step) {
    Images slice = images;
    slice.data = images.as<T>() + first * length;
    slice.count = min(step, images.count - first);
    fill_rows(context, before, slice.planes(), slice.pixels(), ChangeLayout<T>{slice, by_channels});
    Images planes = as_planar(slice);
    planes.data = before;
    blur_in_tiles(context, planes, blur.from(first), after);
    planes.data = after;
    fill_rows(context, blurred + first * length, slice.count, length, ChangeLayout<T>{planes, by_channels});
  }
}

}  // namespace

template <class R>
TapTable<R> make_tap_table(Context& context, const Images& images, Blur blur, TapScales scales) {
  const int down_start = 2 * blur.max_radius(kAcross) + 2,
            length = down_start + 2 * blur.max_radius(kDown) + 2;
  if (!blur.own_sigmas) {
    std::vector<R> rows(length);
    for (const Axis axis : {kAcross, kDown})
      write_row(blur, TapTable<R>{nullptr, down_start, 0}, scales, axis, 0, rows.data());
    return {reinterpret_cast<const R*>(upload(context, rows.data(), length * sizeof(R))), down_start, 0};
  }
  if (blur.are_on_host)
    blur.own_sigmas =
        reinterpret_cast<const double*>(upload(context, blur.own_sigmas, 2 * images.count * sizeof(double)));
  R* rows = context.scratch<R>(images.count * length);
  const TapTable<R> table{rows, down_start, length};
  launch<taps_kernel<R>>(context, {ceil_div(2 * images.count, kWarpSize), kWarpSize}, blur, table, scales,
                         images.count, rows);
  return table;
}

template TapTable<float> make_tap_table(Context&, const Images&, Blur, TapScales);

void gaussian_blur(Context& context, const Images& images, const Blur& blur, void* blurred) {
  if (images.raster_length() <= kGroupSamples &&
      prefers("gaussian_blur.whole_rasters", are_whole_rasters_quicker(images, blur))) {
    return visit_sample(images.dtype, [&]<class T>(T) {
      blur_whole_rasters(context, images, blur, static_cast<T*>(blurred));
    });
  }
  if (images.is_interleaved && fits_in_tiles(as_planar(images), blur) &&
      prefers("gaussian_blur.as_planes", are_planes_quicker(images, blur))) {
    return visit_width(width_of(images.dtype),
                       [&]<class T>(T) { blur_as_planes(context, images, blur, static_cast<T*>(blurred)); });
  }
  if (fits_in_tiles(images, blur) && prefers("gaussian_blur.tiled", true))
    return blur_in_tiles(context, images, blur, blurred);
  settle_for("gaussian_blur.two_passes");
  visit_sample(images.dtype,
               [&]<class T>(T) { blur_in_two_passes(context, images, blur, static_cast<T*>(blurred)); });
}

}  // namespace gpuops::image
