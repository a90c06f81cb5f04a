// Gaussian blur in tiles, with one pass over memory.
//
// A block stages a tile with its halo in shared memory, filters it down, filters that across, and writes it
// out in whole vectors. Both filters are the same loop: a thread keeps 8 x 4 sums in registers and slides a
// window of 8 x 4 samples under the taps, so that one shared load feeds 32 multiply-adds. The first filter
// stores its sums transposed, four rows to a vector, which lets the second step from pixel to pixel by any
// number of interleaved channels.
#include "device/block/halo_tile.cuh"
#include "device/launch.cuh"
#include "image/cuda/blur.cuh"
#include "image/cuda/vectors.cuh"

namespace gpuops::image {
namespace {

// A thread has kRun outputs along the filter, each a quad of neighbouring lines.
constexpr int kRun = 8;
using Quad = Vec<float, 4>;

constexpr int kTileRows = 32, kTileColumns = 256;  // The columns include the halo.
constexpr int kThreads = kTileRows * kTileColumns / (kRun * 4);
constexpr int kMaxRadius = 96, kMaxChannels = 8;

// A blur's sums and window take 64 registers. Three blocks leave each thread 80, and overlap one block's
// loads with the others' arithmetic.
constexpr int kBlurBlocks = 3;

// Shared memory starts with the sums down, as [8 sets of four rows][columns]. The odd pitch puts the sets in
// different banks. The last run of a row may read past its end.
constexpr int kSets = kTileRows / 4, kSetPitch = kTileColumns + 1;
constexpr int kSumQuads = kSets * kSetPitch + kRun * kMaxChannels;

// Then come the samples. With a tall halo, those of four bytes would leave no room for a third block, so they
// start inside the sums, which wait in registers until all samples are read.
template <class T>
constexpr bool kMayOverlap = sizeof(T) == 4;

template <class T>
using Staged = VectorTile<T, kThreads, kTileColumns>;

// The taps of all images, as an argument of the kernel.
struct InlineTaps {
  struct AxisTaps {
    int count;
    float values[2 * kMaxRadius + 1];
  } axes[2];

  InlineTaps(const Blur& blur, TapScales scales) {
    for (const Axis axis : {kAcross, kDown}) {
      axes[axis].count = blur.along(axis, 0).size();
      write_taps(blur.along(axis, 0), scales.along[axis], axes[axis].values);
    }
  }

  __device__ const AxisTaps& along(Axis axis, int64_t) const { return axes[axis]; }
};

struct BlurTiles {
  int halo, width;  // Both count samples. Each side has a halo of whole vectors.
  uint32_t across, down;
  int overlap = 0;  // This many samples start inside the sums.

  BlurTiles(const Images& images, const Blur& blur)
      : halo(round_up(blur.max_radius(kAcross) * images.pixel_stride(),
                      kVectorBytes / width_of(images.dtype))),
        width(kTileColumns - 2 * halo),
        across(ceil_div(images.row_length(), width)),
        down(ceil_div(images.height, kTileRows)) {}
};

// `load(round, i)` gives input `round * kRun + i`. Unrolling by kRun rotates the window without moves.
template <class AxisTaps, class Load>
__device__ __forceinline__ void filter(const AxisTaps& taps, Quad (&sums)[kRun], Load load) {
  Quad window[kRun];
#pragma unroll
  for (int i = 0; i < kRun; ++i) {
    window[i] = load(0, i);
#pragma unroll
    for (int lane = 0; lane < 4; ++lane) sums[i][lane] = multiply_unflushed(taps.values[0], window[i][lane]);
  }
#pragma unroll 1
  for (int round = 0;; ++round) {
#pragma unroll
    for (int step = 0; step < kRun; ++step) {
      const int index = round * kRun + step + 1;
      if (step % 2 == 0 && index == taps.count) return;  // The count is odd.
      window[step] = load(round, kRun + step);
      const float tap = taps.values[index];
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
#pragma unroll
        for (int lane = 0; lane < 4; ++lane)
          sums[i][lane] = multiply_add_unflushed(tap, window[(step + 1 + i) % kRun][lane], sums[i][lane]);
      }
    }
  }
}

// An unsigned integer's bits, read as a float, are the integer times 2^-149. Subnormals cost a GPU nothing,
// so the taps undo that factor and no conversion is needed. `filter` keeps them whatever the compiler's
// flags.
template <class T>
__device__ __forceinline__ Quad load_quad(const T* samples) {
  const auto words = *reinterpret_cast<const WordsOf<T, 4>*>(samples);
  Quad quad;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if constexpr (std::is_unsigned_v<T>) {
      quad[i] = bit_cast<float>(sample_of<T>(words, i));
    } else {
      quad[i] = sample_of<T>(words, i);
    }
  }
  return quad;
}

// Rows 8b to 8b + 3 become set b, and the next four set b + 4.
template <class T, class AxisTaps>
__device__ __forceinline__ void filter_down(const AxisTaps& taps, const T* tile, int end, bool overlaps,
                                            Quad* sets) {
  const int band = threadIdx.x % 4, column = threadIdx.x / 4 * 4;
  if (column >= end && !overlaps) return;
  const T* corner = tile + Staged<T>::row_start(band * kRun) + column;
  Quad sums[kRun];
  filter(taps, sums, [&](int round, int i) {
    return load_quad(corner + round * Staged<T>::row_start(kRun) + Staged<T>::row_start(i));
  });
  if (overlaps) __syncthreads();
#pragma unroll
  for (int row = 0; row < kRun; row += 4) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      sets[(band + row) * kSetPitch + column + i] = {sums[row][i], sums[row + 1][i], sums[row + 2][i],
                                                     sums[row + 3][i]};
    }
  }
}

// A run is 8 samples of one channel. `sets` starts at the first sample that the first output needs.
template <class T, int kChannels, class AxisTaps>
__device__ __forceinline__ void filter_across(const AxisTaps& taps, const Quad* sets, int width,
                                              uint32_t any_channels, T* tile) {
  const uint32_t channels = kChannels ? kChannels : any_channels, set = threadIdx.x % kSets;
  T* rows = tile + Staged<T>::row_start(set % 4 * kRun + set / 4 * 4);
  for (uint32_t run = threadIdx.x / kSets;; run += kThreads / kSets) {
    const int first = run / channels * channels * kRun + run % channels;
    if (first >= width) return;
    const Quad* start = sets + set * kSetPitch + first;
    Quad sums[kRun];
    filter(taps, sums, [&](int round, int i) { return start[(round * kRun + i) * int(channels)]; });
#pragma unroll
    for (int row = 0; row < 4; ++row) {
      Vec<T, kRun> samples;
#pragma unroll
      for (int i = 0; i < kRun; ++i) samples[i] = to_sample<T>(sums[i][row]);
      T* target = rows + row * kTileColumns + first;
      if constexpr (kChannels == 1) {
        *reinterpret_cast<WordsOf<T, kRun>*>(target) = bit_cast<WordsOf<T, kRun>>(samples);
      } else {
#pragma unroll
        for (int i = 0; i < kRun; ++i) {
          if (first + i * int(channels) < width) target[i * channels] = samples[i];
        }
      }
    }
  }
}

// kChannels is the number of interleaved channels, or 0 for any.
template <class T, int kChannels, class AllTaps>
__global__ __launch_bounds__(kThreads,
                             kBlurBlocks) void blur_kernel(Images images, BlurTiles plan, BorderRule border,
                                                           const __grid_constant__ AllTaps taps, T* blurred) {
  Quad* sets = dynamic_shared<Quad>();
  T* tile = reinterpret_cast<T*>(sets + kSumQuads);
  const uint32_t tile_row = blockIdx.x / plan.across;
  const int left = blockIdx.x % plan.across * plan.width, top = tile_row % plan.down * kTileRows;
  const uint32_t raster = tile_row / plan.down,
                 image = images.is_interleaved ? raster : raster / images.channels;
  const auto &across = taps.along(kAcross, image), &down = taps.along(kDown, image);
  const int64_t start = raster * images.raster_length();
  const int length = images.row_length(), reach = across.count / 2 * images.pixel_stride();
  const int width = min(length - left, plan.width), height = min(images.height - top, kTileRows);
  const int overlap = kMayOverlap<T> ? plan.overlap : 0;

  const InterleavedImage<T> source{images.as<T>() + start, images.height, images.width,
                                   images.pixel_stride()};
  const int first_row = top - down.count / 2, rows = height + down.count - 1, origin = left - plan.halo;
  const int begin = left - reach, end = left + width + reach;
  Staged<T>::load(source, border, first_row, rows, origin, begin, end, tile - overlap);
  if (border.is_constant())
    Staged<T>::fill_outside(source, T{}, first_row, rows, origin, begin, end, tile - overlap);
  __syncthreads();
  filter_down(down, tile - overlap, plan.halo + width + reach, overlap > 0, sets);
  __syncthreads();
  filter_across<T, kChannels>(across, sets + plan.halo - reach, width, images.pixel_stride(), tile);
  __syncthreads();
  Staged<T>::store(tile, height, width, blurred + start + int64_t(top) * length + left, length);
}

int shared_bytes_for(const Blur& blur) {
  int bytes = kSumQuads * sizeof(Quad);
  visit_sample(blur.dtype, [&]<class T>(T) {
    bytes += Staged<T>::row_start(kTileRows + 2 * blur.max_radius(kDown)) * sizeof(T);
  });
  return bytes;
}

}  // namespace

bool fits_in_tiles(const Images& images, const Blur& blur) {
  const int channels = images.pixel_stride();
  return images.dtype != DType::kFloat64 && channels <= kMaxChannels &&
         max(blur.max_radius(kAcross) * channels, blur.max_radius(kDown)) <= kMaxRadius &&
         shared_bytes_for(blur) <= current_device().shared_per_block;
}

int64_t tiles_per_raster(const Images& images, const Blur& blur) {
  const BlurTiles plan(images, blur);
  return int64_t(plan.across) * plan.down;
}

void blur_in_tiles(Context& context, const Images& images, const Blur& blur, void* output) {
  BlurTiles plan(images, blur);
  LaunchShape shape{images.rasters() * plan.across * plan.down, kThreads, shared_bytes_for(blur)};
  visit_sample(images.dtype, [&]<class T>(T) {
    if constexpr (sizeof(T) < 8) {
      if (kMayOverlap<T> && shape.shared_bytes > current_device().shared_for_each_of(kBlurBlocks)) {
        // The results still need a tile beyond the sums.
        constexpr int kLine = kSharedAlignment / sizeof(T),
                      kSumSamples = kSumQuads * sizeof(Quad) / sizeof(T);
        plan.overlap = min(2 * blur.max_radius(kDown) * kTileColumns, kSumSamples / kLine * kLine);
        shape.shared_bytes -= plan.overlap * sizeof(T);
      }
      const TapScales scales = std::is_unsigned_v<T> ? TapScales{{0x1p29f, 0x1p120f}} : TapScales{};
      T* blurred = static_cast<T*>(output);
      if (blur.own_sigmas) {
        launch<blur_kernel<T, 0, TapTable<float>>>(context, shape, images, plan, blur.border,
                                                   make_tap_table<float>(context, images, blur, scales),
                                                   blurred);
      } else if (images.is_interleaved) {
        launch<blur_kernel<T, 0, InlineTaps>>(context, shape, images, plan, blur.border,
                                              InlineTaps(blur, scales), blurred);
      } else {
        launch<blur_kernel<T, 1, InlineTaps>>(context, shape, images, plan, blur.border,
                                              InlineTaps(blur, scales), blurred);
      }
    }
  });
}

}  // namespace gpuops::image
