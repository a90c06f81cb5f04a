// Packs lexsort's keys on the GPU.
#include "sort/key_pack.h"

#include "device/launch.cuh"

namespace gpuops::sort {
namespace {

constexpr int kThreads = 256;
constexpr int kBatch = 8;  // Elements of a key that a thread has in flight.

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

void pack_keys(Context& context, const KeyPack& pack, int64_t count, void* packed) {
  visit_width(pack.width(), [&]<class Word>(Word) {
    if constexpr (sizeof(Word) > 1)
      launch<pack_kernel<Word>>(context, {ceil_div(count, kThreads * kBatch), kThreads}, pack, count,
                                static_cast<Word*>(packed));
  });
}

}  // namespace gpuops::sort
