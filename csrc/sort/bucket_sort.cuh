// A block's sort of one bucket of records, in shared memory, straight into the output.
//
// The records of a bucket are close together in the order, and so spread about evenly between its extremes.
// Interpolation gives each a digest, a small number that rises with the order and whose top bits name a bin.
// After a counting sort by bins, a record only has to count the few in its own bin that come before it.
//
// Where records crowd into bins, as many copies of a few keys do, each such bin is interpolated again, between
// its own extremes. Every round narrows a crowded bin severalfold, so no input takes many.
#pragma once

#include "device/counting.cuh"
#include "sort/records.cuh"
#include "sort/tuning.h"
#include "sort/verdict.cuh"

namespace gpuops::sort {

template <class Key, class Value>
struct BucketJob {
  RecordRows<Key, Value> rows;
  Buckets<Record<Key, Value>> parts, buckets;  // Of the first of two partitions, and of the last. Without any,
  uint32_t count;                              // a row is a bucket.
  Verdict* verdict;
  uint32_t ahead;
};

template <class Key, class Value>
class BucketSort {
  using Item = Record<Key, Value>;

  // A word is a bin, a fraction of it, and a number below the capacity: a turn in the bin, or a record's slot.
  static constexpr int kBinBits = 13, kFractionBits = 6, kSlotBits = 13;
  static constexpr uint32_t kBins = 1 << kBinBits, kSlotMask = (1 << kSlotBits) - 1, kAbsent = UINT32_MAX;
  static constexpr uint32_t kFractionMask = (1 << kFractionBits) - 1;
  static constexpr int kMostRecords = tuning::most_in_bucket(sizeof(Item));
  static_assert(kBinBits + kFractionBits + kSlotBits == 32 && kMostRecords <= kSlotMask + 1);

 public:
  static constexpr int kThreads = tuning::kBucketThreads;

 private:
  static constexpr int kItems = kMostRecords / kThreads;
  using CounterPairs = Vec<uint32_t, kBins / 2 / kThreads>;

  // In shared memory. The records follow, and then a word for each.
  struct alignas(kSharedAlignment) Storage {
    union {
      CounterPairs pairs[kThreads];
      uint16_t starts[kBins + 1];
    };
    Vec<uint32_t, 4> of_warps[kThreads / kWarpSize];
  };

 public:
  static int bytes_for(int capacity) { return sizeof(Storage) + capacity * (sizeof(Item) + sizeof(uint32_t)); }

  static int capacity_in(int bytes) {
    const int fitting = (bytes - kStaticSharedBytes - bytes_for(0)) / (bytes_for(1) - bytes_for(0));
    return min(fitting / kWarpSize * kWarpSize, kMostRecords);
  }

  __device__ BucketSort(const BucketJob<Key, Value>& job, uint32_t number)
      : job_(job),
        shared_(*dynamic_shared<Storage>()),
        items_(reinterpret_cast<Item*>(&shared_ + 1)),
        words_(reinterpret_cast<uint32_t*>(items_ + job.buckets.capacity)),
        bucket_(job.buckets.first + number),
        slots_(job.buckets.rooms ? job.buckets.fills[bucket_].slots : job.rows.length) {}

  __device__ void prefetch() const {
    job_.buckets.rooms ? prefetch_to_l2(job_.buckets.room(bucket_), slots_)
                       : job_.rows.prefetch(job_.rows.start(bucket_), slots_);
  }

  template <class WhileLoading>
  __device__ void run(WhileLoading while_loading) const {
    if (slots_ == 0) return while_loading(), __syncthreads();
    uint32_t words[kItems];
    const uint32_t before = interpolate(words, load(while_loading));
    while (count_into_bins(words)) interpolate_in_bins(words);
    for_each_record(words, [&](int k, uint32_t slot) {
      words_[shared_.starts[bin_of(words[k])] + (words[k] & kSlotMask)] = words[k] & ~kSlotMask | slot;
    });
    __syncthreads();
    write(job_.rows.start(row()) + before);
    __syncthreads();
  }

 private:
  // How far records reach to either side of one of them. Such floats order as their bits do.
  struct Reach {
    float below = 0, above = 0;

    // From 0 to `digests - 2`. The sum's last bits are the rounded product, with no conversion.
    __device__ float scale_to(uint32_t digests) const { return __fdividef(digests - 2, fmaxf(below + above, 1)); }
    __device__ uint32_t digest(float distance, float scale) const {
      return __float_as_uint(fmaf(distance + below, scale, 0x1p23f)) & 0x7fffff;
    }
  };

  __device__ static uint32_t bin_of(uint32_t word) { return word >> (kFractionBits + kSlotBits); }

  __device__ uint32_t row() const {
    return bucket_ / (job_.buckets.ways * (job_.parts.rooms ? job_.parts.ways : 1));
  }

  // Calls `visit(k, slot)` for this thread's slots, or only for those that hold a record.
  template <class Visit>
  __device__ void for_each_slot(Visit visit) const {
    uint32_t first = threadIdx.x;
    keep_in_register(first);  // Or every slot would be kept from one phase to the next.
#pragma unroll
    for (int k = 0; k < kItems; ++k) {
      if (k % 2 == 0 && k * kThreads >= slots_) break;
      visit(k, first + k * kThreads);
    }
  }

  template <class Visit>
  __device__ void for_each_record(const uint32_t (&words)[kItems], Visit visit) const {
    for_each_slot([&](int k, uint32_t slot) {
      if (words[k] != kAbsent) visit(k, slot);
    });
  }

  // Of (place * length + index), rounded. That keeps the order, and is finest near the origin.
  __device__ float distance(const Rank<Key>& origin, const Item& item) const {
    const Rank<Key> rank = job_.rows.rank_of(item);
    const uint32_t length = job_.rows.length;
    if constexpr (sizeof(Key) == 4) {
      const auto whole = [&](const Rank<Key>& of) { return int64_t(uint64_t(of.place) * length + of.index); };
      return float(whole(rank) - whole(origin));
    } else {
      const bool is_below = rank.place < origin.place;
      const uint64_t apart = is_below ? origin.place - rank.place : rank.place - origin.place;
      const bool is_far = apart > UINT32_MAX;  // Then the indices would be lost in rounding.
      const int indices = is_below ? origin.index - rank.index : rank.index - origin.index;
      const float near = float(int64_t(uint64_t(uint32_t(apart)) * length) + indices);
      const float magnitude = is_far ? float(apart) * float(length) : near;
      return is_below ? -magnitude : magnitude;
    }
  }

  // Returns this thread's share of the number of records in the row's earlier buckets.
  template <class WhileLoading>
  __device__ uint32_t load(WhileLoading while_loading) const {
    uint32_t before = 0;
    if (job_.buckets.rooms) {
      using Moved = Unit<kVectorBytes>;
      const Moved* room = reinterpret_cast<const Moved*>(job_.buckets.room(bucket_));
      for (int i = threadIdx.x; i < slots_ * sizeof(Item) / kVectorBytes; i += kThreads)
        copy_async(reinterpret_cast<Moved*>(items_) + i, room + i);
      commit_copies();
      const auto of_earlier_sibling = [](const Buckets<Item>& buckets, uint32_t bucket) {
        return threadIdx.x < bucket % buckets.ways ? buckets.fills[bucket - 1 - threadIdx.x].records : 0;
      };
      before = of_earlier_sibling(job_.buckets, bucket_);
      if (job_.parts.rooms) before += of_earlier_sibling(job_.parts, bucket_ / job_.buckets.ways);
    } else {
#pragma unroll 4
      for (int i = threadIdx.x; i < slots_; i += kThreads) items_[i] = job_.rows.read(job_.rows.start(bucket_), i);
    }
    while_loading();
    shared_.pairs[threadIdx.x] = {};
    await_copies<0>();
    __syncthreads();
    return before;
  }

  // Returns the sum of `before`, which shares the barrier.
  __device__ uint32_t interpolate(uint32_t (&words)[kItems], uint32_t before) const {
    const Rank<Key> origin = job_.rows.rank_of(items_[0]);  // Padding only follows a run.
    Reach reach;
    for_each_slot([&](int k, uint32_t slot) {
      const Item item = items_[min(slot, slots_ - 1)];
      // kAbsent is a NaN, which the extremes ignore.
      words[k] = slot < slots_ && !item.is_padding() ? __float_as_uint(distance(origin, item)) : kAbsent;
      reach = {fmaxf(reach.below, -__uint_as_float(words[k])), fmaxf(reach.above, __uint_as_float(words[k]))};
    });
    const auto across_warp = [](Vec<uint32_t, 4> of) {
      return Vec<uint32_t, 4>{~warp_least(~of[0]), ~warp_least(~of[1]), warp_sum(of[2])};
    };
    Vec<uint32_t, 4> all =
        across_warp({__float_as_uint(fabsf(reach.below)), __float_as_uint(fabsf(reach.above)), before});
    if (lane_index() == 0) shared_.of_warps[warp_index()] = all;
    __syncthreads();
    all = across_warp(lane_index() < kThreads / kWarpSize ? shared_.of_warps[lane_index()] : decltype(all){});
    reach = {__uint_as_float(all[0]), __uint_as_float(all[1])};
    const float scale = reach.scale_to(kBins << kFractionBits);
    for_each_record(words, [&](int k, uint32_t) {
      words[k] = reach.digest(__uint_as_float(words[k]), scale) << kSlotBits;
    });
    return all[2];
  }

  // Gives each record its turn, and each bin its start. Returns whether the bins are crowded.
  __device__ bool count_into_bins(uint32_t (&words)[kItems]) const {
    uint32_t last_turn = 0;
    for_each_record(words, [&](int k, uint32_t) {
      const uint32_t bin = bin_of(words[k]), half = bin % 2 * 16;
      const uint32_t turn = atomicAdd(&shared_.pairs[0][0] + bin / 2, 1 << half) >> half & kSlotMask;
      words[k] |= turn;
      last_turn = max(last_turn, turn);
    });
    const int queueing = __syncthreads_count(last_turn >= tuning::kShortQueue);

    // A word has the 16-bit counters of two bins. Times this, its upper half is their sum; and a 16-bit number
    // times this is in both halves. No sum is large enough to carry out of its half.
    constexpr uint32_t kBothHalves = 0x10001;
    CounterPairs pairs = shared_.pairs[threadIdx.x];
    uint32_t sums = 0;
#pragma unroll
    for (int i = 0; i < pairs.kSize; ++i) sums += pairs[i];
    uint32_t start = block_sum_before<kThreads>(sums * kBothHalves >> 16);
#pragma unroll
    for (int i = 0; i < pairs.kSize; ++i) {
      const uint32_t counts = pairs[i];
      pairs[i] = start * kBothHalves + (counts << 16);
      start += counts * kBothHalves >> 16;
    }
    shared_.pairs[threadIdx.x] = pairs;
    if (threadIdx.x == kThreads - 1) shared_.starts[kBins] = start;
    return __syncthreads_or(last_turn >= tuning::kLongestQueue) || queueing > kThreads * tuning::kMostQueueing;
  }

  // A bin's records get as many new bins as there are of them, from the number of its start on.
  __device__ void interpolate_in_bins(uint32_t (&words)[kItems]) const {
    // The words are not yet in use. A bin of three or more keeps this in its own.
    struct Notes {
      uint32_t origin;
      Reach reach;
    };
    // Meanwhile a word is the bin's start, its size less one, and the fraction.
    const auto size_of = [](uint32_t word) { return (word >> kFractionBits & kSlotMask) + 1; };
    const auto has_notes = [&](uint32_t word) { return size_of(word) * sizeof(uint32_t) >= sizeof(Notes); };
    const auto notes_of = [&](uint32_t word) -> Notes& { return *reinterpret_cast<Notes*>(words_ + bin_of(word)); };
    for_each_record(words, [&](int k, uint32_t slot) {
      const uint32_t start = shared_.starts[bin_of(words[k])], end = shared_.starts[bin_of(words[k]) + 1];
      const bool is_first = (words[k] & kSlotMask) == 0;
      words[k] = (start << kSlotBits | end - start - 1) << kFractionBits | (words[k] >> kSlotBits & kFractionMask);
      if (is_first && has_notes(words[k])) notes_of(words[k]) = {slot, {}};
    });
    __syncthreads();
    shared_.pairs[threadIdx.x] = {};
    float distances[kItems];
    for_each_record(words, [&](int k, uint32_t slot) {
      if (!has_notes(words[k])) return;
      Notes& notes = notes_of(words[k]);
      distances[k] = distance(job_.rows.rank_of(items_[notes.origin]), items_[slot]);
      atomicMax(reinterpret_cast<uint32_t*>(distances[k] < 0 ? &notes.reach.below : &notes.reach.above),
                __float_as_uint(fabsf(distances[k])));
    });
    __syncthreads();
    for_each_record(words, [&](int k, uint32_t) {
      uint32_t digest = words[k] & kFractionMask;
      if (has_notes(words[k])) {
        const Reach reach = notes_of(words[k]).reach;
        digest = reach.digest(distances[k], reach.scale_to(size_of(words[k]) << kFractionBits));
      }
      words[k] = (bin_of(words[k]) << kFractionBits) + digest << kSlotBits;
    });
  }

  // A record moves only within its bin, so the writes of a warp are nearly consecutive.
  __device__ void write(int64_t first) const {
    for (uint32_t at = threadIdx.x, records = shared_.starts[kBins]; at < records; at += kThreads) {
      const uint32_t word = words_[at], least = word & ~kSlotMask, greatest = word | kSlotMask;
      const uint32_t start = shared_.starts[bin_of(word)], end = shared_.starts[bin_of(word) + 1];
      const Item item = items_[word & kSlotMask];
      uint32_t slot = start, end_of_ties = start;
#pragma unroll 1
      for (uint32_t other = start; other < end; ++other)
        count_if(words_[other] < least, slot), count_if(words_[other] <= greatest, end_of_ties);
      if (end_of_ties - slot > 1) {
        const Rank<Key> rank = job_.rows.rank_of(item);
#pragma unroll 1
        for (uint32_t other = start; other < end; ++other) {
          if ((words_[other] ^ word) - 1 < kSlotMask)
            slot += job_.rows.rank_of(items_[words_[other] & kSlotMask]) < rank;
        }
      }
      job_.rows.write(first, slot, item);
    }
  }

  const BucketJob<Key, Value>& job_;
  Storage& shared_;
  Item* items_;
  uint32_t* words_;
  uint32_t bucket_, slots_;
};

template <class Key, class Value>
__global__ __launch_bounds__(BucketSort<Key, Value>::kThreads,
                             2) void bucket_sort_kernel(const __grid_constant__ BucketJob<Key, Value> job) {
  work_through<BucketSort<Key, Value>>(job, job.count);
}

}  // namespace gpuops::sort
