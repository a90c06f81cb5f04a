// Radix sort on the CPU.
//
// A long row is first split by its leading digit, with all threads. That leaves buckets that fit in cache,
// and one thread sorts each of them from its least significant digit up. Digits are worked out a batch at a
// time, with vector instructions, and bits that are the same in all keys are skipped.
#include <algorithm>
#include <atomic>
#include <bit>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "host/threads.h"
#include "sort/sort.h"

namespace gpuops::sort {
namespace {

constexpr int kMostDigitBits = 11;  // More runs than this overflow the L1 cache and the TLB.
constexpr int kWidestRadix = 1 << kMostDigitBits;
constexpr int kBatch = 512;
constexpr int64_t kLongestTinyRow = 48;
constexpr int64_t kLongestBucket = 1 << 20;
constexpr int kCachedBucket = 1 << 16;  // With its spare, such a bucket stays in the L2 cache.
constexpr int kMostLeadingBits = 15;
constexpr int kSamples = 1024;

void prefetch_after(const void* address) {
  constexpr int kCacheLine = 64;
  __builtin_prefetch(reinterpret_cast<const void*>(uintptr_t(address) + kCacheLine));
}

// Keys with their values. Null values stand for positions.
template <class Key, class Value>
struct Items {
  static constexpr bool kHasValues = kValueBytes<Value> > 0;

  Key* keys;
  Value* values;

  Items operator+(int64_t offset) const { return {keys + offset, values ? values + offset : nullptr}; }

  void take(int64_t slot, const Items& source, int64_t index) const {
    keys[slot] = source.keys[index];
    if constexpr (kHasValues) values[slot] = source.values ? source.values[index] : Value(index);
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

Method quickest_method(int64_t count, int threads) {
  if (count <= kLongestTinyRow) return Method::kCompareAll;
  return threads == 1 && count <= kLongestBucket ? Method::kByDigits : Method::kSplitFirst;
}

// For whole rows. The buckets of a split always take the quickest.
Method choose_method(int64_t length, int threads) {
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
    if (leading > low) sort_buckets(target, starts, threads, spare);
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

  // Threads take the next bucket as they finish one. A bucket that would keep the others waiting gets them
  // all.
  void sort_buckets(Row row, const std::vector<int64_t>& starts, int threads,
                    Spare<Key, Value>& spare) const {
    const int buckets = starts.size() - 1;
    const auto is_shared = [&](int bucket) {
      return starts[bucket + 1] - starts[bucket] > starts.back() / (2 * threads);
    };
    const auto sort_bucket = [&](int bucket, Spare<Key, Value>& room) {
      const Row items = row + starts[bucket];
      if (const int64_t count = starts[bucket + 1] - starts[bucket]; count > 1)
        sort(quickest_method(count, threads_for(count / 2)), items, items, count, room);
    };
    std::atomic<int> next = 0;
    at::parallel_for(0, threads, 1, [&](int64_t, int64_t) {
      Spare<Key, Value> own;
      for (int bucket; (bucket = next++) < buckets;) {
        if (!is_shared(bucket)) sort_bucket(bucket, own);
      }
    });
    for (int bucket = 0; bucket < buckets; ++bucket) {
      if (is_shared(bucket)) sort_bucket(bucket, spare);
    }
  }

  const Keys& keys_;
  BitField<Key> field_;
};

template <class Key, class Value>
void sort_rows_as(const Keys& keys, const Payload& payload) {
  // Items serves as source and as target. These are only ever read.
  const Items<Key, Value> input{static_cast<Key*>(const_cast<void*>(keys.input)),
                                static_cast<Value*>(const_cast<void*>(payload.input))};
  const Items<Key, Value> output{static_cast<Key*>(keys.output), static_cast<Value*>(payload.output)};
  const RowSorter<Key, Value> sorter(keys);
  // With few long rows, the threads share each row.
  const int threads = keys.rows.count < 4 * thread_count() ? threads_for(keys.rows.length / 2) : 1;
  const Method method = choose_method(keys.rows.length, threads);
  const auto sort_some = [&](int64_t begin, int64_t end) {
    Spare<Key, Value> spare;
    for (int64_t row = begin; row < end; ++row)
      sorter.sort(method, input + keys.rows.start(row), output + keys.rows.start(row), keys.rows.length,
                  spare);
  };
  if (threads > 1) return sort_some(0, keys.rows.count);
  at::parallel_for(0, keys.rows.count, ceil_div(kGrain, 8 * keys.rows.length), sort_some);
}

}  // namespace

void sort_rows(Context&, const Keys& keys, const Payload& payload) {
  visit_width(width_of(keys.dtype), [&]<class Key>(Key) {
    if (!payload.output) return sort_rows_as<Key, NoValue>(keys, payload);
    (payload.width == 4 ? sort_rows_as<Key, uint32_t> : sort_rows_as<Key, uint64_t>)(keys, payload);
  });
}

template <class Index>
void gather(Context&, EvenRows rows, const Index* indices, int64_t item_bytes, const void* input,
            void* output) {
  visit_unit(input, item_bytes, [&]<class Moved>(Moved) {
    const int64_t units = item_bytes / sizeof(Moved);
    at::parallel_for(0, rows.elements(), ceil_div(kGrain, units), [=](int64_t begin, int64_t end) {
      for (int64_t item = begin, row_start = rows.start_around(begin); item < end; ++item) {
        if (item == row_start + rows.length) row_start = item;
        const Moved* source = static_cast<const Moved*>(input) + (row_start + indices[item]) * units;
        Moved* target = static_cast<Moved*>(output) + item * units;
        units == 1 ? void(*target = *source) : void(std::copy_n(source, units, target));
      }
    });
  });
}

template void gather(Context&, EvenRows, const uint32_t*, int64_t, const void*, void*);
template void gather(Context&, EvenRows, const uint64_t*, int64_t, const void*, void*);

void group(Context& context, const Grouping& groups) {
  uint32_t* keys = context.scratch<uint32_t>(groups.count);
  visit_dtype(groups.dtype, [&]<class T>(T) {
    if constexpr (!kIsFloat<T>)
      parallel_each(groups.count, 1, [=](int64_t i) { keys[i] = groups.key_of<T>(i); });
  });
  const uint32_t* sorted = sort_group_keys(context, groups, keys);
  parallel_each(int64_t(groups.size) + 1, 16, [=](int64_t id) {
    groups.offsets[id] = std::lower_bound(sorted, sorted + groups.count, id) - sorted;
  });
  parallel_each(groups.size, 1,
                [=](int64_t id) { groups.counts[id] = groups.offsets[id + 1] - groups.offsets[id]; });
}

}  // namespace gpuops::sort
