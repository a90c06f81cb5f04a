// Turns ids into 32-bit keys, and sorts the entries by them unless they are in order already.
#include "device/launch.cuh"
#include "device/warp/lanes.cuh"
#include "reduce/cuda/methods.h"

namespace gpuops::reduce {
namespace {

constexpr int kThreads = 256, kKeysPerThread = 4;

__global__ __launch_bounds__(kThreads) void keys_kernel(Reduction job, uint32_t* keys, int32_t* needs_sort) {
  const int64_t first = int64_t(blockIdx.x) * kThreads * kKeysPerThread + threadIdx.x;
  const ConstIndices ids = job.groups.ids.indices;
  // The first lane also loads the id before its own. The others get that from their neighbour.
  const bool looks_back = needs_sort && lane_index() == 0;
  int64_t entries[kKeysPerThread], own[kKeysPerThread], earlier[kKeysPerThread];
#pragma unroll
  for (int i = 0; i < kKeysPerThread; ++i) {
    entries[i] = min(first + i * kThreads, job.entries - 1);
    own[i] = ids[entries[i]];
    if (looks_back) earlier[i] = ids[max(entries[i] - 1, 0)];
  }
  bool falls = false;
#pragma unroll
  for (int i = 0; i < kKeysPerThread; ++i) {
    const uint32_t key = key_of(job, entries[i], own[i]), of_neighbour = shuffle_up(key, 1);
    if (first + i * kThreads < job.entries) keys[entries[i]] = key;
    falls |= key < (looks_back ? key_of(job, max(entries[i] - 1, 0), earlier[i]) : of_neighbour);
  }
  if (needs_sort && __syncthreads_or(falls) && threadIdx.x == 0) *needs_sort = 1;
}

}  // namespace

Arrangements arrange_by_key(Context& context, const Reduction& job, bool carries_rows, bool checks_order) {
  int32_t* needs_sort = checks_order ? cleared_scratch<int32_t>(context, 1) : nullptr;
  uint32_t* keys = context.scratch<uint32_t>(job.entries);
  launch<keys_kernel>(context, {ceil_div(job.entries, kThreads * kKeysPerThread), kThreads}, job, keys,
                      needs_sort);
  const Arrangement sorted = sort_entries(context, job, keys, carries_rows, needs_sort);
  if (!checks_order) return {sorted};
  return {{.keys = keys, .rows = job.input.data}, sorted, needs_sort};
}

}  // namespace gpuops::reduce
