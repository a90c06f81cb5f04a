// Divides records among buckets by splitters, in no particular order within a bucket.
//
// A block takes a tile of a part, which is a row or a bucket of an earlier partition, and
//   1. finds each record's bucket in a tree of the splitters, and counts;
//   2. claims a run of slots in each bucket, with one global atomic;
//   3. stages the records by bucket in shared memory, and copies the runs out.
// No block waits for another. If a bucket overflows, the sample sort gives up, and the radix sort runs.
#pragma once

#include "device/atomic.cuh"
#include "device/block/scan.cuh"
#include "device/bulk_copy.cuh"
#include "device/counting.cuh"
#include "sort/cuda/device_choice.cuh"
#include "sort/cuda/records.cuh"
#include "sort/cuda/tuning.h"

namespace gpuops::sort {

template <class Key, class Value>
struct Partition {
  RecordRows<Key, Value> rows;
  Buckets<Record<Key, Value>> from, to;  // Without `from`, the parts are the rows.
  const SortKey<Key>* splitters;         // Bucket b starts at splitters[b * splitter_step].
  uint32_t splitter_step, first_part, tiles_per_part;
  DeviceChoice* choice;
  uint32_t prefetched_ahead;  // In tiles.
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
    SortKey<Key> tree[kWays];
    Key narrow_tree[kWays];  // This has the ordered keys alone, or the indices alone.
    uint32_t slots[kWays];
  };

  __device__ PartitionTile(const Partition<Key, Value>& job, uint32_t tile)
      : job_(job),
        shared_(*dynamic_shared<Storage>()),
        part_(job.first_part + tile / job.tiles_per_part),
        first_(tile % job.tiles_per_part * kSize),
        size_(int(job.from.memory ? job.from.fills[part_].slots : job.rows.length) - int(first_)) {}

  __device__ void prefetch() const {
    if (size_ <= 0) return;
    job_.from.memory ? prefetch_to_l2(job_.from.slots_of(part_) + first_, min(size_, kSize))
                     : job_.rows.prefetch(job_.rows.start(part_) + first_, min(size_, kSize));
  }

  __device__ void run() const {
    if (size_ <= 0) return;
    Item items[kItems];
    load(items);
    uint32_t bucket_pairs[kItems / 2];
    const Search search = load_tree();
    if (search == Search::kByKey) {
      classify(items, bucket_pairs, [](const SortKey<Key>& of) { return of.key; }, shared_.narrow_tree);
    } else if (kHasSearchByIndex && search == Search::kByIndex) {
      const auto number_of = [key = shared_.tree[1].key](const SortKey<Key>& of) -> Key {
        return of.key < key ? 0 : of.key > key ? UINT32_MAX : of.index + 1;
      };
      classify(items, bucket_pairs, number_of, shared_.narrow_tree);
    } else {
      classify(items, bucket_pairs, [](const SortKey<Key>& of) { return of; }, shared_.tree);
    }
    __syncthreads();
    write(items, bucket_pairs);
  }

 private:
  // Reading the tree is most of the work, and a whole SortKey is twice as wide as either half. So the search
  // compares keys alone if no splitter's index matters to this tile, or indices alone if all splitters have
  // one key.
  enum class Search { kByKey, kByIndex, kByBoth };
  static constexpr bool kHasSearchByIndex = sizeof(Key) == 4;  // Wider keys leave it no registers.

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
    if (job_.from.memory)
      load_by([source = job_.from.slots_of(part_) + mine](int offset) {
        return Item::streamed_from(source + offset);
      });
    else
      load_by(
          [&, start = job_.rows.start(part_)](int offset) { return job_.rows.read(start, mine + offset); });
  }

  // Loads the splitters into the trees, and chooses the search. It ends with a barrier.
  __device__ Search load_tree() const {
    const int node = threadIdx.x, level = 31 - __clz(node);
    const bool is_node = node > 0 && level < depth();
    const int way = is_node ? (2 * (node - (1 << level)) + 1) << (depth() - 1 - level) : kWays;
    const bool is_splitter = way < job_.to.ways;
    // The tree is filled up with splitters that no record reaches.
    SortKey<Key> splitter{UINT32_MAX, ~Key(0)};
    if (is_splitter) splitter = job_.splitters[(part_ * job_.to.ways + way) * job_.splitter_step];

    // The indices in a row's tile are consecutive, and so nearly always all on one side of a splitter's.
    const bool is_in_row = !job_.from.memory;
    const bool is_before = splitter.index <= (is_in_row ? first_ : 0);
    const bool is_after = is_in_row && splitter.index >= first_ + kSize && splitter.key != ~Key(0);
    if (is_node) shared_.tree[node] = splitter, shared_.narrow_tree[node] = splitter.key + is_after;
    if (node < kWays) shared_.slots[node] = 0;
    if (__syncthreads_and(!is_splitter || is_before || is_after)) return Search::kByKey;

    if (!kHasSearchByIndex) return Search::kByBoth;
    if (is_node) shared_.narrow_tree[node] = is_splitter ? splitter.index + 1 : UINT32_MAX;
    return __syncthreads_and(!is_splitter || splitter.key == shared_.tree[1].key) ? Search::kByIndex
                                                                                  : Search::kByBoth;
  }

  // Finds and counts each record's bucket. The tree holds what `number_of` makes of each splitter.
  template <class NumberOf, class Number>
  __device__ void classify(Item (&items)[kItems], uint32_t (&bucket_pairs)[kItems / 2], NumberOf number_of,
                           const Number* tree) const {
    constexpr uint32_t kNodeBytes = sizeof(Number);
    constexpr int kAtOnce = sizeof(Item) > 16 ? 2 : 4;  // Searches in flight.
    constexpr int kLevelsAtOnce = sizeof(Key) == 4 ? 2 : 1;
    static_assert(kItems % kAtOnce == 0);
    // Otherwise the compiler would compute all ordered keys before the choice of search, and spill.
#pragma unroll
    for (Item& item : items) item.hide();
#pragma unroll
    for (int first = 0; first < kItems; first += kAtOnce) {
      Number numbers[kAtOnce];
      uint32_t nodes[kAtOnce];  // As offsets in bytes.
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i)
        numbers[i] = number_of(job_.rows.sort_key_of(items[first + i])), nodes[i] = kNodeBytes;
#pragma unroll kLevelsAtOnce
      for (int level = depth(); level > 0; --level) {
#pragma unroll
        for (int i = 0; i < kAtOnce; ++i) {
          const Number splitter =
              *reinterpret_cast<const Number*>(reinterpret_cast<const char*>(tree) + nodes[i]);
          count_if(!(numbers[i] < splitter), nodes[i] *= 2, kNodeBytes);
        }
      }
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        const uint32_t bucket = min(nodes[i] / kNodeBytes - (1 << depth()), job_.to.ways - 1);
        if (!items[first + i].is_padding()) atomicAdd(&shared_.slots[bucket], 1);
        uint32_t& pair = bucket_pairs[(first + i) / 2];
        pair = i % 2 ? pair | bucket << 16 : bucket;
      }
    }
  }

  // Atomics on one counter are served one by one. A bucket that two neighbouring lanes share is likely the
  // commonest, and one lane claims the slots for all that have it.
  __device__ uint32_t claim_together(uint32_t bucket, bool is_record) const {
    if (!is_record) bucket = kWays + lane_index();
    const int leader = __ffs(__ballot_sync(kAllLanes, bucket == shuffle_xor(bucket, 1)) | 1u << 31) - 1;
    const bool is_pooled = bucket == shuffle(bucket, leader);
    const uint32_t pooled = __ballot_sync(kAllLanes, is_pooled);
    const bool claims = is_record && (!is_pooled || lane_index() == leader);
    const uint32_t slot = claims ? atomicAdd(&shared_.slots[bucket], is_pooled ? __popc(pooled) : 1) : 0;
    const uint32_t of_leader = shuffle(slot, leader);
    return is_pooled ? of_leader + __popc(pooled & lanes_below()) : slot;
  }

  // Steps 2 and 3. Runs are padded to whole vectors, so that each can be one bulk copy.
  __device__ void write(const Item (&items)[kItems], const uint32_t (&bucket_pairs)[kItems / 2]) const {
    const uint32_t way = threadIdx.x, bucket = part_ * job_.to.ways + way;
    const uint32_t records = way < kWays ? shared_.slots[way] : 0, slots = round_up(records, Item::kMultiple);
    uint32_t in_bucket = 0;
    if (records > 0)
      in_bucket =
          atomic_add(reinterpret_cast<uint64_t*>(job_.to.fills + bucket), uint64_t(records) << 32 | slots);
    const uint32_t in_tile = block_scan_unguarded<kThreads>(slots).before;
    if (way < kWays) shared_.slots[way] = in_tile;
    for (uint32_t i = records; i < slots; ++i) shared_.staged[in_tile + i] = Item::padding();
    visit_flag(__syncthreads_or(records > kSize * tuning::kLeastCrowdedShare), [&](auto is_crowded) {
#pragma unroll
      for (int k = 0; k < kItems; ++k) {
        const uint32_t own = uint16_t(bucket_pairs[k / 2] >> k % 2 * 16);
        const bool is_record = !items[k].is_padding();
        const uint32_t slot = is_crowded  ? claim_together(own, is_record)
                              : is_record ? atomicAdd(&shared_.slots[own], 1)
                                          : 0;
        if (is_record) shared_.staged[slot] = items[k];
      }
    });
    sync_before_bulk_copies();
    const bool fits = in_bucket + slots <= job_.to.capacity;
    if (!fits) job_.choice->give_up(kSampleSort);
    start_bulk_copy(job_.to.slots_of(bucket) + in_bucket, shared_.staged + in_tile,
                    fits ? slots * sizeof(Item) : 0);
  }

  const Partition<Key, Value>& job_;
  Storage& shared_;
  uint32_t part_, first_;
  int size_;  // From `first_` to the end of the part.
};

template <class Key, class Value>
__global__ __launch_bounds__(PartitionTile<Key, Value>::kThreads,
                             2) void partition_kernel(const __grid_constant__ Partition<Key, Value> job) {
  using Tile = PartitionTile<Key, Value>;
  await_turn_in_chain();
  if (!job.choice->is_for_block(kSampleSort)) return;
  if (const uint32_t ahead = blockIdx.x + job.prefetched_ahead;
      threadIdx.x == Tile::kThreads - 1 && ahead < gridDim.x)
    Tile(job, ahead).prefetch();
  Tile(job, blockIdx.x).run();
  await_bulk_copies();
}

}  // namespace gpuops::sort
