// group_by on the GPU, by two methods.
//
// For few ids in few groups, as in token routing, the launches cost more than the bytes. They take a counting
// sort of two launches. In the first, each block counts a slice of the ids. In the second, it reads all
// blocks' counts, and ranks its slice as device/block/ranking.cuh does. Any other ids are clamped, radix
// sorted, and searched for where each group starts.
#include "sort/groups.h"

#include "core/search.h"
#include "device/block/ranking.cuh"
#include "device/block/scan.cuh"
#include "device/launch.cuh"
#include "sort/cuda/methods.cuh"

namespace gpuops::sort {
namespace {

constexpr int kThreads = 256, kWarps = kThreads / kWarpSize;
constexpr int kBatch = 4;  // A lane has so many ids in flight.

// Calls `visit(position, key)`, with the whole warp, for its `share` of the ids. Beyond their end, the key is
// one more than any other.
template <class Visit>
__device__ __forceinline__ void for_each_key(const Grouping& groups, int share, Visit visit) {
  const int begin = (blockIdx.x * kWarps + warp_index()) * share, count = groups.count;
  for (int first = begin; first < min(begin + share, count); first += kBatch * kWarpSize) {
    const auto position = [&](int k) { return first + k * kWarpSize + lane_index(); };
    uint32_t keys[kBatch];
    visit_dtype(groups.dtype, [&]<class T>(T) {
      if constexpr (!kIsFloat<T>) {
#pragma unroll
        for (int k = 0; k < kBatch; ++k) keys[k] = group_key<T>(groups, min(position(k), count - 1));
      }
    });
#pragma unroll
    for (int k = 0; k < kBatch; ++k) visit(position(k), position(k) < count ? keys[k] : groups.size + 1);
  }
}

GPUOPS_HD int pitch_of(const Grouping& groups) { return groups.size + 2; }

// All threads call this. It returns the counts of each warp, in shared memory.
__device__ uint32_t* count_by_warps(const Grouping& groups, int share) {
  uint32_t* counts = dynamic_shared<uint32_t>();
  for (int i = threadIdx.x; i < kWarps * pitch_of(groups); i += kThreads) counts[i] = 0;
  __syncthreads();
  for_each_key(groups, share,
               [&](int, uint32_t key) { atomicAdd(counts + warp_index() * pitch_of(groups) + key, 1); });
  __syncthreads();
  return counts;
}

__device__ DigitColumn<uint32_t> column_of(uint32_t* of_warps, int pitch, int key) {
  return {of_warps + key, kWarps, pitch};
}

// A `match` takes a step for each distinct value, and the bits above the low byte have few. For
// architectures after sm_90, ptxas 13.0 runs out of predicates on the quicker form, and fails.
__device__ __forceinline__ uint32_t lanes_with_same_key(uint32_t key) {
#if __CUDA_ARCH__ <= 900
  return lanes_with_same_byte(key % 256) & __match_any_sync(kAllLanes, key / 256);
#else
  return __match_any_sync(kAllLanes, key);
#endif
}

__global__ __launch_bounds__(kThreads) void count_kernel(Grouping groups, int share, uint32_t* of_blocks) {
  uint32_t* of_warps = count_by_warps(groups, share);
  const int pitch = pitch_of(groups);
  for (int key = threadIdx.x; key <= groups.size; key += kThreads)
    of_blocks[blockIdx.x * pitch + key] = column_of(of_warps, pitch, key).total();
}

__global__ __launch_bounds__(kThreads) void rank_kernel(Grouping groups, int share,
                                                        const uint32_t* of_blocks) {
  uint32_t* of_warps = count_by_warps(groups, share);
  const int pitch = pitch_of(groups);
  uint32_t in_earlier_groups = 0;
  for (uint32_t first = 0; first <= groups.size; first += kThreads) {
    const uint32_t key = first + threadIdx.x;
    uint32_t count = 0, in_earlier_blocks = 0;
    if (key <= groups.size) {
      count = column_of(of_warps, pitch, key).total();
#pragma unroll 16
      for (int block = 0; block < gridDim.x; ++block) {
        const uint32_t theirs = block == blockIdx.x ? 0 : of_blocks[block * pitch + key];
        count += theirs;
        in_earlier_blocks += block < blockIdx.x ? theirs : 0;
      }
    }
    const Prefix<uint32_t> prefix = block_scan<kThreads>(count);
    if (key <= groups.size) {
      const uint32_t slot = in_earlier_groups + prefix.before;
      if (blockIdx.x == 0) groups.offsets.set(key, slot);
      if (blockIdx.x == 0 && key < groups.size) groups.counts.set(key, count);
      column_of(of_warps, pitch, key).counts_to_slots(slot + in_earlier_blocks);
    }
    in_earlier_groups += prefix.total;
  }
  __syncthreads();

  uint32_t* next_slots = of_warps + warp_index() * pitch;
  for_each_key(groups, share, [&](int position, uint32_t key) {
    const uint32_t peers = lanes_with_same_key(key), slot = claim_slot(next_slots[key], peers);
    if (key > groups.size) return;
    groups.order.set(slot, position);
    if (groups.inverse) groups.inverse.set(position, slot);
  });
}

template <class T>
__global__ void keys_kernel(Grouping groups, uint32_t* keys) {
  for (int64_t i = grid_thread_index(); i < groups.count; i += grid_thread_count())
    keys[i] = group_key<T>(groups, i);
}

__global__ void inverse_kernel(Grouping groups) {
  for (int64_t slot = grid_thread_index(); slot < groups.count; slot += grid_thread_count())
    groups.inverse.set(groups.order[slot], slot);
}

// In a round, a warp finds 32 offsets, and so 31 counts.
constexpr int kIdsPerRound = kWarpSize - 1;

// With several rounds, a first search of all the keys finds the range of each round, so that the searches
// within a round are short.
__global__ void offsets_kernel(Grouping groups, const uint32_t* sorted, int rounds) {
  const auto offset_of = [&](uint32_t id, int64_t begin, int64_t end) {
    return begin + multiway_search(end - begin, [&](int64_t i) { return sorted[begin + i] < id; });
  };
  const uint32_t first = grid_thread_index() / kWarpSize * rounds * kIdsPerRound;
  int64_t bound = lane_index() == 0 ? 0 : groups.count;
  if (rounds > 1) bound = offset_of(first + min(lane_index(), rounds) * kIdsPerRound, 0, groups.count);
  for (int round = 0; round < rounds; ++round) {
    const uint32_t id = first + round * kIdsPerRound + lane_index();
    const int64_t offset = offset_of(id, shuffle(bound, round), shuffle(bound, round + 1));
    const int64_t next = shuffle(offset, lane_index() + 1);
    if (lane_index() < kIdsPerRound && id <= groups.size) groups.offsets.set(id, offset);
    if (lane_index() < kIdsPerRound && id < groups.size) groups.counts.set(id, next - offset);
  }
}

void find_offsets(Context& context, const Grouping& groups, const uint32_t* sorted) {
  constexpr int kSearchWarps = 4, kSearchThreads = kSearchWarps * kWarpSize;
  const int64_t block_rounds = ceil_div(int64_t(groups.size) + 1, kSearchWarps * kIdsPerRound);
  const int rounds =
      clamp(block_rounds / current_device().resident_blocks(kSearchThreads, 0), 1, kWarpSize - 1);
  launch<offsets_kernel>(context, {ceil_div(block_rounds, rounds), kSearchThreads}, groups, sorted, rounds);
}

}  // namespace

void group_by_counting(Context& context, const Grouping& groups) {
  const int count = max(groups.count, 1), bytes = kWarps * pitch_of(groups) * sizeof(uint32_t);
  const int share = round_up(ceil_div(count, tuning::kMostCountingBlocks * kWarps), kBatch * kWarpSize);
  const LaunchShape shape{ceil_div(count, share * kWarps), kThreads, bytes};
  uint32_t* of_blocks = nullptr;
  if (shape.blocks > 1) {
    of_blocks = context.scratch<uint32_t>(shape.blocks * pitch_of(groups));
    launch<count_kernel>(context, shape, groups, share, of_blocks);
  }
  launch<rank_kernel>(context, shape, groups, share, of_blocks);
}

void group_by_sorting(Context& context, const Grouping& groups) {
  uint32_t* keys = context.scratch<uint32_t>(groups.count);
  visit_dtype(groups.dtype, [&]<class T>(T) {
    if constexpr (!kIsFloat<T>)
      launch<keys_kernel<T>>(context, grid_stride_shape(groups.count), groups, keys);
  });
  find_offsets(context, groups, sort_group_keys(context, groups, keys));
  if (groups.inverse) launch<inverse_kernel>(context, grid_stride_shape(groups.count), groups);
}

}  // namespace gpuops::sort
