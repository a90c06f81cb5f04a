// The GPU's kernels that only move data for a sort: gathering, transposing, and packing keys.
#include "device/launch.cuh"
#include "device/warp/lanes.cuh"
#include "sort/cuda/methods.cuh"
#include "sort/lexical.h"

namespace gpuops::sort {
namespace {

constexpr int kThreads = 256, kTileBits = 12, kItems = (1 << kTileBits) / kThreads;

// Neighbouring threads write neighbouring units, however many an item has.
template <class Index, class Moved>
__global__ void gather_kernel(EvenRows rows, const Index* indices, int64_t units, int64_t stride,
                              const Moved* input, Moved* output) {
  for (int64_t i = grid_thread_index(); i < rows.elements() * units; i += grid_thread_count()) {
    const int64_t item = units == 1 ? i : i / units, line = stride == 1 ? item : item / stride;
    const int64_t row_start = stride == 1 ? rows.start_around(line) : line - line % rows.length;
    output[i] = input[i + (row_start + int64_t(indices[item]) - line) * stride * units];
  }
}

// A block transposes a tile in shared memory. The tile's shape follows the matrix's, so a thin one fills it.
template <class From, class To>
__global__ __launch_bounds__(kThreads) void transpose_kernel(Transposition job, int width_bits) {
  // An odd pitch puts a column's items in different banks. For a tile two wide, that takes half as much
  // again.
  __shared__ Register<From> tile[(3 << kTileBits) / 2 - (sizeof(From) == 8)];
  const int height_bits = kTileBits - width_bits, pitch = 1 << width_bits | 1;
  const uint32_t across = ceil_div(job.width, 1 << width_bits), down = ceil_div(job.height, 1 << height_bits);
  const int64_t left = int64_t(blockIdx.x % across) << width_bits;
  const int64_t top = int64_t(blockIdx.x / across % down) << height_bits;
  const int64_t slab = blockIdx.x / across / down * job.height * job.width;
  const int width = min(job.width - left, 1 << width_bits), height = min(job.height - top, 1 << height_bits);
  const From* input = static_cast<const From*>(job.input) + slab + top * job.width + left;
  To* output = static_cast<To*>(job.output) + slab + left * job.height + top;
#pragma unroll
  for (int k = 0; k < kItems; ++k) {
    const int i = k * kThreads + threadIdx.x, y = i >> width_bits, x = i - (y << width_bits);
    if (y < height && x < width) tile[y * pitch + x] = __ldg(input + y * job.width + x);
  }
  __syncthreads();
#pragma unroll
  for (int k = 0; k < kItems; ++k) {
    const int i = k * kThreads + threadIdx.x, x = i >> height_bits, y = i - (x << height_bits);
    if (y < height && x < width) output[x * job.height + y] = tile[y * pitch + x];
  }
}

constexpr int kBatch = 8;  // A thread has so many elements of a key in flight.

template <class Word>
__global__ __launch_bounds__(kThreads) void pack_kernel(const __grid_constant__ KeyPack pack, int64_t count,
                                                        Word* packed) {
  const int64_t first = int64_t(blockIdx.x) * kThreads * kBatch + threadIdx.x;
  Word words[kBatch] = {};
  for (int index = 0; index < pack.size; ++index) {
    const PackedKey& key = pack.keys[index];
    visit_narrow_width(key.width, [&]<class Bits>(Bits) {
#pragma unroll
      for (int k = 0; k < kBatch; ++k) words[k] |= key.bits_at<Bits>(min(first + k * kThreads, count - 1));
    });
  }
#pragma unroll
  for (int k = 0; k < kBatch; ++k) {
    if (first + k * kThreads < count) packed[first + k * kThreads] = words[k];
  }
}

}  // namespace

void gather(Context& context, EvenRows rows, int64_t stride, ConstIndices order, const Values& values) {
  visit_wide_width(order.width, [&]<class Index>(Index) {
    visit_unit(values.input, values.item_bytes, [&]<class Moved>(Moved) {
      const int64_t units = values.item_bytes / sizeof(Moved);
      launch<gather_kernel<Index, Moved>>(
          context, grid_stride_shape(rows.elements() * units), rows, static_cast<const Index*>(order.data),
          units, stride, static_cast<const Moved*>(values.input), static_cast<Moved*>(values.output));
    });
  });
}

void transpose(Context& context, const Transposition& job) {
  const auto bits_for = [](int64_t size) { return int(std::bit_width(uint64_t(size - 1))); };
  const int width_bits = min(bits_for(job.width), kTileBits - min(bits_for(job.height), kTileBits / 2));
  const int64_t tiles =
      job.slabs * ceil_div(job.width, 1 << width_bits) * ceil_div(job.height, 1 << (kTileBits - width_bits));
  job.visit_types([&]<class From, class To>(From, To) {
    launch<transpose_kernel<From, To>>(context, {tiles, kThreads}, job, width_bits);
  });
}

void pack_keys(Context& context, const KeyPack& pack, int64_t count, void* packed) {
  visit_width(pack.width(), [&]<class Word>(Word) {
    if constexpr (sizeof(Word) > 1)
      launch<pack_kernel<Word>>(context, {ceil_div(count, kThreads * kBatch), kThreads}, pack, count,
                                static_cast<Word*>(packed));
  });
}

void copy_single_keys(Context& context, const Keys& keys, const Payload& payload) {
  const auto copy = [&](void* to, const void* from, int width) {
    check_cuda(cudaMemcpyAsync(to, from, keys.rows.count * width, cudaMemcpyDeviceToDevice,
                               static_cast<cudaStream_t>(context.stream)));
  };
  copy(keys.output, keys.input, width_of(keys.dtype));
  payload.input ? copy(payload.output, payload.input, payload.width)
                : clear(context, static_cast<char*>(payload.output), keys.rows.count * payload.width);
}

}  // namespace gpuops::sort
