// The sample sort takes two or three passes over long rows, however wide the keys and however distributed.
//
//   1. A sample of each row is sorted, by this same method. Every 64th key of it becomes a *splitter*, so the
//      splitters divide the row into *buckets* of about one size.
//   2. A partition (partition.cuh) moves each record into its bucket. A row with more buckets than one
//      partition can make is first divided into *parts* in the same way.
//   3. A block sorts each bucket on chip (bucket_sort.cuh), into the output.
//
// Buckets have a fixed capacity, twice their mean size, so nothing has to be counted first. The sample only
// decides how full they get. If one overflows, the radix sort sorts the input afresh.
#pragma once

#include <cmath>

#include "device/launch.cuh"
#include "sort/cuda/bucket_kernels.cuh"
#include "sort/cuda/methods.cuh"
#include "sort/cuda/partition.cuh"

namespace gpuops::sort {

// The sample has one key from each of `size` even stretches of a row. So ties are in the same order in the
// sample as in the row.
struct Sample {
  EvenRows rows;
  uint32_t size;

  __device__ uint32_t index_of(uint32_t row, uint32_t i) const {
    return i * rows.length / size + __umulhi(hash(uint32_t(row * size + i)), uint32_t(rows.length) / size);
  }
};

// This kernel also clears the fills, which saves a launch.
template <class Key>
__global__ void draw_kernel(Sample sample, const Key* keys, Key* drawn, Fill* fills, uint32_t fill_count,
                            const DeviceChoice* choice) {
  await_turn_in_chain();
  if (!choice->is(kSampleSort)) return;
  for (int64_t i = grid_thread_index(); i < sample.rows.count * sample.size; i += grid_thread_count()) {
    const uint32_t row = uint32_t(i) / sample.size;
    drawn[i] = keys[sample.rows.start(row) + sample.index_of(row, i - row * sample.size)];
    if (i < fill_count) fills[i] = {};
  }
}

// A splitter keeps its index only where its key has many copies. Elsewhere partitions need not compare
// indices.
template <class Key>
__global__ void splitters_kernel(Sample sample, BitField<Key> field, const Key* sorted, const uint32_t* order,
                                 SortKey<Key>* splitters, const DeviceChoice* choice) {
  await_turn_in_chain();
  if (!choice->is(kSampleSort)) return;
  const uint32_t per_row = sample.size / tuning::kSamplesPerBucket;
  for (int64_t i = grid_thread_index(); i < sample.rows.count * per_row; i += grid_thread_count()) {
    if (uint32_t(i) % per_row == 0) continue;  // A row's first bucket needs no splitter.
    const int64_t at = i * tuning::kSamplesPerBucket;
    const Key key = field(sorted[at]);
    const bool has_copies = field(sorted[at - tuning::kCopiesInSample]) == key;
    splitters[i] = {has_copies ? sample.index_of(uint32_t(i) / per_row, order[at]) : 0, key};
  }
}

template <class Key, class Value>
class SampleSort {
  using Item = Record<Key, Value>;
  using Tile = PartitionTile<Key, Value>;
  using Bucket = LargeBucketSort<Key, Value>;

 public:
  static uint32_t capacity() {
    const Device& device = current_device();
    const int beside_another = Bucket::capacity_in(device.shared_for_each_of(2));
    return beside_another >= tuning::kLeastInBucket ? beside_another
                                                    : Bucket::capacity_in(device.shared_per_block);
  }

  static bool can_sort(const EvenRows& rows) {
    // The sample is sorted without values, in tiles of more records, which may take more memory.
    constexpr int kTileBytes =
        max(sizeof(typename Tile::Storage), sizeof(typename PartitionTile<Key, NoValue>::Storage));
    return kTileBytes + kStaticSharedBytes <= current_device().shared_per_block &&
           rows.length <= int64_t(tuning::kMostWays) * tuning::kMostWays * mean_bucket() &&
           rows.elements() <= tuning::kMostSampleSorted;
  }

  static uint32_t buckets_for(int64_t length) {
    return length <= capacity() ? 1 : ceil_div(length, mean_bucket());
  }

  SampleSort(const EvenRows& rows, uint32_t buckets, bool has_two_partitions) : rows_(rows), ways_(buckets) {
    if (!has_two_partitions) return;
    part_ways_ = std::ceil(std::sqrt(buckets));
    ways_ = max(ceil_div(buckets, part_ways_), 2);
    const double mean = double(rows.length) / part_ways_;
    const double spread = tuning::kSpreadsOfCapacity * mean / std::sqrt(ways_ * tuning::kSamplesPerBucket);
    const int64_t padding = ceil_div(rows.length, Tile::kSize) * (Item::kMultiple - 1);
    part_capacity_ = round_up(int64_t(mean + spread) + padding, kSharedAlignment);
  }

  int partitions() const { return (ways_ > 1) + (part_ways_ > 1); }

  // The sample's sort has ended before this one needs its memory, and so may use that too.
  int64_t scratch_bytes() const {
    if (partitions() == 0) return 0;
    return max((lead() + parts() * part_capacity_) * sizeof(Item), of_sample().scratch_bytes());
  }

  void run(Context& context, const Keys& keys, const Payload& payload, void* scratch,
           DeviceChoice* choice) const {
    const RecordRows<Key, Value> rows(keys, payload);
    Buckets<Item> parts{.ways = 1}, buckets{.ways = ways_, .capacity = capacity()};
    const uint32_t ahead = tuning::bucket_prefetch_distance(current_device().multiprocessors);
    const auto sort_buckets = [&](uint32_t count) {
      const int bytes = Bucket::bytes_for(buckets.capacity);
      const int64_t blocks = choice ? min<int64_t>(count, 2 * current_device().multiprocessors) : count;
      launch<bucket_sort_kernel<Key, Value>>(
          context, dependent({blocks, Bucket::kThreads, bytes}),
          BucketJob<Key, Value>{rows, parts, buckets, count, choice, ahead});
    };
    if (partitions() == 0) return sort_buckets(rows_.count);

    const uint32_t part_count = this->parts(), fill_count = part_count * (ways_ + 1);
    buckets.memory = static_cast<Item*>(scratch);
    buckets.fills = context.scratch<Fill>(fill_count);
    const SortKey<Key>* splitters =
        choose_splitters(context, keys, buckets.fills, fill_count, scratch, choice);
    const auto partition = [&](Buckets<Item> from, Buckets<Item> to, uint32_t step, uint32_t first,
                               uint32_t count) {
      const uint32_t per_part = ceil_div<int64_t>(from.memory ? from.capacity : rows_.length, Tile::kSize);
      launch<partition_kernel<Key, Value>>(
          context, dependent({count * per_part, Tile::kThreads, sizeof(typename Tile::Storage)}),
          Partition<Key, Value>{rows, from, to, splitters, step, first, per_part, choice, ahead});
    };
    if (partitions() == 2) {
      parts = {buckets.memory + lead(), buckets.fills + part_count * ways_, 0, part_ways_, part_capacity_};
      partition({}, parts, ways_, 0, rows_.count);
    }
    // Buckets are only half full, so memory for all of them would be large. Instead a batch of parts at a
    // time is divided and sorted, and the memory of those parts then also serves the next, larger batch.
    for (uint32_t first = 0, count; first < part_count; first += count) {
      count = min((lead() + int64_t(first) * part_capacity_) / slots_of_part(), part_count - first);
      buckets.first = first * ways_;
      partition(parts, buckets, 1, first, count);
      sort_buckets(count * ways_);
    }
  }

 private:
  // Padding takes more of a bucket where runs are padded to more records.
  static uint32_t mean_bucket() {
    return capacity() / 2 * (Item::kMultiple > 2 ? tuning::kShareBesidePadding : 1);
  }

  int64_t parts() const { return rows_.count * part_ways_; }
  int64_t slots_of_part() const { return int64_t(ways_) * capacity(); }

  // Returns the number of slots in front of the parts. The buckets of the first batch go there.
  int64_t lead() const {
    const int64_t most = tuning::kFirstBatchBytes / sizeof(Item);
    // Wide records get no more slots than there are keys, or they would take more memory than a radix sort.
    const int64_t wanted = partitions() == 1  ? 2 * most
                           : sizeof(Item) > 8 ? min(most, rows_.elements())
                                              : most;
    return clamp(wanted / slots_of_part(), 1, parts()) * slots_of_part();
  }

  Sample sample() const { return {rows_, part_ways_ * ways_ * tuning::kSamplesPerBucket}; }
  SampleSort<Key, NoValue> of_sample() const {
    const uint32_t buckets = SampleSort<Key, NoValue>::buckets_for(sample().size);
    return {{rows_.count, sample().size}, buckets, buckets > tuning::kMostWays};
  }

  const SortKey<Key>* choose_splitters(Context& context, Keys keys, Fill* fills, uint32_t fill_count,
                                       void* scratch, DeviceChoice* choice) const {
    const Key* input = static_cast<const Key*>(keys.input);
    keys.rows.length = sample().size;
    const int64_t count = keys.rows.elements(), splitter_count = count / tuning::kSamplesPerBucket;
    Key *drawn = context.scratch<Key>(2 * count), *sorted = drawn + count;
    uint32_t* order = context.scratch<uint32_t>(count);
    SortKey<Key>* splitters = context.scratch<SortKey<Key>>(splitter_count);
    launch<draw_kernel<Key>>(context, dependent(grid_stride_shape(count)), sample(), input, drawn, fills,
                             fill_count, choice);
    keys.input = drawn, keys.output = sorted;
    of_sample().run(context, keys, {nullptr, order, sizeof(uint32_t)}, scratch, choice);
    launch<splitters_kernel<Key>>(context, dependent(grid_stride_shape(splitter_count)), sample(),
                                  keys.field<Key>(), sorted, order, splitters, choice);
    return splitters;
  }

  EvenRows rows_;
  uint32_t part_ways_ = 1, part_capacity_ = 0;  // These describe the first of two partitions.
  uint32_t ways_;                               // The last partition makes so many buckets of each part.
};

// Calls `visit` with the type of the value in a record. Every record has its index anyway.
template <class Visit>
auto visit_record_value(const Payload& payload, Visit visit) {
  return payload.input ? visit_wide_width(payload.width, visit) : visit(NoValue{});
}

template <class Key>
uint32_t BucketMethods<Key>::longest_row(const Payload& payload) {
  return visit_record_value(payload, []<class Value>(Value) { return SampleSort<Key, Value>::capacity(); });
}

template <class Key>
void BucketMethods<Key>::sort_rows(Context& context, const Keys& keys, const Payload& payload) {
  sample_sort(context, keys, payload, {.buckets = 1}, nullptr, nullptr);
}

template <class Key>
void BucketMethods<Key>::sort_segments(Context& context, const Keys& keys, const SegmentList& list,
                                       const Payload& payload) {
  using Bucket = SmallBucketSort<Key>;
  const int bytes = Bucket::bytes_for(tuning::kSmallBucket.records);
  const int64_t blocks = min(list.capacity, 4 * current_device().resident_blocks(Bucket::kThreads, bytes));
  launch<segment_buckets_kernel<Key>>(context, {blocks, Bucket::kThreads, bytes},
                                      RecordRows<Key, NoValue>(keys, payload), list);
}

template <class Key>
uint32_t BucketMethods<Key>::buckets_per_row(const EvenRows& rows, const Payload& payload) {
  return visit_record_value(payload, [&]<class Value>(Value) {
    return SampleSort<Key, Value>::can_sort(rows) ? SampleSort<Key, Value>::buckets_for(rows.length) : 0;
  });
}

template <class Key>
int64_t BucketMethods<Key>::scratch_bytes(const EvenRows& rows, const Payload& payload,
                                          const SampleSortOptions& options) {
  return visit_record_value(payload, [&]<class Value>(Value) {
    return SampleSort<Key, Value>(rows, options.buckets, options.has_two_partitions).scratch_bytes();
  });
}

template <class Key>
void BucketMethods<Key>::sample_sort(Context& context, const Keys& keys, const Payload& payload,
                                     const SampleSortOptions& options, void* scratch, DeviceChoice* choice) {
  visit_record_value(payload, [&]<class Value>(Value) {
    SampleSort<Key, Value>(keys.rows, options.buckets, options.has_two_partitions)
        .run(context, keys, payload, scratch, choice);
  });
}

}  // namespace gpuops::sort
