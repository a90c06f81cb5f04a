// A block's sort of one bucket of records, in shared memory, straight into the output.
//
// The records of a bucket are close together in the order, and so spread about evenly between its extremes.
// Interpolation gives each a *digest*, a small number that rises with the order and whose top bits name a
// bin. After a counting sort by bins (device/block/bin_sort.cuh), a record only has to count the few in its
// own bin that come before it. It compares their digests, and whole records only where those tie.
//
// Where records crowd into bins, as many copies of a few keys do, each such bin is interpolated again,
// between its own extremes. Every round narrows a crowded bin severalfold, so no input takes many.
#pragma once

#include "device/block/bin_sort.cuh"
#include "device/counting.cuh"
#include "device/warp/reduce.cuh"
#include "sort/cuda/device_choice.cuh"
#include "sort/cuda/records.cuh"
#include "sort/cuda/tuning.h"

namespace gpuops::sort {

template <class Key, class Value, tuning::BucketShape kShape>
class BucketSort {
  using Item = Record<Key, Value>;

  // Each record has a word. From the top, that is its bin, the rest of its digest, and a number below the
  // capacity, which is first its turn in the bin, and later its slot in `items_`.
  static constexpr int kFractionBits = 6, kSlotBits = 13;
  static constexpr uint32_t kBins = kShape.bins, kSlotMask = (1 << kSlotBits) - 1, kAbsent = UINT32_MAX;
  static constexpr uint32_t kFractionMask = (1 << kFractionBits) - 1;
  static constexpr int kMostRecords = kShape.records;
  static_assert(kBins <= 1 << (32 - kFractionBits - kSlotBits) && kMostRecords <= kBins);

 public:
  static constexpr int kThreads = kShape.threads;

 private:
  static constexpr int kItems = kMostRecords / kThreads;

  // In shared memory. The records follow, and then a word for each.
  struct alignas(kSharedAlignment) Storage {
    BinCounters<kThreads, kBins> bins;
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

  // All threads call this. `load(items, first_output)` starts to fill the slots, of which there is at least
  // one, and in some thread it sets `first_output`. The sorted records go to that position of the output,
  // plus the sum of what `load` returns in all threads.
  template <class Load>
  __device__ void run(Load load, LowHalves halves = {}) const {
    const uint32_t share = load(items_, shared_.first_output);
    shared_.bins.clear();
    await_copies<0>();
    __syncthreads();
    uint32_t words[kItems];
    const uint32_t before = interpolate(words, halves, share);
    while (count_into_bins(words)) interpolate_in_bins(words);
    for_each_record(words, [&](int k, uint32_t slot) {
      words_[shared_.bins.starts[bin_of(words[k])] + (words[k] & kSlotMask)] = words[k] & ~kSlotMask | slot;
    });
    __syncthreads();
    rows_.visit_writer(shared_.first_output + before, [&](auto writer) { write(writer); });
    __syncthreads();
  }

 private:
  // How far the records reach to either side of one of them, the origin. These floats are not negative, and
  // so compare as their bits do.
  struct Reach {
    float below = 0, above = 0;

    // With this scale, digests go from 0 to `digests - 2`.
    __device__ float scale_to(uint32_t digests) const {
      return __fdividef(digests - 2, fmaxf(below + above, 1));
    }

    // Adding 2^23 leaves the rounded product in the last bits of the float, and so saves a conversion.
    __device__ uint32_t digest(float distance, float scale) const {
      return __float_as_uint(fmaf(distance + below, scale, 0x1p23f)) & 0x7fffff;
    }
  };

  __device__ static uint32_t bin_of(uint32_t word) { return word >> (kFractionBits + kSlotBits); }

  // Calls `visit(k, slot)` for this thread's slots, or only for those that hold a record.
  template <class Visit>
  __device__ void for_each_slot(Visit visit) const {
    uint32_t first = threadIdx.x;
    keep_in_register(first);  // Otherwise every slot would be kept from one phase to the next.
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

  // Returns the difference in (key * length + index), as a float. Rounding never reverses the order, and
  // loses least near the origin.
  __device__ float distance(const SortKey<Key>& origin, const SortKey<Key>& of_record) const {
    const uint32_t length = rows_.length;
    if constexpr (sizeof(Key) == 4) {
      const auto whole = [&](const SortKey<Key>& of) { return uint64_t(of.key) * length + of.index; };
      return float(int64_t(whole(of_record) - whole(origin)));
    } else {
      const bool is_below = of_record.key < origin.key;
      const uint64_t apart = is_below ? origin.key - of_record.key : of_record.key - origin.key;
      const bool is_far = apart > UINT32_MAX;  // Then the indices would be lost in rounding.
      const int indices = is_below ? origin.index - of_record.index : of_record.index - origin.index;
      const float near = float(int64_t(uint64_t(uint32_t(apart)) * length) + indices);
      const float magnitude = is_far ? float(apart) * float(length) : near;
      return is_below ? -magnitude : magnitude;
    }
  }

  // Leaves out the values of the low half that the sample did not find, which closes the gaps between keys.
  // The result never falls as the true order rises.
  __device__ SortKey<Key> closed_up(const SortKey<Key>& of_record, LowHalves halves) const {
    if (sizeof(Key) == 4 || halves.count == 0) return of_record;
    const uint32_t low = of_record.key, kept = clamp(low, halves.least, halves.least + halves.count - 1);
    return {low < kept   ? 0
            : low > kept ? uint32_t(rows_.length - 1)
                         : of_record.index,
            Key((uint64_t(of_record.key) >> 32) * halves.count + (kept - halves.least))};
  }

  // Gives each record its digest. It also returns the block's sum of `before`, which shares its barrier.
  __device__ uint32_t interpolate(uint32_t (&words)[kItems], LowHalves halves, uint32_t before) const {
    const auto sort_key_of = [&](const Item& item) { return closed_up(rows_.sort_key_of(item), halves); };
    const SortKey<Key> origin = sort_key_of(items_[0]);  // The first slot is never padding.
    Reach reach;
    for_each_slot([&](int k, uint32_t slot) {
      const Item item = items_[min(slot, slots_ - 1)];
      words[k] = __float_as_uint(distance(origin, sort_key_of(item)));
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
      const uint32_t turn = shared_.bins.add(bin_of(words[k])) & kSlotMask;
      words[k] |= turn;
      last_turn = max(last_turn, turn);
    });
    const int queueing = __syncthreads_count(last_turn >= tuning::kShortQueue);
    shared_.bins.counts_to_starts();
    return __syncthreads_or(last_turn >= tuning::kLongestQueue) ||
           queueing > kThreads * tuning::kMostQueueing;
  }

  // Interpolates each bin again. A bin of n records that starts at slot s gets the new bins s to s + n - 1.
  __device__ void interpolate_in_bins(uint32_t (&words)[kItems]) const {
    // `words_` is not yet in use, so a bin of three or more records keeps this in its part of that.
    struct Notes {
      uint32_t origin;
      Reach reach;
    };
    // During this function a record's word is its bin's start, its size less one, and the fraction.
    const auto size_of = [](uint32_t word) { return (word >> kFractionBits & kSlotMask) + 1; };
    const auto has_notes = [&](uint32_t word) { return size_of(word) * sizeof(uint32_t) >= sizeof(Notes); };
    const auto notes_of = [&](uint32_t word) -> Notes& {
      return *reinterpret_cast<Notes*>(words_ + bin_of(word));
    };
    for_each_record(words, [&](int k, uint32_t slot) {
      const uint32_t start = shared_.bins.starts[bin_of(words[k])],
                     end = shared_.bins.starts[bin_of(words[k]) + 1];
      const bool is_first = (words[k] & kSlotMask) == 0;
      words[k] =
          (start << kSlotBits | end - start - 1) << kFractionBits | (words[k] >> kSlotBits & kFractionMask);
      if (is_first && has_notes(words[k])) notes_of(words[k]) = {slot, {}};
    });
    __syncthreads();
    shared_.bins.clear();
    float distances[kItems];
    for_each_record(words, [&](int k, uint32_t slot) {
      if (!has_notes(words[k])) return;
      Notes& notes = notes_of(words[k]);
      distances[k] = distance(rows_.sort_key_of(items_[notes.origin]), rows_.sort_key_of(items_[slot]));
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

  // Ranks each record within its bin, and writes it. A record moves only within its bin, so the writes of a
  // warp are nearly consecutive.
  template <class Writer>
  __device__ void write(Writer writer) const {
    for (uint32_t at = threadIdx.x, records = shared_.bins.starts[kBins]; at < records; at += kThreads) {
      const uint32_t word = words_[at], least = word & ~kSlotMask, greatest = word | kSlotMask;
      const uint32_t start = shared_.bins.starts[bin_of(word)], end = shared_.bins.starts[bin_of(word) + 1];
      const Item item = items_[word & kSlotMask];
      uint32_t slot = start, end_of_ties = start, address = shared_address(words_ + start);
#pragma unroll 1
      do {
        const uint32_t other = shared_at<uint32_t>(address);
        count_if(other < least, slot), count_if(other <= greatest, end_of_ties);
      } while ((address += sizeof(uint32_t)) != shared_address(words_ + end));
      if (end_of_ties - slot > 1) {
        const SortKey<Key> of_record = rows_.sort_key_of(item);
#pragma unroll 1
        for (uint32_t other = start; other < end; ++other) {
          if ((words_[other] ^ word) - 1 < kSlotMask)
            slot += rows_.sort_key_of(items_[words_[other] & kSlotMask]) < of_record;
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
