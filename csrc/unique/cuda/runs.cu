// Runs of equal keys, by marks.
//
// One read sets a bit for the head of each run, and the bits are counted. Each group of 4,096 keys then knows
// its first row, and writes its own results. A group that has no head costs next to nothing.
#include "unique/cuda/runs.cuh"

#include "device/grid/group_offsets.cuh"
#include "device/padded_output.cuh"
#include "device/warp/reduce.cuh"
#include "device/warp/search.cuh"
#include "unique/cuda/marks.cuh"
#include "unique/cuda/shares.cuh"

namespace gpuops::unique {
namespace {

constexpr int kThreads = MarkGroup::kThreads;
constexpr int kVectorsPerLane = 4;

// A warp marks one chunk at a time, which has four vectors for each lane, and is no larger than a group.
template <class Bits>
__global__ __launch_bounds__(kThreads) void heads_kernel(Needed needed, TypedKeys<Bits> keys, Marks marks) {
  if (needed && !*needed) return;
  constexpr int N = FullVec<Bits>::kSize, kLanesPerWord = 32 / N, kChunk = kVectorsPerLane * kWarpSize * N;
  for (int64_t chunk = grid_thread_index() / kWarpSize * kChunk; chunk < marks.groups * Marks::kGroupSize;
       chunk += grid_thread_count() / kWarpSize * kChunk) {
    if (chunk == 0 || chunk + kChunk > keys.length || !is_aligned(keys.data, kVectorBytes)) {
      constexpr int kAtOnce = min(kChunk / kWarpSize, 16);
      for (int64_t first = chunk; first < chunk + kChunk; first += kAtOnce * kWarpSize) {
        uint32_t own = 0;
#pragma unroll
        for (int k = 0; k < kAtOnce; ++k) {
          const int64_t i = first + k * kWarpSize + lane_index(), inside = min(i, keys.length - 1);
          const bool differs = keys.differ(keys.data[max(inside - 1, 0)], keys.data[inside]);
          const uint32_t word = __ballot_sync(kAllLanes, (i == 0) | ((i < keys.length) & differs));
          if (lane_index() == k) own = word;
        }
        if (lane_index() < kAtOnce) marks.words[uint64_t(first) / 32 + lane_index()] = own;
      }
      continue;
    }

    const Bits* mine = keys.data + chunk + lane_index() * N;
    Vec<uint32_t, 4> words[kVectorsPerLane];
    Bits before[kVectorsPerLane];
#pragma unroll
    for (int v = 0; v < kVectorsPerLane; ++v) {
      words[v] = *reinterpret_cast<const Vec<uint32_t, 4>*>(mine + v * kWarpSize * N);
      before[v] = mine[v * kWarpSize * N - 1];
    }
    visit_flag(keys.are_plain_integers(), [&](auto are_plain) {
#pragma unroll
      for (int v = 0; v < kVectorsPerLane; ++v) {
        const auto vector = bit_cast<FullVec<Bits>>(words[v]);
        uint32_t word = 0;
#pragma unroll
        for (int i = 0; i < N; ++i) {
          const Bits previous = i > 0 ? vector[i - 1] : before[v];
          word |= uint32_t(are_plain.value ? previous != vector[i] : keys.differ(previous, vector[i])) << i;
        }
        word <<= lane_index() % kLanesPerWord * N;
#pragma unroll
        for (int lanes = 1; lanes < kLanesPerWord; lanes *= 2) word |= shuffle_xor(word, lanes);
        if (lane_index() % kLanesPerWord == 0)
          marks.words[uint64_t(chunk) / 32 + v * N + lane_index() / kLanesPerWord] = word;
      }
    });
  }
}

struct CountMarks {
  __device__ uint32_t operator()(const FullVec<uint32_t>& words) const {
    return __popc(words[0]) + __popc(words[1]) + __popc(words[2]) + __popc(words[3]);
  }
};

// Returns the position of the first mark after a group, given its rank. All lanes of a warp call this.
__device__ int64_t next_head(const Marks& marks, int64_t group, int64_t rank) {
  const auto is_not_past = [&](int64_t later) { return marks.starts[group + 1 + later] <= rank; };
  const int64_t left = marks.groups - group - 1;
  const bool is_near = left <= kWarpSize || !is_not_past(kWarpSize);
  const int64_t next = group + warp_search(is_near ? min(left, kWarpSize) : left, is_not_past);
  const auto words =
      reinterpret_cast<const FullVec<uint32_t>*>(marks.words + next * Marks::kGroupWords)[lane_index()];
  uint32_t first = UINT32_MAX;
#pragma unroll
  for (int i = words.kSize - 1; i >= 0; --i) {
    if (words[i]) first = (lane_index() * words.kSize + i) * 32 + __ffs(words[i]) - 1;
  }
  return next * Marks::kGroupSize + warp_min(first);
}

template <class Bits>
__global__ __launch_bounds__(kThreads) void runs_kernel(Needed needed, const Bits* __restrict__ keys,
                                                        int64_t length, Order order, Marks marks,
                                                        Results results) {
  if (needed && !*needed) return;
  __shared__ MarkGroup own;
  __shared__ uint16_t heads[Marks::kGroupSize];
  const int64_t total = *results.count;
  for (int64_t group = blockIdx.x; group * Marks::kGroupSize < length; group += gridDim.x) {
    const int64_t first = group * Marks::kGroupSize, start = marks.starts[group];
    const int count = (group + 1 < marks.groups ? marks.starts[group + 1] : total) - start;
    const int rows = clamp(results.size - start, 0, count), size = min(length - first, Marks::kGroupSize);
    if (rows == 0 && !results.inverse) continue;
    own.load(marks, group);
    if (results.inverse) {
      // The loads come in batches, since the compiler would not move one above a store that may alias it.
      constexpr int kBatch = 4;
#pragma unroll 1
      for (int offset = threadIdx.x; offset < size; offset += kBatch * kThreads) {
        int64_t positions[kBatch];
#pragma unroll
        for (int k = 0; k < kBatch; ++k) positions[k] = order[first + min(offset + k * kThreads, size - 1)];
#pragma unroll
        for (int k = 0; k < kBatch; ++k) {
          if (offset + k * kThreads < size)
            results.inverse[positions[k]] = start + own.marks_up_to(offset + k * kThreads) - 1;
        }
      }
    }
    if (rows == 0) continue;

    own.list(heads);
    if (results.counts && rows == count && warp_index() == warp_count() - 1) {
      const int64_t end = start + count == total ? length : next_head(marks, group, start + count);
      if (lane_index() == 0) results.counts[start + count - 1] = end - first - heads[count - 1];
    }
#pragma unroll 4
    for (int i = threadIdx.x; i < rows; i += kThreads) {
      if (results.values) static_cast<Bits*>(results.values)[start + i] = keys[first + heads[i]];
      if (results.counts && i + 1 < count) results.counts[start + i] = heads[i + 1] - heads[i];
      if (results.index) results.index[start + i] = order[first + heads[i]];
    }
  }
}

template <class Bits>
__global__ void pad_kernel(Results results, FillPattern fill) {
  const int64_t count = *results.count;
  if (results.values) pad<Bits>({results.values, results.size, fill}, count);
  if (results.counts) pad<int64_t>({results.counts, results.size}, count);
  if (results.index) pad<int64_t>({results.index, results.size, {UINT64_MAX}}, count);
}

}  // namespace

const int64_t* count_marks(Context& context, const Marks& marks, CountTarget total) {
  static_assert(ItemGroups<uint32_t>::kSize == Marks::kGroupWords);
  const ItemGroups<uint32_t> groups(marks.words, marks.groups * Marks::kGroupWords);
  return find_offsets<uint32_t, uint64_t>(context, groups, CountMarks{}, total).starts;
}

void mark_heads(Context& context, Needed needed, const FlatKeys& keys, const Marks& marks) {
  visit_width(width_of(keys.dtype), [&]<class Bits>(Bits) {
    const int64_t threads = marks.groups * Marks::kGroupSize / (kVectorsPerLane * FullVec<Bits>::kSize);
    launch<heads_kernel<Bits>>(context, grid_stride_shape(threads, kThreads), needed, TypedKeys<Bits>(keys),
                               marks);
  });
}

void write_marked_runs(Context& context, Needed needed, const SortedKeys& sorted, const Marks& marks,
                       const Results& results) {
  const FlatKeys& keys = sorted.keys;
  if (results.inverse && sorted.order && !needed) ready_for_scatter(context, results.inverse, keys.length);
  visit_width(width_of(keys.dtype), [&]<class Bits>(Bits) {
    launch<runs_kernel<Bits>>(context, MarkGroup::shape(marks), needed, static_cast<const Bits*>(keys.data),
                              keys.length, sorted.order, marks, results);
  });
}

void pad_results(Context& context, const Results& results, int width, FillPattern fill) {
  visit_width(width, [&]<class Bits>(Bits) {
    launch<pad_kernel<Bits>>(context, {blocks_to_pad(results.size * sizeof(int64_t), kThreads), kThreads},
                             results, fill);
  });
}

}  // namespace gpuops::unique
