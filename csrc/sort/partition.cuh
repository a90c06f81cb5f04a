// Divides records among buckets by splitters, in no particular order within a bucket.
//
// A block takes a tile of a part, which is a row or a bucket of an earlier partition, and
//   1. finds each record's bucket in a tree of the splitters, and counts;
//   2. claims a run of slots in each bucket's room, with one global atomic;
//   3. stages the records by bucket in shared memory, and copies the runs out.
// No block waits for another. If a room overflows, the sweeps take over.
#pragma once

#include "device/atomic.cuh"
#include "device/bulk_copy.cuh"
#include "sort/records.cuh"
#include "sort/tuning.h"
#include "sort/verdict.cuh"

namespace gpuops::sort {

template <class Key, class Value>
struct Partition {
  RecordRows<Key, Value> rows;
  Buckets<Record<Key, Value>> from, to;  // Without `from`, the parts are the rows.
  const Rank<Key>* splitters;            // Bucket b starts at splitters[b * splitter_step].
  uint32_t splitter_step, first_part, tiles_per_part, tiles;
  Verdict* verdict;
  uint32_t ahead;
};

template <class Key, class Value>
class PartitionTile {
  using Item = Record<Key, Value>;
  static constexpr int kItems = tuning::partition_tile(sizeof(Item)).keys_per_thread;
  static constexpr int kWays = tuning::kMostWays;

 public:
  static constexpr int kThreads = tuning::partition_tile(sizeof(Item)).threads, kSize = kThreads * kItems;
  static_assert(kThreads >= kWays, "A thread looks after a bucket.");

  // In shared memory. Node n of a tree has the children 2n and 2n + 1, so the top levels share no bank.
  struct Storage {
    Item staged[kSize + kWays * (Item::kMultiple - 1)];
    Rank<Key> tree[kWays];
    Key tree_of_places[kWays];
    uint32_t slots[kWays];
  };

  __device__ PartitionTile(const Partition<Key, Value>& job, uint32_t tile)
      : job_(job),
        shared_(*dynamic_shared<Storage>()),
        part_(job.first_part + tile / job.tiles_per_part),
        first_(tile % job.tiles_per_part * kSize),
        size_(int(job.from.rooms ? job.from.fills[part_].slots : job.rows.length) - int(first_)) {}

  __device__ void prefetch() const {
    if (size_ <= 0) return;
    job_.from.rooms ? prefetch_to_l2(job_.from.room(part_) + first_, min(size_, kSize))
                    : job_.rows.prefetch(job_.rows.start(part_) + first_, min(size_, kSize));
  }

  template <class WhileLoading>
  __device__ void run(WhileLoading while_loading) const {
    if (size_ <= 0) return while_loading(), __syncthreads();
    Item items[kItems];
    load(items);
    while_loading();
    uint32_t bucket_pairs[kItems / 2];
    if (plant_tree())
      classify(items, bucket_pairs, [&](const Rank<Key>& rank, int node) { return rank < shared_.tree[node]; });
    else
      classify(items, bucket_pairs,
               [&](const Rank<Key>& rank, int node) { return rank.place < shared_.tree_of_places[node]; });
    await_bulk_copies();  // Of the tile before.
    __syncthreads();
    write(items, bucket_pairs);
  }

 private:
  __device__ int depth() const { return 32 - __clz(job_.to.ways - 1); }

  __device__ void load(Item (&items)[kItems]) const {
    const auto load_by = [&](auto read) {
#pragma unroll
      for (int k = 0; k < kItems; ++k) {
        items[k] = Item::padding();
        if (k * kThreads < size_ - int(threadIdx.x)) items[k] = read(k * kThreads);
      }
    };
    const uint32_t mine = first_ + threadIdx.x;
    if (job_.from.rooms)
      load_by([source = job_.from.room(part_) + mine](int offset) { return Item::streamed_from(source + offset); });
    else
      load_by([&, start = job_.rows.start(part_)](int offset) { return job_.rows.read(start, mine + offset); });
  }

  // Returns whether any splitter divides the copies of a key. If none does, places alone decide.
  __device__ bool plant_tree() const {
    const int node = threadIdx.x;
    Rank<Key> splitter{0, ~Key(0)};
    if (node > 0 && node >> depth() == 0) {
      const int level = 31 - __clz(node), way = (2 * (node - (1 << level)) + 1) << (depth() - 1 - level);
      if (way < job_.to.ways) splitter = job_.splitters[(part_ * job_.to.ways + way) * job_.splitter_step];
      // The tree is filled up with splitters that only the very last place reaches.
      shared_.tree[node] = way < job_.to.ways ? splitter : Rank<Key>{UINT32_MAX, ~Key(0)};
      shared_.tree_of_places[node] = splitter.place;
    }
    if (node < kWays) shared_.slots[node] = 0;
    return __syncthreads_or(splitter.index != 0);
  }

  template <class GoesLeft>
  __device__ void classify(const Item (&items)[kItems], uint32_t (&bucket_pairs)[kItems / 2],
                           GoesLeft goes_left) const {
    constexpr int kAtOnce = 4;  // Searches in flight.
    static_assert(kItems % kAtOnce == 0);
#pragma unroll
    for (int first = 0; first < kItems; first += kAtOnce) {
      Rank<Key> ranks[kAtOnce];
      uint32_t nodes[kAtOnce];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) ranks[i] = job_.rows.rank_of(items[first + i]), nodes[i] = 1;
#pragma unroll 2
      for (int level = depth(); level > 0; --level) {
#pragma unroll
        for (int i = 0; i < kAtOnce; ++i) nodes[i] = 2 * nodes[i] + !goes_left(ranks[i], nodes[i]);
      }
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        const uint32_t bucket = min(nodes[i] - (1 << depth()), job_.to.ways - 1);
        if (!items[first + i].is_padding()) atomicAdd(&shared_.slots[bucket], 1);
        uint32_t& pair = bucket_pairs[(first + i) / 2];
        pair = i % 2 ? pair | bucket << 16 : bucket;
      }
    }
  }

  __device__ void write(const Item (&items)[kItems], const uint32_t (&bucket_pairs)[kItems / 2]) const {
    const uint32_t way = threadIdx.x, bucket = part_ * job_.to.ways + way;
    const uint32_t records = way < kWays ? shared_.slots[way] : 0, slots = round_up(records, Item::kMultiple);
    uint32_t in_room = 0;
    if (records > 0)
      in_room = atomic_add(reinterpret_cast<uint64_t*>(job_.to.fills + bucket), uint64_t(records) << 32 | slots);
    const uint32_t in_tile = block_sum_before<kThreads>(slots);
    if (way < kWays) shared_.slots[way] = in_tile;
    for (uint32_t i = records; i < slots; ++i) shared_.staged[in_tile + i] = Item::padding();
    __syncthreads();
#pragma unroll
    for (int k = 0; k < kItems; ++k) {
      if (items[k].is_padding()) continue;
      shared_.staged[atomicAdd(&shared_.slots[uint16_t(bucket_pairs[k / 2] >> k % 2 * 16)], 1)] = items[k];
    }
    sync_before_bulk_copies();
    const bool fits = in_room + slots <= job_.to.capacity;
    if (!fits) job_.verdict->give_up(kSampleSort);
    start_bulk_copy(job_.to.room(bucket) + in_room, shared_.staged + in_tile, fits ? slots * sizeof(Item) : 0);
  }

  const Partition<Key, Value>& job_;
  Storage& shared_;
  uint32_t part_, first_;
  int size_;  // From `first_` to the end of the part.
};

template <class Key, class Value>
__global__ __launch_bounds__(PartitionTile<Key, Value>::kThreads,
                             2) void partition_kernel(const __grid_constant__ Partition<Key, Value> job) {
  work_through<PartitionTile<Key, Value>>(job, job.tiles);
  await_bulk_copies();
}

}  // namespace gpuops::sort
