// Turns ids into 32-bit keys, and sorts the entries by them unless they are in order already.
#include "device/launch.cuh"
#include "device/warp/lanes.cuh"
#include "reduce/cuda/methods.h"

namespace gpuops::reduce {
namespace {

constexpr int kThreads = 256;
using Keys = FullVec<uint32_t>;

// Ids that never fall, and that are all their own keys, need no sort.
template <class Id>
__global__ __launch_bounds__(kThreads) void keys_kernel(Reduction job, Keys* keys, int32_t* needs_sort) {
  const int64_t thread = grid_thread_index(), first = thread * Keys::kSize;
  bool is_irregular = false;
  if (first < job.entries) {
    const Id* ids = static_cast<const Id*>(job.groups.ids.indices.data) + first;
    const int last = min<int64_t>(job.entries - first, Keys::kSize) - 1;
    Id earlier = ids[first > 0 ? -1 : 0], own[Keys::kSize];
#pragma unroll
    for (int i = 0; i < Keys::kSize; ++i) own[i] = ids[min(i, last)];
    Keys found;
#pragma unroll
    for (int i = 0; i < Keys::kSize; ++i) {
      found[i] = key_of(job, first + min(i, last), own[i]);
      is_irregular |= own[i] < earlier || found[i] != int64_t(own[i]);
      earlier = own[i];
    }
    keys[thread] = found;
  }
  if (needs_sort && __syncthreads_or(is_irregular) && threadIdx.x == 0) *needs_sort = 1;
}

}  // namespace

Arrangements arrange_by_key(Context& context, const Reduction& job, bool carries_rows, bool checks_order) {
  int32_t* needs_sort = checks_order ? cleared_scratch<int32_t>(context, 1) : nullptr;
  const int64_t vectors = ceil_div(job.entries, Keys::kSize);
  Keys* key_vectors = context.scratch<Keys>(vectors);
  visit_flag(job.groups.ids.indices.width == 8, [&](auto are_wide) {
    using Id = std::conditional_t<are_wide, int64_t, int32_t>;
    launch<keys_kernel<Id>>(context, {ceil_div(vectors, kThreads), kThreads}, job, key_vectors, needs_sort);
  });
  const uint32_t* keys = key_vectors->elements;
  const Arrangement sorted = sort_entries(context, job, keys, carries_rows, needs_sort);
  if (!checks_order) return {sorted};
  return {{.keys = keys, .rows = job.input.data}, sorted, needs_sort};
}

}  // namespace gpuops::reduce
