// A *team* is the blocks that work on one row together. Most teams are one block, and then nothing leaves the
// chip.
//
// In a larger team, each block counts for itself, posts its result in global memory, and after a barrier
// reads the results of all. Every block then knows the same, so all take the same branches, as
// device/grid/barrier.cuh requires. One piece of code therefore serves a team of any size.
#pragma once

#include "device/atomic.cuh"
#include "device/block/reduce.cuh"
#include "device/grid/barrier.cuh"
#include "device/launch.cuh"
#include "select/cuda/tuning.h"

namespace gpuops::select {

// What the blocks of a team exchange. It must be cleared before the launch.
struct TeamMemory {
  static constexpr int kBins = tuning::kTeamThreads * tuning::kBinsPerThread;
  static constexpr int kMostBlocks = 160;

  // The buffers rotate at each barrier. While blocks add to one histogram, slower blocks may still read the
  // one before, and the next is being cleared.
  uint64_t histograms[3][kBins];
  Vec<uint64_t, 4> results[2][kMostBlocks];
  uint32_t arrivals;

  // These hold the last few records of a search, which one block finishes.
  uint32_t gathered_count;
  Vec<uint64_t, 2> gathered[tuning::kMostGathered];
};

// How a launch is divided into teams.
struct Teams {
  int64_t count;
  int size = 1;
  TeamMemory* memory = nullptr;

  // Makes `count` teams of up to `useful_blocks` each. Blocks that wait for each other get a multiprocessor
  // each.
  static Teams sharing_gpu(int64_t count, int64_t useful_blocks) {
    const int64_t affordable =
        min<int64_t>(current_device().multiprocessors / count, TeamMemory::kMostBlocks);
    return {count, int(max(min(useful_blocks, affordable), 1))};
  }

  int64_t memories() const { return size > 1 ? count : 0; }
  LaunchShape shape(int threads, int shared_bytes) const {
    return {count * size, threads, shared_bytes, size > 1};
  }
};

// All threads of the team call each method together.
class Team {
 public:
  __device__ Team() : index_(blockIdx.x) {}

  __device__ explicit Team(const Teams& teams)
      : size_(teams.size),
        index_(blockIdx.x / size_),
        member_(blockIdx.x % size_),
        memory_(teams.memory + index_) {
    if (threadIdx.x == 0) barriers() = 0;
    __syncthreads();
  }

  __device__ uint32_t index() const { return index_; }
  __device__ uint32_t thread() const { return member_ * blockDim.x + threadIdx.x; }
  __device__ uint32_t threads() const { return size_ * blockDim.x; }
  __device__ TeamMemory& memory() const { return *memory_; }
  __device__ bool is_one_block() const { return size_ == 1; }

  __device__ __forceinline__ void sync() const {
    if (is_one_block()) return __syncthreads();
    const uint32_t reached = barriers() + 1;
    for (int bin = thread(); bin < TeamMemory::kBins; bin += threads())
      memory_->histograms[reached % 3][bin] = 0;
    sync_blocks(&memory_->arrivals, size_, barriers());
  }

  // These two reduce each of a few numbers over all threads of the team. Both are barriers too.
  template <class T, int N>
  __device__ __forceinline__ Vec<T, N> least(Vec<T, N> values) const {
    return reduce(values, Minimum{});
  }

  template <class T, int N>
  __device__ __forceinline__ Vec<T, N> sum(Vec<T, N> values) const {
    return reduce(values, Add{});
  }

  // Adds this block's histogram to the team's, and returns that. It is complete after the next barrier.
  template <class Count>
  __device__ const uint64_t* post(const Count* counts) const {
    uint64_t* sums = memory_->histograms[barriers() % 3];
    __syncthreads();
    for (int bin = threadIdx.x; bin < TeamMemory::kBins; bin += blockDim.x) {
      if (counts[bin]) atomic_add(sums + bin, counts[bin]);
    }
    return sums;
  }

 private:
  // The number of barriers that the team has passed, which says which of its buffers are in use.
  __device__ static uint32_t& barriers() {
    __shared__ uint32_t passed;
    return passed;
  }

  template <class T, int N, class Op>
  __device__ __forceinline__ Vec<T, N> reduce(Vec<T, N> values, Op op) const {
    static_assert(sizeof(values) <= sizeof(TeamMemory::results[0][0]) &&
                  TeamMemory::kMostBlocks <= tuning::kTeamThreads);
    values = block_reduce(values, op);
    if (is_one_block()) return values;
    auto* results = reinterpret_cast<Vec<T, N>*>(memory_->results[barriers() % 2]);
    if (threadIdx.x == 0) results[member_] = values;
    sync();
    return block_reduce(threadIdx.x < size_ ? results[threadIdx.x] : identity_of(op, values), op);
  }

  uint32_t size_ = 1, index_, member_ = 0;
  TeamMemory* memory_ = nullptr;
};

}  // namespace gpuops::select
