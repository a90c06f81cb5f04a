// A block's view of one group of counted marks.
#pragma once

#include "device/block/scan.cuh"
#include "device/launch.cuh"
#include "unique/steps.h"

namespace gpuops::unique {

// This lies in shared memory. All threads of the block call `load` and `list`, and must meet at a barrier
// before the next `load`.
struct MarkGroup {
  static constexpr int kThreads = 256, kPerThread = Marks::kGroupSize / kThreads;

  RankedWord words[Marks::kGroupWords];  // Their ranks count from the group's start.

  // The kernel's blocks stride over the groups.
  static LaunchShape shape(const Marks& marks) {
    return grid_stride_shape(marks.groups * kThreads, kThreads);
  }

  // Returns the number of marks.
  __device__ uint32_t load(const Marks& marks, int64_t group) {
    const bool has_word = threadIdx.x < Marks::kGroupWords;
    const uint32_t word = has_word ? marks.words[group * Marks::kGroupWords + threadIdx.x] : 0;
    const Prefix<uint32_t> prefix = block_scan<kThreads>(uint32_t(__popc(word)));
    if (has_word) words[threadIdx.x] = {word, prefix.before};
    __syncthreads();
    return prefix.total;
  }

  __device__ bool is_marked(uint32_t offset) const { return words[offset / 32].marks >> offset % 32 & 1; }
  __device__ uint32_t marks_before(uint32_t offset) const { return words[offset / 32].rank_of(offset % 32); }
  __device__ int marks_up_to(uint32_t offset) const { return marks_before(offset) + is_marked(offset); }

  // Lists the marks' offsets, so that neighbouring threads can write neighbouring results.
  __device__ void list(uint16_t* offsets) const {
#pragma unroll 4
    for (uint32_t offset = threadIdx.x; offset < Marks::kGroupSize; offset += kThreads) {
      if (is_marked(offset)) offsets[marks_before(offset)] = offset;
    }
    __syncthreads();
  }
};

}  // namespace gpuops::unique
