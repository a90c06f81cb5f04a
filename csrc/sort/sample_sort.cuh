// Sorts long rows in two or three passes, however wide the keys and however they are distributed.
//
// A sorted sample of a row gives splitters that divide it into buckets of about one size. One or two
// partitions move the records into their buckets, and a block sorts each on chip. The sample is sorted in
// the same way. It only decides how full the buckets get: if one overflows, the sweeps sort the input afresh.
#pragma once

#include <cmath>

#include "device/launch.cuh"
#include "sort/bucket_kernels.cuh"
#include "sort/partition.cuh"
#include "sort/strategies.cuh"

namespace gpuops::sort {

// One key from each of `size` even stretches of a row. So the sample's order is the row's, as ties need.
struct Sample {
  EvenRows rows;
  uint32_t size;

  __device__ uint32_t index_of(uint32_t row, uint32_t i) const {
    return i * rows.length / size + __umulhi(hash(uint32_t(row * size + i)), uint32_t(rows.length) / size);
  }
};

// Also clears the fills, which saves a launch.
template <class Key>
__global__ void draw_kernel(Sample sample, const Key* keys, Key* drawn, Fill* fills, uint32_t fill_count,
                            const Verdict* verdict) {
  await_turn_in_chain();
  if (!verdict->is_for(kSampleSort)) return;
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
                                 Rank<Key>* splitters, const Verdict* verdict) {
  await_turn_in_chain();
  if (!verdict->is_for(kSampleSort)) return;
  const uint32_t per_row = sample.size / tuning::kSamplesPerBucket;
  for (int64_t i = grid_thread_index(); i < sample.rows.count * per_row; i += grid_thread_count()) {
    if (uint32_t(i) % per_row == 0) continue;  // The first bucket starts at nothing.
    const int64_t at = i * tuning::kSamplesPerBucket;
    const Key place = field(sorted[at]);
    const bool has_copies = field(sorted[at - tuning::kCopiesInSample]) == place;
    splitters[i] = {has_copies ? sample.index_of(uint32_t(i) / per_row, order[at]) : 0, place};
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

  explicit SampleSort(const EvenRows& rows) : rows_(rows) {
    if (rows.length <= capacity()) return;
    uint32_t buckets = ceil_div(rows.length, mean_bucket());
    if (!prefers("sort.buckets.roomy", true)) {
      settle_for("sort.buckets.overflowing");
      buckets = max(buckets / 4, 2);
    }
    if (buckets <= tuning::kMostWays && prefers("sort.partitions.one", true)) {
      ways_ = buckets;
      return;
    }
    settle_for("sort.partitions.two");
    part_ways_ = std::ceil(std::sqrt(buckets));
    ways_ = max(ceil_div(buckets, part_ways_), 2);
    const double mean = double(rows.length) / part_ways_;
    const double spread = tuning::kSpreadsOfRoom * mean / std::sqrt(ways_ * tuning::kSamplesPerBucket);
    const int64_t padding = ceil_div(rows.length, Tile::kSize) * (Item::kMultiple - 1);
    part_capacity_ = round_up(int64_t(mean + spread) + padding, kSharedAlignment);
  }

  int partitions() const { return (ways_ > 1) + (part_ways_ > 1); }

  // The sample's sort has ended before this one needs its rooms, and so may use them too.
  int64_t room_bytes() const {
    if (partitions() == 0) return 0;
    return max((lead() + parts() * part_capacity_) * sizeof(Item), of_sample().room_bytes());
  }

  void run(Context& context, const Keys& keys, const Payload& payload, void* rooms, Verdict* verdict) const {
    const RecordRows<Key, Value> rows(keys, payload);
    Buckets<Item> parts{.ways = 1}, buckets{.ways = ways_, .capacity = capacity()};
    const uint32_t ahead = tuning::bucket_prefetch_distance(current_device().multiprocessors);
    const auto finish = [&](uint32_t count) {
      const int bytes = Bucket::bytes_for(buckets.capacity);
      const int64_t blocks = verdict ? min<int64_t>(count, 2 * current_device().multiprocessors) : count;
      launch<bucket_sort_kernel<Key, Value>>(
          context, dependent({blocks, Bucket::kThreads, bytes}),
          BucketJob<Key, Value>{rows, parts, buckets, count, verdict, ahead});
    };
    if (partitions() == 0) return finish(rows_.count);

    const uint32_t part_count = this->parts(), fill_count = part_count * (ways_ + 1);
    buckets.rooms = static_cast<Item*>(rooms);
    buckets.fills = context.scratch<Fill>(fill_count);
    const Rank<Key>* splitters = choose_splitters(context, keys, buckets.fills, fill_count, rooms, verdict);
    const auto partition = [&](Buckets<Item> from, Buckets<Item> to, uint32_t step, uint32_t first,
                               uint32_t count) {
      const uint32_t per_part = ceil_div<int64_t>(from.rooms ? from.capacity : rows_.length, Tile::kSize);
      launch<partition_kernel<Key, Value>>(
          context, dependent({count * per_part, Tile::kThreads, sizeof(typename Tile::Storage)}),
          Partition<Key, Value>{rows, from, to, splitters, step, first, per_part, verdict, ahead});
    };
    if (partitions() == 2) {
      parts = {buckets.rooms + lead(), buckets.fills + part_count * ways_, 0, part_ways_, part_capacity_};
      partition({}, parts, ways_, 0, rows_.count);
    }
    // Buckets are only half full, so rooms for all would be large. A few parts at a time are divided and
    // finished, and their own memory then serves the next, larger batch.
    for (uint32_t first = 0, count; first < part_count; first += count) {
      count = min((lead() + int64_t(first) * part_capacity_) / rooms_of_part(), part_count - first);
      buckets.first = first * ways_;
      partition(parts, buckets, 1, first, count);
      finish(count * ways_);
    }
  }

 private:
  // Padding takes more of a room where runs are padded to more records.
  static uint32_t mean_bucket() {
    return capacity() / 2 * (Item::kMultiple > 2 ? tuning::kShareBesidePadding : 1);
  }

  int64_t parts() const { return rows_.count * part_ways_; }
  int64_t rooms_of_part() const { return int64_t(ways_) * capacity(); }

  // The slots in front of the first partition's rooms, where the first batch goes.
  int64_t lead() const {
    const int64_t most = tuning::kFirstBatchBytes / sizeof(Item);
    // With rooms for all of them, wide records would take more memory than a sort by digits.
    const int64_t wanted = partitions() == 1  ? 2 * most
                           : sizeof(Item) > 8 ? min(most, rows_.elements())
                                              : most;
    return clamp(wanted / rooms_of_part(), 1, parts()) * rooms_of_part();
  }

  Sample sample() const { return {rows_, part_ways_ * ways_ * tuning::kSamplesPerBucket}; }
  SampleSort<Key, NoValue> of_sample() const {
    return SampleSort<Key, NoValue>({rows_.count, sample().size});
  }

  const Rank<Key>* choose_splitters(Context& context, Keys keys, Fill* fills, uint32_t fill_count,
                                    void* rooms, Verdict* verdict) const {
    const Key* input = static_cast<const Key*>(keys.input);
    keys.rows.length = sample().size;
    const int64_t count = keys.rows.elements(), splitter_count = count / tuning::kSamplesPerBucket;
    Key *drawn = context.scratch<Key>(2 * count), *sorted = drawn + count;
    uint32_t* order = context.scratch<uint32_t>(count);
    Rank<Key>* splitters = context.scratch<Rank<Key>>(splitter_count);
    launch<draw_kernel<Key>>(context, dependent(grid_stride_shape(count)), sample(), input, drawn, fills,
                             fill_count, verdict);
    keys.input = drawn, keys.output = sorted;
    of_sample().run(context, keys, {nullptr, order, sizeof(uint32_t)}, rooms, verdict);
    launch<splitters_kernel<Key>>(context, dependent(grid_stride_shape(splitter_count)), sample(),
                                  keys.field<Key>(), sorted, order, splitters, verdict);
    return splitters;
  }

  EvenRows rows_;
  uint32_t part_ways_ = 1, part_capacity_ = 0;  // Of the first of two partitions.
  uint32_t ways_ = 1;                           // Of the last.
};

template <class Key, class Visit>
auto visit_sample_sort(const Payload& payload, Visit visit) {
  if (!payload.input) return visit(std::type_identity<SampleSort<Key, NoValue>>{});
  if (payload.width == 4) return visit(std::type_identity<SampleSort<Key, uint32_t>>{});
  return visit(std::type_identity<SampleSort<Key, uint64_t>>{});
}

template <class Key>
SampleSortCost cost_of_sample_sort(const Keys& keys, const Payload& payload) {
  return visit_sample_sort<Key>(payload, [&]<class Sort>(std::type_identity<Sort>) -> SampleSortCost {
    if (!Sort::can_sort(keys.rows)) return {};
    const bool has_indices = payload.output && !payload.input, is_wide = keys.bits() > 32;
    const int sweeps = has_indices ? tuning::kSweepsWithIndices : tuning::kSweepsWithoutIndices;
    const int least = !has_indices ? tuning::kLeastWithoutIndices
                      : is_wide    ? tuning::kLeastWideSampleSorted
                                   : tuning::kLeastSampleSorted;
    const bool is_worth_trying = ceil_div(keys.bits(), kDigitBits) >= sweeps && keys.rows.elements() >= least;
    const bool is_guessed = prefers("sort.long.sampled_if_wide", is_worth_trying);
    if (!is_guessed && !prefers("sort.long.sampled", false)) return {};
    return {is_guessed ? sweeps : 0, Sort(keys.rows).room_bytes()};
  });
}

template <class Key>
void sample_sort(Context& context, const Keys& keys, const Payload& payload, void* rooms, Verdict* verdict) {
  visit_sample_sort<Key>(payload, [&]<class Sort>(std::type_identity<Sort>) {
    Sort(keys.rows).run(context, keys, payload, rooms, verdict);
  });
}

template <class Key>
bool sort_rows_as_buckets(Context& context, const Keys& keys, const Payload& payload) {
  return visit_sample_sort<Key>(payload, [&]<class Sort>(std::type_identity<Sort>) {
    if (keys.rows.length > Sort::capacity() || keys.rows.count > INT32_MAX) return false;
    if (!prefers("sort.interpolated_rows",
                 (sizeof(Key) == 8 ? keys.rows.length > kLongestPackedRow
                                   : keys.rows.length >= tuning::kLeastInterpolatedRow) &&
                     keys.bits() > 2 * kDigitBits))
      return false;
    Sort(keys.rows).run(context, keys, payload, nullptr, nullptr);
    return true;
  });
}

template <class Key>
bool sort_segments_as_buckets(Context& context, const Keys& keys, const SegmentList& list,
                              const Payload& payload) {
  using Bucket = SmallBucketSort<Key>;
  if (keys.rows.length > INT32_MAX || !prefers("sort.segments.interpolated", true)) return false;
  const int bytes = Bucket::bytes_for(tuning::kSmallBucket.records);
  const int64_t blocks = min(list.most, 4 * current_device().resident_blocks(Bucket::kThreads, bytes));
  launch<segment_buckets_kernel<Key>>(context, {blocks, Bucket::kThreads, bytes},
                                      RecordRows<Key, NoValue>(keys, payload), list);
  return true;
}

}  // namespace gpuops::sort
