// The kernels that sort buckets (bucket_sort.cuh). They differ in where a block's bucket comes from: a
// partition, a whole row, or a segment of ragged rows.
#pragma once

#include "sort/cuda/bucket_sort.cuh"
#include "sort/cuda/methods.cuh"

namespace gpuops::sort {

template <class Key, class Value>
using LargeBucketSort = BucketSort<Key, Value, tuning::large_bucket(sizeof(Record<Key, Value>))>;

template <class Key>
using SmallBucketSort = BucketSort<Key, NoValue, tuning::kSmallBucket>;

template <class Key, class Value>
struct BucketJob {
  using Item = Record<Key, Value>;
  static constexpr int kThreads = LargeBucketSort<Key, Value>::kThreads;

  RecordRows<Key, Value> rows;
  // The first of two partitions makes the parts, and the last the buckets. With no partition, a row is a
  // bucket.
  Buckets<Item> parts, buckets;
  uint32_t count;
  DeviceChoice* choice;
  uint32_t prefetched_ahead;  // In buckets.

  __device__ uint32_t filled_slots(uint32_t bucket) const {
    return buckets.memory ? buckets.fills[bucket].slots : rows.length;
  }

  __device__ void prefetch(uint32_t bucket) const {
    buckets.memory ? prefetch_to_l2(buckets.slots_of(bucket), filled_slots(bucket))
                   : rows.prefetch(rows.start(bucket), rows.length);
  }

  // Starts to load a bucket. Returns this thread's share of the number of records in the row's earlier
  // buckets.
  __device__ uint32_t load(uint32_t bucket, uint32_t slots, Item* items, int64_t& row_start) const {
    if (!buckets.memory) {
      if (threadIdx.x == 0) row_start = rows.start(bucket);
#pragma unroll 4
      for (int i = threadIdx.x; i < slots; i += kThreads) items[i] = rows.read(rows.start(bucket), i);
      return 0;
    }
    using Moved = Unit<kVectorBytes>;
    const Moved* source = reinterpret_cast<const Moved*>(buckets.slots_of(bucket));
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < slots * uint32_t(sizeof(Item)) / kVectorBytes; i += kThreads)
      copy_async(reinterpret_cast<Moved*>(items) + i, source + i);
    commit_copies();

    const uint32_t back = threadIdx.x + 1;
    if (back >= max(buckets.ways, parts.ways)) return 0;  // Most warps skip the divisions.
    const uint32_t part = bucket / buckets.ways, row = part / parts.ways;
    if (threadIdx.x == 0) row_start = rows.start(row);
    return (back <= bucket - part * buckets.ways ? buckets.fills[bucket - back].records : 0) +
           (back <= part - row * parts.ways ? parts.fills[part - back].records : 0);
  }
};

// Blocks take buckets by ticket, so that the grid is small, and exits quickly if another method was chosen.
template <class Key, class Value>
__global__ __launch_bounds__(BucketJob<Key, Value>::kThreads,
                             2) void bucket_sort_kernel(const __grid_constant__ BucketJob<Key, Value> job) {
  await_turn_in_chain();
  if (job.choice && !job.choice->is_for_block(kSampleSort)) return;
  const LowHalves halves = job.choice ? job.choice->low_halves : LowHalves{};
  __shared__ uint32_t next[2];
  for (uint32_t number = blockIdx.x, turn = 0; number < job.count; number = next[turn], turn ^= 1) {
    const auto look_ahead = [&] {
      if (threadIdx.x != job.kThreads - 1) return;
      const uint32_t ahead = number + job.prefetched_ahead;
      const uint32_t taken =
          gridDim.x < job.count ? gridDim.x + atomicInc(&job.choice->ticket, job.count - 1) : job.count;
      if (ahead < job.count) job.prefetch(job.buckets.first + ahead);
      next[turn] = taken;
    };
    const uint32_t bucket = job.buckets.first + number, slots = job.filled_slots(bucket);
    if (slots == 0) {
      look_ahead(), __syncthreads();
      continue;
    }
    const auto load = [&](Record<Key, Value>* items, int64_t& row_start) {
      const uint32_t before = job.load(bucket, slots, items, row_start);
      return look_ahead(), before;
    };
    LargeBucketSort<Key, Value>(job.rows, job.buckets.capacity, slots).run(load, halves);
  }
}

// The segments are parts of one row, and indices are positions in that row.
template <class Key>
__global__ __launch_bounds__(SmallBucketSort<Key>::kThreads, 4) void segment_buckets_kernel(
    const __grid_constant__ RecordRows<Key, NoValue> row, SegmentList list) {
  for (uint32_t i = blockIdx.x, count = list.size(); i < count; i += gridDim.x) {
    const SegmentList::Segment segment = list.entries[i];
    SmallBucketSort<Key>(row, tuning::kSmallBucket.records, segment.length)
        .run([&](Record<Key, NoValue>* items, int64_t& first_output) {
          if (threadIdx.x == 0) first_output = segment.start;
          constexpr int kItems = tuning::kSmallBucket.records / tuning::kSmallBucket.threads;
          Record<Key, NoValue> loaded[kItems];
          const uint32_t last = segment.length - 1;
#pragma unroll
          for (int k = 0; k < kItems; ++k)
            loaded[k] = row.read(0, segment.start + min(threadIdx.x + k * blockDim.x, last));
#pragma unroll
          for (int k = 0; k < kItems; ++k) items[threadIdx.x + k * blockDim.x] = loaded[k];
          return 0;
        });
  }
}

}  // namespace gpuops::sort
