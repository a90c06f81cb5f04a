// Radix sort of one row on the CPU.
//
// A long row is first split by its leading digit, with all threads. That leaves buckets that fit in cache,
// and one thread sorts each of them from its least significant digit up. Digits are taken from a key's
// distance to the least, a batch at a time, with vector instructions. Of wide keys, only as many top digits
// are swept as tell most of them apart, and those that still tie are then sorted by themselves.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <mutex>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "host/threads.h"
#include "sort/api.h"
#include "sort/cpu/easy_rows.h"
#include "sort/cpu/tuning.h"

namespace gpuops::sort {

enum class Method { kCompareAll, kByDigits, kSplitFirst };

inline Method quickest_method(int64_t count, int threads) {
  if (count <= kMostCompared) return Method::kCompareAll;
  return threads == 1 && count <= tuning::kLongestBucket ? Method::kByDigits : Method::kSplitFirst;
}

template <class Key, class Value>
class RowSorter {
 public:
  using Row = Items<Key, Value>;

  explicit RowSorter(const Keys& keys) : keys_(keys), field_(keys.field<Key>()) {}

  // `source` may be `target`.
  void sort(Method method, Row source, Row target, int64_t count, Spare<Key, Value>& spare) const {
    if (method == Method::kCompareAll && count <= kMostUnrolled)
      return rank_each(source, target, count, field_);
    if (take_if_monotonic(source, target, count, field_)) return;
    if (method == Method::kCompareAll) return compare_all(source, target, count, field_);
    sort_by_radix(method, source, target, count, spare);
  }

  // Sorts what lies between each start and the next. Threads take the next few buckets as they finish theirs.
  // A bucket so large that it would keep the others waiting is then sorted by all threads together.
  void sort_buckets(Row source, Row target, std::span<const int64_t> starts, int threads,
                    Spare<Key, Value>& spare) const {
    const int64_t buckets = starts.size() - 1, at_once = ceil_div(buckets + 1, 1024 * threads);
    const int64_t most_for_one = (starts.back() - starts.front()) / (2 * threads);
    const auto size_of = [&](int64_t bucket) { return starts[bucket + 1] - starts[bucket]; };
    const auto sort_bucket = [&](int64_t bucket, Spare<Key, Value>& its_spare) {
      sort_part(source + starts[bucket], target + starts[bucket], size_of(bucket), its_spare);
    };
    std::atomic<int64_t> next = 0;
    parallel_for(threads, 1, [&](int64_t, int64_t) {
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

  // A digit is some bits of the distance from the least ordered key to a key's own.
  struct Digit {
    BitField<Key> field;
    Word least;
    int shift;
    uint32_t mask;

    uint32_t operator()(Key key) const { return (field(key) - least) >> shift & mask; }
  };

  // The distances of some ordered keys from the least of them differ only in the bits [low, high).
  struct Spread {
    Word least;
    int low, high;
  };

  Digit digit(Spread spread, int low, int high) const {
    return {field_, spread.least, low, uint32_t((uint64_t(1) << (high - low)) - 1)};
  }

  GPUOPS_COLD void sort_part(Row source, Row target, int64_t count, Spare<Key, Value>& spare) const {
    const int threads = count > kMostCompared ? threads_for(count / 2) : 1;
    sort(quickest_method(count, threads), source, target, count, spare);
  }

  // The keys are not all equal.
  GPUOPS_COLD void sort_by_radix(Method method, Row source, Row target, int64_t count,
                                 Spare<Key, Value>& spare) const {
    const int threads = threads_for(count / 2);
    const Spread spread = spread_of(source.keys, count, threads);
    if (method == Method::kByDigits) return sort_by_digits(source, target, count, spread, spare);

    if (source.keys == target.keys) {
      source = spare.of_size(count);
      source.copy(target, count);
    }
    const int leading = max(spread.high - leading_bits(source.keys, count, spread), spread.low);
    const std::vector<int64_t> starts =
        split(source, target, count, digit(spread, leading, spread.high), threads);
    if (leading > spread.low) sort_buckets(target, target, starts, threads, spare);
  }

  // Calls `visit(index, digit)` for the keys in [begin, end).
  template <class Visit>
  static void for_each_digit(const Key* keys, int64_t begin, int64_t end, const Digit digit, Visit visit) {
    for (; begin < end; begin += tuning::kBatch) {
      uint32_t digits[tuning::kBatch];
      const int size = min(end - begin, tuning::kBatch);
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

  Spread spread_of(const Key* keys, int64_t count, int threads) const {
    Word least = ~Word(0), greatest = 0, varying = 0;
    std::mutex mutex;
    for_each_part(count, threads, [&](int, int64_t begin, int64_t end) {
      const BitField<Key> field = field_;
      const Word first = field(keys[0]);
      Word low = first, high = first, differences = 0;
      for (int64_t i = begin; i < end; ++i) {
        const Word ordered = field(keys[i]);
        low = min(low, ordered), high = max(high, ordered), differences |= ordered ^ first;
      }
      const std::lock_guard lock(mutex);
      least = min(least, low), greatest = max(greatest, high), varying |= differences;
    });
    return {least, std::countr_zero(varying), int(std::bit_width(greatest - least))};
  }

  void sort_by_digits(Row source, Row target, int count, Spread spread, Spare<Key, Value>& spare) const {
    // A pass costs its keys and its counters, so few keys take narrow digits.
    const int count_bits = std::bit_width(unsigned(count)),
              widest = clamp(count_bits, 6, tuning::kMostDigitBits);
    // The bits of a float's exponent tell few keys apart.
    const int exponent_allowance = !is_float(keys_.dtype) ? 0 : sizeof(Key) == 8 ? 9 : 6;
    const int distinguishing_bits = min(round_up(count_bits + 2 + exponent_allowance, widest), 32);
    // Finding the ties costs about a pass.
    const bool leaves_ties = spread.high - spread.low > distinguishing_bits + widest;
    if (leaves_ties) spread.low = spread.high - distinguishing_bits;
    sweep(source, target, count, spread, ceil_div(spread.high - spread.low, widest), spare.of_size(count));
    if (leaves_ties) sort_ties(target, count, digit(spread, spread.low, spread.high), spare);
  }

  void sweep(Row source, Row target, int count, Spread spread, int passes, Row spare) const {
    const int bits = ceil_div(spread.high - spread.low, passes);
    Row to = passes % 2 == 1 && source.keys != target.keys ? target : spare;
    with_best_isa([&] {
      for (int low = spread.low; low < spread.high; low += bits) {
        const Digit field = digit(spread, low, min(low + bits, spread.high));
        uint32_t slots[tuning::kWidestRadix];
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

  // Sorts each run of keys that share the bits by which the row is in order.
  void sort_ties(Row row, int count, Digit swept, Spare<Key, Value>& spare) const {
    with_best_isa([&] {
      int64_t start = 0;
      uint32_t shared = swept(row.keys[0]);
      const auto end_run = [&](int64_t end) {
        if (end - start > 1) sort_part(row + start, row + start, end - start, spare);
        start = end;
      };
      for_each_digit(row.keys, 1, count, swept, [&](int64_t i, uint32_t bits) {
        if (std::exchange(shared, bits) != bits) end_run(i);
      });
      end_run(count);
    });
  }

  // Where keys crowd into a few leading digits, as floats do, a wider digit makes buckets that fit in cache
  // and still few busy runs. A sample tells how often two keys share a digit.
  int leading_bits(const Key* keys, int64_t count, Spread spread) const {
    const Digit field = digit(spread, max(spread.high - tuning::kMostDigitBits, 0), spread.high);
    int seen[tuning::kWidestRadix] = {}, pairs = 0;
    for (int i = 0; i < tuning::kSamples; ++i)
      pairs += seen[field(keys[part_start(count, tuning::kSamples, i)])]++;
    int bits = tuning::kMostDigitBits;
    double share = 2.0 * pairs / (tuning::kSamples * tuning::kSamples);
    for (; bits < tuning::kMostLeadingBits && share * count > tuning::kCachedBucket &&
           share * tuning::kWidestRadix > 2;
         share /= 2)
      ++bits;
    return bits;
  }

  // Makes one stable pass with all threads. Returns where each digit's bucket starts, and the end.
  static std::vector<int64_t> split(Row source, Row target, int64_t count, Digit field, int threads) {
    const int radix = field.mask + 1, stride = unshared_stride<int64_t>(radix);
    std::vector<int64_t> slots(threads * stride), starts(radix + 1, count);
    for_each_part(count, threads, [&](int part, int64_t begin, int64_t end) {
      for_each_digit(source.keys, begin, end, field,
                     [counts = &slots[part * stride]](int64_t, uint32_t digit) { ++counts[digit]; });
    });
    for (int64_t digit = 0, slot = 0; digit < radix; ++digit) {
      starts[digit] = slot;
      for (int part = 0; part < threads; ++part) slot += std::exchange(slots[part * stride + digit], slot);
    }
    for_each_part(count, threads, [&](int part, int64_t begin, int64_t end) {
      for_each_digit(source.keys, begin, end, field,
                     [=, next = &slots[part * stride]](int64_t i, uint32_t digit) {
                       target.append(next[digit]++, source, i);
                     });
    });
    return starts;
  }

  const Keys& keys_;
  BitField<Key> field_;
};

}  // namespace gpuops::sort
