// The inverse of many sorted keys.
//
// Written in the sorted order, each element of a long inverse would cost a read and a write of DRAM. So one
// kernel partitions the pairs of position and rank into 256 windows of the inverse. Their sizes are known,
// since every position occurs once. A second kernel then fills one window after another, each while it is in
// L2.
#include <bit>

#include "unique/cuda/marks.cuh"
#include "unique/cuda/runs.cuh"

namespace gpuops::unique {
namespace {

constexpr int kThreads = MarkGroup::kThreads, kPerThread = MarkGroup::kPerThread;

struct Windows {
  static constexpr int kCount = kThreads;

  struct alignas(8) Entry {
    uint32_t position, rank;
  };

  int shift;       // A position's window is `position >> shift`.
  uint32_t* used;  // The entries of each window so far.
  uint32_t *positions, *ranks;
};

__global__ __launch_bounds__(kThreads) void partition_kernel(Needed needed, int64_t length,
                                                             const int32_t* order, Marks marks,
                                                             Windows windows) {
  if (needed && !*needed) return;
  __shared__ MarkGroup own;
  __shared__ Windows::Entry staged[Marks::kGroupSize];
  __shared__ uint32_t next[Windows::kCount], shifts[Windows::kCount];
  for (int64_t group = blockIdx.x; group * Marks::kGroupSize < length; group += gridDim.x) {
    const int64_t first = group * Marks::kGroupSize;
    const uint32_t start = marks.starts[group], size = min(length - first, Marks::kGroupSize);
    uint32_t positions[kPerThread];
#pragma unroll
    for (int k = 0; k < kPerThread; ++k)
      positions[k] = order[first + min(threadIdx.x + k * kThreads, size - 1)];
    next[threadIdx.x] = 0;
    own.load(marks, group);
#pragma unroll
    for (int k = 0; k < kPerThread; ++k) {
      if (threadIdx.x + k * kThreads < size) atomicAdd(next + (positions[k] >> windows.shift), 1);
    }
    __syncthreads();

    const uint32_t count = next[threadIdx.x],
                   earlier = count ? atomicAdd(windows.used + threadIdx.x, count) : 0;
    const uint32_t before = next[threadIdx.x] = block_scan<kThreads>(count).before;
    __syncthreads();
#pragma unroll
    for (int k = 0; k < kPerThread; ++k) {
      const uint32_t offset = threadIdx.x + k * kThreads;
      if (offset < size)
        staged[atomicAdd(next + (positions[k] >> windows.shift), 1)] = {positions[k],
                                                                        start + own.marks_up_to(offset) - 1};
    }
    shifts[threadIdx.x] = (threadIdx.x << windows.shift) + earlier - before;
    __syncthreads();
#pragma unroll 4
    for (uint32_t i = threadIdx.x; i < size; i += kThreads) {
      const Windows::Entry entry = staged[i];
      const uint32_t target = shifts[entry.position >> windows.shift] + i;
      windows.positions[target] = entry.position, windows.ranks[target] = entry.rank;
    }
  }
}

// Blocks start in order, so only a few windows are open at a time.
constexpr int kEntriesPerThread = 8;

__global__ __launch_bounds__(kThreads) void invert_kernel(Needed needed, int64_t length, Windows windows,
                                                          int64_t* inverse) {
  if (needed && !*needed) return;
  const int64_t first = int64_t(blockIdx.x) * kThreads * kEntriesPerThread + threadIdx.x;
  // A window's entries lie where its part of the inverse does. Fetching that spares each write a miss.
  if (threadIdx.x == 0) prefetch_to_l2(inverse + first, min(length - first, kThreads * kEntriesPerThread));
  Windows::Entry loaded[kEntriesPerThread];
#pragma unroll
  for (int k = 0; k < kEntriesPerThread; ++k) {
    const int64_t i = min(first + k * kThreads, length - 1);
    loaded[k] = {__ldcs(windows.positions + i), __ldcs(windows.ranks + i)};
  }
#pragma unroll
  for (int k = 0; k < kEntriesPerThread; ++k) {
    if (first + k * kThreads < length) inverse[loaded[k].position] = loaded[k].rank;
  }
}

}  // namespace

void invert_by_windows(Context& context, Needed needed, const SortedKeys& sorted, const Marks& marks,
                       int64_t* inverse) {
  const int64_t length = sorted.keys.length;
  // The sorted keys are no longer needed, so their memory holds as many of the two arrays as fit.
  const auto array = [&](int number) {
    const bool fits = (number + 1) * int(sizeof(uint32_t)) <= width_of(sorted.keys.dtype);
    return fits ? static_cast<uint32_t*>(const_cast<void*>(sorted.keys.data)) + number * length
                : context.scratch<uint32_t>(length);
  };
  const Windows windows{int(std::bit_width(uint64_t(length - 1) / Windows::kCount)),
                        cleared_scratch<uint32_t>(context, Windows::kCount), array(0), array(1)};
  launch<partition_kernel>(context, MarkGroup::shape(marks), needed, length,
                           static_cast<const int32_t*>(sorted.order.data), marks, windows);
  launch<invert_kernel>(context, {ceil_div(length, kThreads * kEntriesPerThread), kThreads}, needed, length,
                        windows, inverse);
}

}  // namespace gpuops::unique
