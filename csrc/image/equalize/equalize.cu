// Equalization, given the histograms: a block makes each plane's table, and every sample is looked up.
#include "device/cumulative.cuh"
#include "device/stream.cuh"
#include "image/equalize/equalize.h"
#include "image/equalize/levels.h"
#include "image/fill.cuh"
#include "image/vectors.cuh"

namespace gpuops::image {
namespace {

// One for each level of a byte, and as many as can be for more.
template <class T>
constexpr int kTableThreads = sizeof(T) == 1 ? 256 : 1024;

// What a block looks up with one copy of a plane's table: two rounds of loads for each of its eight warps.
constexpr int kLookUpBytes = 32 * 1024;

template <class T>
__global__ __launch_bounds__(kTableThreads<T>) void table_kernel(const int64_t* counts, int top, T* tables) {
  const int length = table_length(sizeof(T) == 1 ? DType::kUInt8 : DType::kUInt16, top);
  const int64_t first = int64_t(blockIdx.x) * length;
  const auto cumulative = cumulative_counts<kTableThreads<T>>(
      length, [&](int level) -> uint64_t { return counts[first + level]; });
  const uint64_t below_brightest = cumulative.total() ? cumulative.locate(cumulative.total() - 1).below : 0;
  cumulative.for_each(
      [&](auto at) { tables[first + at.bin] = equalized_level<T>(at.bin, at.below, below_brightest, top); });
}

// A table of bytes spans each bank of shared memory only twice, so conflicts stay few without copies.
template <int kChannels>
__global__ __launch_bounds__(256) void look_up_kernel(const uint8_t* rasters, RowStream stream,
                                                      const uint32_t* tables, uint8_t* equalized) {
  constexpr int kWords = kChannels * 256 / 4;
  __shared__ uint32_t words[kWords];
  for_each_row_part(stream, [&](const RowPart& part) {
    if (threadIdx.x < kWords) words[threadIdx.x] = tables[part.row * kWords + threadIdx.x];
    __syncthreads();
    const int64_t start = part.row * stream.run_length;
    for_each_vector(stream, part, rasters + start,
                    [&]<int N>(int64_t, int64_t index, const Vec<uint8_t, N>& bytes) {
                      const int first_channel = uint64_t(index) % kChannels;
                      const auto look_up = [&](int i, uint32_t level) -> uint32_t {
                        const int channel = first_channel + i % kChannels;
                        return reinterpret_cast<const uint8_t*>(
                            words)[(channel < kChannels ? channel : channel - kChannels) * 256 + level];
                      };
                      if constexpr (N == 1) {
                        equalized[start + index] = look_up(0, bytes[0]);
                      } else {
                        const auto levels = bit_cast<Vec<uint32_t, 4>>(bytes);
                        const auto at = [&](int i) { return look_up(i, sample_of<uint8_t>(levels, i)); };
                        Vec<uint32_t, 4> result;
#pragma unroll
                        for (int i = 0; i < N; i += 4)
                          result[i / 4] = gather_bytes<0>(at(i), at(i + 1), at(i + 2), at(i + 3));
                        store_words(equalized + start + index, result);
                      }
                    });
    __syncthreads();
  });
}

template <int kChannels>
void look_up_bytes(Context& context, const Images& images, const uint8_t* tables, uint8_t* equalized) {
  RowStream stream(1, images.rasters(), images.raster_length());
  stream.chunks_per_block = min(stream.chunks_per_row, kLookUpBytes / kChunkBytes);
  launch<look_up_kernel<kChannels>>(context, {stream.blocks(), 256}, images.as<uint8_t>(), stream,
                                    reinterpret_cast<const uint32_t*>(tables), equalized);
}

}  // namespace

void equalize(Context& context, const Images& images, int top, const int64_t* counts, void* output) {
  const int length = table_length(images.dtype, top);
  visit_unsigned_sample(images.dtype, [&]<class T>(T) {
    T* tables = context.scratch<T>(images.planes() * length);
    T* equalized = static_cast<T*>(output);
    launch<table_kernel<T>>(context, {images.planes(), kTableThreads<T>}, counts, top, tables);
    if constexpr (sizeof(T) == 1) {
      const int channels = images.pixel_stride();
      const auto look_up = channels == 1   ? look_up_bytes<1>
                           : channels == 3 ? look_up_bytes<3>
                           : channels == 4 ? look_up_bytes<4>
                                           : nullptr;
      if (look_up && prefers("equalize.shared_tables", true))
        return look_up(context, images, tables, equalized);
    }
    settle_for("equalize.one_by_one");
    fill_rows(context, equalized, images.rasters() * images.height, images.row_length(),
              LookUp<T>{images, tables, length});
  });
}

void to_levels(Context& context, const Levels& levels, const void* samples, int64_t count, void* values) {
  visit_integer_sample(levels.sample_type, [&]<class T>(T) {
    fill_rows(context, static_cast<Level<T>*>(values), 1, count,
              ToLevels<T>{static_cast<const T*>(samples), levels});
  });
}

void from_levels(Context& context, const Levels& levels, const void* values, int64_t count, void* samples) {
  visit_integer_sample(levels.sample_type, [&]<class T>(T) {
    fill_rows(context, static_cast<T*>(samples), 1, count,
              FromLevels<T>{static_cast<const Level<T>*>(values), levels});
  });
}

}  // namespace gpuops::image
