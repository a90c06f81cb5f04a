// The methods to blur what tiles (blur_tiled.cu) serve badly or not at all.
//
//   whole rasters   gives a block as many small rasters as it holds, and filters them in shared memory.
//   as planes       copies interleaved images to planes, whose tiles have a narrower halo, and back.
//   two passes      filters down into scratch, and then across. It takes float64, and kernels of any size.
#include <vector>

#include "core/halo_tiling.h"
#include "device/upload.cuh"
#include "image/cuda/blur.cuh"
#include "image/cuda/fill.cuh"
#include "image/slices.h"

namespace gpuops::image {
namespace {

constexpr int kThreads = 256;

// This many samples wait in scratch between two passes. They fill a GPU, and are little beside a large batch.
constexpr int kScratchSamples = 1 << 24;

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
template <class R>
__device__ __forceinline__ R filter_at(const R* own, int stride, int position, int length, Taps<R> taps,
                                       BorderRule border) {
  const int first = position - taps.count / 2;
  R sum = -R(0);  // It changes nothing, even a -0.
  const auto add = [&](int begin, int end, auto inside) {
#pragma unroll(16 / sizeof(R))
    for (int i = begin; i < end; ++i) sum += taps.values[i] * own[(inside(first + i) - position) * stride];
  };
  // Each kind of border has a loop of its own, since a branch would cost as much as a tap.
  if (border.is_constant()) {
    add(max(-first, 0), min(length - first, taps.count), [](int at) { return at; });
  } else if (border.padding == Padding::kReplicate) {
    add(0, taps.count, [&](int at) { return clamp(at, 0, length - 1); });
  } else if (const int repeats = border.padding == Padding::kSymmetric; taps.count / 2 < length) {
    // No tap is mirrored twice.
    add(0, taps.count, [&](int at) { return min(max(at, -at - repeats), 2 * (length - 1) + repeats - at); });
  } else {
    add(0, taps.count, [&](int at) { return mirrored(at, length, repeats); });
  }
  return sum;
}

// Rasters that would leave most of a tile empty, such as feature maps. A block takes as many as it holds.
struct RasterGroups {
  int rasters, length;  // A group has this many rasters, each of this length.
  Unravel samples;      // It gives a sample's raster, its row, and its position in the row.
  Unravel pixels;       // Its y is the pixel at a position in a row.
  Divisor by_rasters_per_image;

  explicit RasterGroups(const Images& images)
      : rasters(kGroupSamples / images.raster_length()),
        length(images.raster_length()),
        samples({rasters, images.height, images.row_length()}),
        pixels({1, images.width, images.pixel_stride()}),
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
  const auto taps_of = [&](Axis axis, int raster) {
    return table.along(axis, table.pitch ? groups.by_rasters_per_image.quotient(first + raster) : 0);
  };
#pragma unroll
  for (uint32_t i = threadIdx.x, k = 0; k < kGroupSamples / kThreads; i += kThreads, ++k)
    samples[i] = R(images.as<T>()[start + min(i, count - 1)]);
  __syncthreads();
  for (uint32_t i = threadIdx.x; i < count; i += kThreads) {
    const auto at = groups.samples(i);
    halfway[i] =
        filter_at(samples + i, images.row_length(), at.y, images.height, taps_of(kDown, at.z), border);
  }
  __syncthreads();
  for (uint32_t i = threadIdx.x; i < count; i += kThreads) {
    const auto at = groups.samples(i);
    blurred[start + i] =
        to_sample_clamped<T>(filter_at(halfway + i, images.pixel_stride(), groups.pixels(at.x).y,
                                       images.width, taps_of(kAcross, at.z), border));
  }
}

// The rule for `fill_rows` that makes one of the two passes. `source` starts at `first_raster`.
template <class From, class To, Axis kAxis>
struct FilterRows {
  using R = Real<To>;

  Images images;
  const From* source;
  int64_t first_raster;
  TapTable<R> table;
  BorderRule border;

  __device__ auto operator()(int64_t row) const {
    const int y = row % images.height, length = images.row_length(), channels = images.pixel_stride();
    const int64_t raster = first_raster + row / images.height;
    const auto taps =
        table.along(kAxis, table.pitch == 0 || images.is_interleaved ? raster : raster / images.channels);
    const int radius = taps.count / 2, size = kAxis == kDown ? images.height : images.width;
    const int64_t stride = kAxis == kDown ? length : channels;
    const auto position_of = [=](int column) { return kAxis == kDown ? y : column / channels; };

    // The whole batch takes each tap together, so that its loads overlap.
    return [=, this](auto column_at, To(&results)[kFillBatch]) {
      const bool is_inside =
          position_of(column_at(0)) >= radius && position_of(column_at(kFillBatch - 1)) + radius < size;
      const From* samples[kFillBatch];
      R sums[kFillBatch];
#pragma unroll
      for (int j = 0; j < kFillBatch; ++j) samples[j] = source + row * length + column_at(j), sums[j] = -R(0);
      if (is_inside) {
#pragma unroll 1
        for (int i = 0; i < taps.count; ++i) {
#pragma unroll
          for (int j = 0; j < kFillBatch; ++j)
            sums[j] += taps.values[i] * R(samples[j][(i - radius) * stride]);
        }
      } else {
        int positions[kFillBatch];
#pragma unroll
        for (int j = 0; j < kFillBatch; ++j) positions[j] = position_of(column_at(j));
#pragma unroll 1
        for (int i = 0; i < taps.count; ++i) {
          int distances[kFillBatch];
#pragma unroll
          for (int j = 0; j < kFillBatch; ++j)
            distances[j] = border(positions[j] + i - radius, size) - positions[j];
#pragma unroll
          for (int j = 0; j < kFillBatch; ++j) {
            const R sample = R(samples[j][distances[j] * stride]);
            if (!border.is_constant() || distances[j] == i - radius) sums[j] += taps.values[i] * sample;
          }
        }
      }
#pragma unroll
      for (int j = 0; j < kFillBatch; ++j) results[j] = to_sample_clamped<To>(sums[j]);
    };
  }
};

template <class T>
void run_two_passes(Context& context, const Images& images, const Blur& blur, T* blurred) {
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

void blur_whole_rasters(Context& context, const Images& images, const Blur& blur, void* blurred) {
  const RasterGroups groups(images);
  visit_sample(images.dtype, [&]<class T>(T) {
    launch<whole_rasters_kernel<T>>(context, {ceil_div(images.rasters(), groups.rasters), kThreads}, images,
                                    groups, make_tap_table<Real<T>>(context, images, blur), blur.border,
                                    static_cast<T*>(blurred));
  });
}

void blur_as_planes(Context& context, const Images& images, const Blur& blur, void* blurred) {
  const int64_t length = images.raster_length(), step = clamp(4 * kScratchSamples / length, 1, images.count);
  for (int64_t first = 0; first < images.count; first += step) {
    const int64_t offset = first * length * width_of(images.dtype);
    Images slice = images.holding(images.as<char>() + offset, images.dtype);
    slice.count = min(step, images.count - first);
    through_planes(context, slice, static_cast<char*>(blurred) + offset,
                   [&](const Images& planar, void* output) {
                     blur_in_tiles(context, planar, blur.from(first), output);
                   });
  }
}

void blur_in_two_passes(Context& context, const Images& images, const Blur& blur, void* blurred) {
  visit_sample(images.dtype,
               [&]<class T>(T) { run_two_passes(context, images, blur, static_cast<T*>(blurred)); });
}

}  // namespace gpuops::image
