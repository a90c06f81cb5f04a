// Equalization, given the histograms: a block makes each plane's table, and every sample is looked up.
#include "device/block/cumulative.cuh"
#include "device/grid/row_stream.cuh"
#include "image/cuda/fill.cuh"
#include "image/cuda/methods.cuh"
#include "image/cuda/vectors.cuh"
#include "image/equalize_floats.h"

namespace gpuops::image {
namespace {

// Bytes get a thread for each level, and wider levels get the largest block.
template <class T>
constexpr int kTableThreads = sizeof(T) == 1 ? 256 : 1024;

// A block looks up this much with one copy of a plane's table: two rounds of loads for each of 8 warps.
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

constexpr int kRankThreads = 512;

__global__ __launch_bounds__(kRankThreads) void ranks_kernel(const Scale* scales, const int64_t* counts,
                                                             int bins, float* tables) {
  const int64_t first = int64_t(blockIdx.x) * bins;
  const Scale scale = scales[blockIdx.x];
  const auto cumulative =
      cumulative_counts<kRankThreads>(bins, [&](int bin) -> uint64_t { return counts[first + bin]; });
  const uint64_t below_brightest = cumulative.total() ? cumulative.locate(cumulative.total() - 1).below : 0;
  cumulative.for_each(
      [&](auto at) { write_ranks(scale, at.bin, at.below, at.count, below_brightest, tables + 2 * first); });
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

// The rule for `fill_rows` that looks each sample up in the table of its plane, in global memory.
template <class T>
struct LookUp {
  Images images;
  const T* tables;
  int64_t length;

  __device__ auto operator()(int64_t row) const {
    const uint32_t channels = images.pixel_stride();
    const T* samples = images.as<T>() + row * images.row_length();
    const T* table = tables + row / images.height * channels * length;
    return [=, length = length](uint32_t i) {
      return table[(channels == 1 ? 0 : i % channels) * length + samples[i]];
    };
  }
};

}  // namespace

const void* make_level_tables(Context& context, const Images& images, int top, const int64_t* counts) {
  void* tables =
      context.scratch<char>(images.planes() * table_length(images.dtype, top) * width_of(images.dtype));
  visit_unsigned_sample(images.dtype, [&]<class T>(T) {
    launch<table_kernel<T>>(context, {images.planes(), kTableThreads<T>}, counts, top,
                            static_cast<T*>(tables));
  });
  return tables;
}

void look_up_in_shared_tables(Context& context, const Images& images, const void* tables, void* equalized) {
  RowStream stream(1, images.rasters(), images.raster_length());
  stream.chunks_per_block = min(stream.chunks_per_row, kLookUpBytes / kChunkBytes);
  visit_usual_stride(images.pixel_stride(), [&](auto channels) {
    launch<look_up_kernel<channels>>(context, {stream.blocks(), 256}, images.as<uint8_t>(), stream,
                                     static_cast<const uint32_t*>(tables), static_cast<uint8_t*>(equalized));
  });
}

void look_up_one_by_one(Context& context, const Images& images, int top, const void* tables,
                        void* equalized) {
  visit_unsigned_sample(images.dtype, [&]<class T>(T) {
    fill_rows(context, static_cast<T*>(equalized), images.rasters() * images.height, images.row_length(),
              LookUp<T>{images, static_cast<const T*>(tables), table_length(images.dtype, top)});
  });
}

void make_rank_tables(Context& context, int64_t planes, int bins, const Scale* scales, const int64_t* counts,
                      float* tables) {
  launch<ranks_kernel>(context, {planes, kRankThreads}, scales, counts, bins, tables);
}

}  // namespace gpuops::image
