// Sorts rows that fit in shared memory, in one launch that reads and writes them once.
//
// Only the ordered keys are sorted, with their positions. The keys themselves, and any payload, are then
// fetched by position, so one kernel serves every dtype of a width and every payload.
#include "device/block/radix_sort.cuh"
#include "device/block/sort.cuh"
#include "device/launch.cuh"
#include "sort/cuda/key_arrays.cuh"
#include "sort/cuda/methods.cuh"

namespace gpuops::sort {
namespace {

// A block takes as many rows as it can give a thread for each key.
template <class Key, bool kIsStrided>
__global__ __launch_bounds__(kTinyRowThreads) void tiny_rows_kernel(KeyArrays<Key> arrays, EvenRows rows,
                                                                    int64_t row_stride) {
  __shared__ Register<Key> ordered[kTinyRowThreads];
  const int length = rows.length, rows_in_block = kTinyRowThreads / length, position = threadIdx.x % length;
  const int64_t row = int64_t(blockIdx.x) * rows_in_block + threadIdx.x / length;
  const int64_t stride = kIsStrided ? row_stride : 1, column = row % stride;
  const int64_t start = rows.start(row - column) + column;
  const bool has_key = threadIdx.x < rows_in_block * length && row < rows.count;
  const Key key = has_key ? arrays.input[start + position * stride] : 0;
  ordered[threadIdx.x] = arrays.field(key);
  __syncthreads();
  if (!has_key) return;
  const int slot = rank_by_counting(ordered + threadIdx.x - position, length, position);
  arrays.write(key, start + position * stride, start + slot * stride, position);
}

struct ShortRow {
  int64_t start, stride, first_index;
  int length;
};

template <class Key, bool kHasManyWarps>
__device__ __forceinline__ void sort_by_block(const KeyArrays<Key>& arrays, const ShortRow& row) {
  const Key* keys = arrays.input + row.start;
  const BlockRadixSort<Key> block(row.length, warp_count());
  const uint16_t* positions = block.template sort<kHasManyWarps>(
      [&](int position) { return arrays.field(keys[position * row.stride]); });
#pragma unroll 4
  for (uint32_t slot = threadIdx.x; slot < row.length; slot += blockDim.x) {
    const int position = positions[slot];
    arrays.write(keys[position * row.stride], row.start + position * row.stride,
                 row.start + slot * row.stride, row.first_index + position);
  }
}

constexpr int kMostWarps = 32;

template <bool kHasManyWarps>
constexpr int kMostThreads = (kHasManyWarps ? kMostWarps : tuning::kMostWarpsScannedByOne) * kWarpSize;

template <class Key, bool kHasManyWarps>
__global__ __launch_bounds__(kMostThreads<kHasManyWarps>) void short_rows_kernel(KeyArrays<Key> arrays,
                                                                                 int length,
                                                                                 uint32_t stride) {
  const uint32_t column = blockIdx.x % stride;
  sort_by_block<Key, kHasManyWarps>(arrays,
                                    {int64_t(blockIdx.x - column) * length + column, stride, 0, length});
}

template <class Key, bool kHasManyWarps>
__global__ __launch_bounds__(kMostThreads<kHasManyWarps>, 1) void short_segments_kernel(KeyArrays<Key> arrays,
                                                                                        SegmentList list) {
  for (uint32_t i = blockIdx.x, count = list.size(); i < count; i += gridDim.x) {
    const auto [start, length] = list.entries[i];
    sort_by_block<Key, kHasManyWarps>(arrays, {start, 1, start, int(length)});
    __syncthreads();
  }
}

// Calls `visit(key, has_many_warps, threads, shared_bytes)` for the block that sorts `length` keys.
template <class Visit>
void visit_block(const Keys& keys, int length, int keys_per_lane, Visit visit) {
  const int warps = min(ceil_div(length, keys_per_lane * kWarpSize), kMostWarps);
  visit_width(width_of(keys.dtype), [&]<class Key>(Key key) {
    visit_flag(warps > tuning::kMostWarpsScannedByOne, [&](auto has_many_warps) {
      visit(key, has_many_warps, warps * kWarpSize, BlockRadixSort<Key>(length, warps).shared_bytes());
    });
  });
}

}  // namespace

void sort_tiny_rows(Context& context, const Keys& keys, int64_t stride, const Payload& payload) {
  const int64_t blocks = ceil_div(keys.rows.count, kTinyRowThreads / keys.rows.length);
  visit_width(width_of(keys.dtype), [&]<class Key>(Key) {
    visit_flag(stride > 1, [&](auto is_strided) {
      launch<tiny_rows_kernel<Key, is_strided>>(context, {blocks, kTinyRowThreads},
                                                KeyArrays<Key>(keys, payload), keys.rows, stride);
    });
  });
}

int longest_short_row(int key_bytes) {
  return visit_width(key_bytes, []<class Key>(Key) {
    return BlockRadixSort<Key>::capacity_in(current_device().shared_per_block - kStaticSharedBytes,
                                            kMostWarps);
  });
}

void sort_short_rows(Context& context, const Keys& keys, int64_t stride, const Payload& payload) {
  const int length = keys.rows.length;
  const bool are_many = keys.rows.count > current_device().multiprocessors;
  visit_block(keys, length, are_many ? tuning::kKeysPerLaneOfManyRows : tuning::kKeysPerLaneOfFewRows,
              [&]<class Key>(Key, auto has_many_warps, int threads, int bytes) {
                launch<short_rows_kernel<Key, has_many_warps>>(context, {keys.rows.count, threads, bytes},
                                                               KeyArrays<Key>(keys, payload), length,
                                                               uint32_t(stride));
              });
}

void sort_short_segments(Context& context, const Keys& keys, const SegmentList& list, int longest,
                         const Payload& payload) {
  visit_block(keys, longest, tuning::kKeysPerLaneOfSegments,
              [&]<class Key>(Key, auto has_many_warps, int threads, int bytes) {
                const int64_t blocks =
                    min(list.capacity, 4 * current_device().resident_blocks(threads, bytes));
                launch<short_segments_kernel<Key, has_many_warps>>(context, {blocks, threads, bytes},
                                                                   KeyArrays<Key>(keys, payload), list);
              });
}

}  // namespace gpuops::sort
