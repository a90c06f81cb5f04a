// Radix sort of one row on the CPU.
//
// A long row is first split by its leading digit, with all threads. That leaves buckets that fit in cache,
// and one thread sorts each of them from its least significant digit up. Digits are worked out a batch at a
// time, with vector instructions, and bits that are the same in all keys are skipped.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <memory>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "host/threads.h"
#include "sort/sort.h"

namespace gpuops::sort {

constexpr int kMostDigitBits = 11;  // More runs than this overflow the L1 cache and the TLB.
constexpr int kWidestRadix = 1 << kMostDigitBits;
constexpr int kBatch = 512;
constexpr int64_t kLongestTinyRow = 48;
constexpr int64_t kLongestBucket = 1 << 20;
constexpr int kCachedBucket = 1 << 16;  // With its spare, such a bucket stays in the L2 cache.
constexpr int kMostLeadingBits = 15;
constexpr int kSamples = 1024;

inline void prefetch_after(const void* address) {
  constexpr int kCacheLine = 64;
  __builtin_prefetch(reinterpret_cast<const void*>(uintptr_t(address) + kCacheLine));
}

// Keys with their values. Null values stand for positions, counted from `origin`.
template <class Key, class Value>
struct Items {
  static constexpr bool kHasValues = kValueBytes<Value> > 0;

  Key* keys;
  Value* values;
  int64_t origin = 0;

  Items row_at(int64_t offset) const { return {keys + offset, values ? values + offset : nullptr}; }
  Items operator+(int64_t offset) const { return {keys + offset, row_at(offset).values, origin + offset}; }

  void take(int64_t slot, const Items& source, int64_t index) const {
    keys[slot] = source.keys[index];
    if constexpr (kHasValues)
      values[slot] = source.values ? source.values[index] : Value(source.origin + index);
  }

  // Appends to one of many runs. They are more than the hardware's prefetchers follow, so each run asks for
  // its own next cache line.
  void append(int64_t slot, const Items& source, int64_t index) const {
    prefetch_after(keys + slot);
    if constexpr (kHasValues) prefetch_after(values + slot);
    take(slot, source, index);
  }

  void copy(const Items& source, int64_t count) const {
    for (int64_t i = 0; i < count; ++i) take(i, source, i);
  }
};

template <class Key, class Value>
class Spare {
 public:
  Items<Key, Value> of_size(int64_t count) {
    if (count > capacity_) {
      capacity_ = count;
      keys_.reset(new Key[count]);
      if (Items<Key, Value>::kHasValues) values_.reset(new Value[count]);
    }
    return {keys_.get(), values_.get()};
  }

 private:
  int64_t capacity_ = 0;
  std::unique_ptr<Key[]> keys_;
  std::unique_ptr<Value[]> values_;
};

enum class Method { kCompareAll, kByDigits, kSplitFirst };

inline Method quickest_method(int64_t count, int threads) {
  if (count <= kLongestTinyRow) return Method::kCompareAll;
  return threads == 1 && count <= kLongestBucket ? Method::kByDigits : Method::kSplitFirst;
}

// For whole rows. The buckets of a split always take the quickest.
inline Method choose_method(int64_t length, int threads) {
  const Method quickest = quickest_method(length, threads);
  if (length <= kLongestTinyRow && prefers("sort.compare_all", true)) return Method::kCompareAll;
  if (length >= kSamples && prefers("sort.split_first", quickest == Method::kSplitFirst))
    return Method::kSplitFirst;
  settle_for("sort.by_digits");
  return Method::kByDigits;
}

template <class Key, class Value>
class RowSorter {
 public:
  using Row = Items<Key, Value>;

  explicit RowSorter(const Keys& keys) : keys_(keys), field_(keys.field<Key>()) {}

  // `source` may be `target`.
  void sort(Method method, Row source, Row target, int64_t count, Spare<Key, Value>& spare) const {
    const int threads = threads_for(count / 2);
    if (method == Method::kCompareAll) return sort_tiny(source, target, count);
    const Word varying = varying_bits(source.keys, count, threads);
    if (varying == 0) return target.copy(source, count);
    const int low = std::countr_zero(varying), high = std::bit_width(varying);
    if (method == Method::kByDigits)
      return sort_by_digits(source, target, count, low, high, spare.of_size(count));

    if (source.keys == target.keys) {
      source = spare.of_size(count);
      source.copy(target, count);
    }
    const int leading = max(high - leading_bits(source.keys, count, high), low);
    const std::vector<int64_t> starts = split(source, target, count, digit(leading, high), threads);
    if (leading > low) sort_buckets(target, target, starts, threads, spare);
  }

  // Sorts what lies between each start and the next. Threads take the next few buckets as they finish theirs.
  // A bucket that would keep the others waiting gets them all.
  void sort_buckets(Row source, Row target, std::span<const int64_t> starts, int threads,
                    Spare<Key, Value>& spare) const {
    const int64_t buckets = starts.size() - 1, at_once = ceil_div(buckets + 1, 1024 * threads);
    const int64_t most_for_one = (starts.back() - starts.front()) / (2 * threads);
    const auto size_of = [&](int64_t bucket) { return starts[bucket + 1] - starts[bucket]; };
    const auto sort_bucket = [&](int64_t bucket, Spare<Key, Value>& room) {
      const int64_t start = starts[bucket], count = size_of(bucket);
      if (count <= 1) return (target + start).copy(source + start, count);
      sort(quickest_method(count, threads_for(count / 2)), source + start, target + start, count, room);
    };
    std::atomic<int64_t> next = 0;
    at::parallel_for(0, threads, 1, [&](int64_t, int64_t) {
      Spare<Key, Value> own;
      for (int64_t first; (first = next.fetch_add(at_once)) < buckets;) {
        for (int64_t bucket = first; bucket < min(first + at_once, buckets); ++bucket) {
          if (size_of(bucket) <= most_for_one) sort_bucket(bucket, own);
        }
      }
    });
    for (int64_t bucket = 0; bucket < buckets; ++bucket) {
      if (size_of(bucket) > most_for_one) sort_bucket(bucket, spare);
    }
  }

 private:
  using Word = Register<Key>;

  BitField<Key> digit(int low, int high) const { return keys_.field<Key>(low, high - low); }

  // Calls `visit(index, digit)` for the keys in [begin, end).
  template <class Visit>
  static void for_each_digit(const Key* keys, int64_t begin, int64_t end, const BitField<Key> digit,
                             Visit visit) {
    for (; begin < end; begin += kBatch) {
      uint32_t digits[kBatch];
      const int size = min(end - begin, kBatch);
      for (int i = 0; i < size; ++i) digits[i] = digit(keys[begin + i]);
#pragma GCC unroll 4
      for (int i = 0; i < size; ++i) visit(begin + i, digits[i]);
    }
  }

  // Calls `work(part, begin, end)` on even parts of [0, count), side by side.
  template <class Work>
  static void for_each_part(int64_t count, int parts, Work work) {
    const auto on_part = [&](int64_t part) {
      work(part, part_start(count, parts, part), part_start(count, parts, part + 1));
    };
    parts == 1 ? with_best_isa([&] { on_part(0); }) : parallel_each(parts, kGrain, on_part);
  }

  Word varying_bits(const Key* keys, int64_t count, int threads) const {
    std::atomic<Word> all = 0;
    for_each_part(count, threads, [&](int, int64_t begin, int64_t end) {
      const BitField<Key> field = field_;
      const Word first = field(keys[0]);
      Word varying = 0;
      for (int64_t i = begin; i < end; ++i) varying |= field(keys[i]) ^ first;
      all |= varying;
    });
    return all;
  }

  // Each key's slot is the number of keys that come before it: more comparisons than need be, but no
  // branches.
  void sort_tiny(Row source, Row target, int count) const {
    Key keys[kLongestTinyRow];
    Value values[kLongestTinyRow];
    const Row copy{keys, values};
    with_best_isa([&] {
      Word places[kLongestTinyRow];
      copy.copy(source, count);
      for (int i = 0; i < count; ++i) places[i] = field_(keys[i]);
      for (int i = 0; i < count; ++i) {
        int slot = 0;
        for (int j = 0; j < count; ++j)
          slot += (places[j] < places[i]) | ((places[j] == places[i]) & (j < i));
        target.take(slot, copy, i);
      }
    });
  }

  void sort_by_digits(Row source, Row target, int count, int low, int high, Row spare) const {
    // A pass costs its keys and its counters, so few keys take narrow digits.
    const int passes =
        ceil_div(high - low, clamp<int>(std::bit_width(unsigned(count)) - 1, 6, kMostDigitBits));
    const int bits = ceil_div(high - low, passes);
    Row to = passes % 2 == 1 && source.keys != target.keys ? target : spare;
    with_best_isa([&] {
      for (; low < high; low += bits) {
        const BitField<Key> field = digit(low, min(low + bits, high));
        uint32_t slots[kWidestRadix];
        std::fill_n(slots, field.mask + 1, 0);
        for_each_digit(source.keys, 0, count, field, [&](int64_t, uint32_t digit) { ++slots[digit]; });
        std::exclusive_scan(slots, slots + field.mask + 1, slots, 0u);
        for_each_digit(source.keys, 0, count, field, [&slots, source, to](int64_t i, uint32_t digit) {
          to.append(slots[digit]++, source, i);
        });
        source = to;
        to = to.keys == target.keys ? spare : target;
      }
      if (source.keys != target.keys) target.copy(source, count);
    });
  }

  // Where keys crowd into a few leading digits, as floats do, a wider digit makes buckets that fit in cache
  // and still few busy runs. A sample tells how often two keys share a digit.
  int leading_bits(const Key* keys, int64_t count, int high) const {
    const BitField<Key> field = digit(max(high - kMostDigitBits, 0), high);
    int seen[kWidestRadix] = {}, pairs = 0;
    for (int i = 0; i < kSamples; ++i) pairs += seen[field(keys[part_start(count, kSamples, i)])]++;
    int bits = kMostDigitBits;
    double share = 2.0 * pairs / (kSamples * kSamples);
    for (; bits < kMostLeadingBits && share * count > kCachedBucket && share * kWidestRadix > 2; share /= 2)
      ++bits;
    return bits;
  }

  // One stable pass by all threads. Returns where each digit's bucket starts, and the end.
  static std::vector<int64_t> split(Row source, Row target, int64_t count, BitField<Key> field, int threads) {
    const int radix = field.mask + 1;
    std::vector<int64_t> slots(threads * radix), starts(radix + 1, count);
    for_each_part(count, threads, [&](int part, int64_t begin, int64_t end) {
      for_each_digit(source.keys, begin, end, field,
                     [counts = &slots[part * radix]](int64_t, uint32_t digit) { ++counts[digit]; });
    });
    for (int64_t digit = 0, slot = 0; digit < radix; ++digit) {
      starts[digit] = slot;
      for (int part = 0; part < threads; ++part) slot += std::exchange(slots[part * radix + digit], slot);
    }
    for_each_part(count, threads, [&](int part, int64_t begin, int64_t end) {
      for_each_digit(source.keys, begin, end, field,
                     [=, next = &slots[part * radix]](int64_t i, uint32_t digit) {
                       target.append(next[digit]++, source, i);
                     });
    });
    return starts;
  }

  const Keys& keys_;
  BitField<Key> field_;
};

}  // namespace gpuops::sort
