// A block's sort of one bucket of records, in shared memory, straight into the output.
//
// The records of a bucket are close together in the order, and so spread about evenly between its extremes.
// Interpolation gives each a digest, a small number that rises with the order and whose top bits name a bin.
// After a counting sort by bins, a record only has to count the few in its own bin that come before it.
//
// Where records crowd into bins, as many copies of a few keys do, each such bin is interpolated again,
// between its own extremes. Every round narrows a crowded bin severalfold, so no input takes many.
#pragma once

#include "device/counting.cuh"
#include "device/warp/reduce.cuh"
#include "sort/records.cuh"
#include "sort/tuning.h"
#include "sort/verdict.cuh"

namespace gpuops::sort {

template <class Key, class Value, tuning::BucketShape kShape>
class BucketSort {
  using Item = Record<Key, Value>;

  // A word is a bin, a fraction of it, and a number below the capacity: a turn in the bin, or a record's
  // slot.
  static constexpr int kFractionBits = 6, kSlotBits = 13;
  static constexpr uint32_t kBins = kShape.bins, kSlotMask = (1 << kSlotBits) - 1, kAbsent = UINT32_MAX;
  static constexpr uint32_t kFractionMask = (1 << kFractionBits) - 1;
  static constexpr int kMostRecords = kShape.records;
  static_assert(kBins <= 1 << (32 - kFractionBits - kSlotBits) && kMostRecords <= kBins);

 public:
  static constexpr int kThreads = kShape.threads;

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
    int64_t first_output;
  };

 public:
  static int bytes_for(int capacity) {
    return sizeof(Storage) + capacity * (sizeof(Item) + sizeof(uint32_t));
  }

  static int capacity_in(int bytes) {
    const int fitting = (bytes - kStaticSharedBytes - bytes_for(0)) / (bytes_for(1) - bytes_for(0));
    return min(fitting / kWarpSize * kWarpSize, kMostRecords);
  }

  __device__ BucketSort(const RecordRows<Key, Value>& rows, uint32_t capacity, uint32_t slots)
      : rows_(rows),
        shared_(*dynamic_shared<Storage>()),
        items_(reinterpret_cast<Item*>(&shared_ + 1)),
        words_(reinterpret_cast<uint32_t*>(items_ + capacity)),
        slots_(slots) {}

  // `load(items, first_output)` starts to fill the slots, of which there is at least one, and some thread
  // sets the other. The sum of what all threads return is added to that.
  template <class Load>
  __device__ void run(Load load, LowHalves halves = {}) const {
    const uint32_t share = load(items_, shared_.first_output);
    shared_.pairs[threadIdx.x] = {};
    await_copies<0>();
    __syncthreads();
    uint32_t words[kItems];
    const uint32_t before = interpolate(words, halves, share);
    while (count_into_bins(words)) interpolate_in_bins(words);
    for_each_record(words, [&](int k, uint32_t slot) {
      words_[shared_.starts[bin_of(words[k])] + (words[k] & kSlotMask)] = words[k] & ~kSlotMask | slot;
    });
    __syncthreads();
    rows_.visit_writer(shared_.first_output + before, [&](auto writer) { write(writer); });
    __syncthreads();
  }

 private:
  // How far records reach to either side of one of them. Such floats order as their bits do.
  struct Reach {
    float below = 0, above = 0;

    // From 0 to `digests - 2`. The sum's last bits are the rounded product, with no conversion.
    __device__ float scale_to(uint32_t digests) const {
      return __fdividef(digests - 2, fmaxf(below + above, 1));
    }
    __device__ uint32_t digest(float distance, float scale) const {
      return __float_as_uint(fmaf(distance + below, scale, 0x1p23f)) & 0x7fffff;
    }
  };

  __device__ static uint32_t bin_of(uint32_t word) { return word >> (kFractionBits + kSlotBits); }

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
  __device__ float distance(const Rank<Key>& origin, const Rank<Key>& rank) const {
    const uint32_t length = rows_.length;
    if constexpr (sizeof(Key) == 4) {
      const auto whole = [&](const Rank<Key>& of) { return uint64_t(of.place) * length + of.index; };
      return float(int64_t(whole(rank) - whole(origin)));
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

  // A rank with the gap between the halves of its place closed. It never falls as the true one rises.
  __device__ Rank<Key> closed_up(const Rank<Key>& rank, LowHalves halves) const {
    if (sizeof(Key) == 4 || halves.span == 0) return rank;
    const uint32_t low = rank.place, kept = clamp(low, halves.least, halves.least + halves.span - 1);
    return {low < kept   ? 0
            : low > kept ? uint32_t(rows_.length - 1)
                         : rank.index,
            Key((uint64_t(rank.place) >> 32) * halves.span + (kept - halves.least))};
  }

  // Returns the sum of `before`, which shares the barrier.
  __device__ uint32_t interpolate(uint32_t (&words)[kItems], LowHalves halves, uint32_t before) const {
    const auto rank_of = [&](const Item& item) { return closed_up(rows_.rank_of(item), halves); };
    const Rank<Key> origin = rank_of(items_[0]);  // Padding only follows a run.
    Reach reach;
    for_each_slot([&](int k, uint32_t slot) {
      const Item item = items_[min(slot, slots_ - 1)];
      words[k] = __float_as_uint(distance(origin, rank_of(item)));
      keep_in_register(words[k]);  // A branch around that work would cost more.
      if (slot >= slots_ || item.is_padding()) words[k] = kAbsent;  // A NaN, which the extremes ignore.
      reach = {fmaxf(reach.below, -__uint_as_float(words[k])), fmaxf(reach.above, __uint_as_float(words[k]))};
    });
    const auto across_warp = [](Vec<uint32_t, 4> of) {
      return Vec<uint32_t, 4>{warp_max(of[0]), warp_max(of[1]), warp_sum(of[2])};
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

    // A word has the 16-bit counters of two bins. Times this, its upper half is their sum; and a 16-bit
    // number times this is in both halves. No sum is large enough to carry out of its half.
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
    return __syncthreads_or(last_turn >= tuning::kLongestQueue) ||
           queueing > kThreads * tuning::kMostQueueing;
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
    const auto notes_of = [&](uint32_t word) -> Notes& {
      return *reinterpret_cast<Notes*>(words_ + bin_of(word));
    };
    for_each_record(words, [&](int k, uint32_t slot) {
      const uint32_t start = shared_.starts[bin_of(words[k])], end = shared_.starts[bin_of(words[k]) + 1];
      const bool is_first = (words[k] & kSlotMask) == 0;
      words[k] =
          (start << kSlotBits | end - start - 1) << kFractionBits | (words[k] >> kSlotBits & kFractionMask);
      if (is_first && has_notes(words[k])) notes_of(words[k]) = {slot, {}};
    });
    __syncthreads();
    shared_.pairs[threadIdx.x] = {};
    float distances[kItems];
    for_each_record(words, [&](int k, uint32_t slot) {
      if (!has_notes(words[k])) return;
      Notes& notes = notes_of(words[k]);
      distances[k] = distance(rows_.rank_of(items_[notes.origin]), rows_.rank_of(items_[slot]));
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
  template <class Writer>
  __device__ void write(Writer writer) const {
    for (uint32_t at = threadIdx.x, records = shared_.starts[kBins]; at < records; at += kThreads) {
      const uint32_t word = words_[at], least = word & ~kSlotMask, greatest = word | kSlotMask;
      const uint32_t start = shared_.starts[bin_of(word)], end = shared_.starts[bin_of(word) + 1];
      const Item item = items_[word & kSlotMask];
      uint32_t slot = start, end_of_ties = start, address = shared_address(words_ + start);
#pragma unroll 1
      do {
        const uint32_t other = shared_at<uint32_t>(address);
        count_if(other < least, slot), count_if(other <= greatest, end_of_ties);
      } while ((address += sizeof(uint32_t)) != shared_address(words_ + end));
      if (end_of_ties - slot > 1) {
        const Rank<Key> rank = rows_.rank_of(item);
#pragma unroll 1
        for (uint32_t other = start; other < end; ++other) {
          if ((words_[other] ^ word) - 1 < kSlotMask)
            slot += rows_.rank_of(items_[words_[other] & kSlotMask]) < rank;
        }
      }
      writer(slot, item);
    }
  }

  const RecordRows<Key, Value>& rows_;
  Storage& shared_;
  Item* items_;
  uint32_t* words_;
  uint32_t slots_;
};

}  // namespace gpuops::sort
