// Runs of equal keys on the CPU. One read marks their heads, and each group of marks then writes its results.
#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "unique/cpu/marks.h"

namespace gpuops::unique {
namespace {

// Returns the first mark after `position`, or `length` if there is none.
int64_t next_mark(const Marks& marks, int64_t position, int64_t length) {
  int64_t word = position / 32;
  uint32_t bits = marks.words[word] & ~1u << position % 32;
  while (!bits && 32 * ++word < length) bits = marks.words[word];
  return bits ? 32 * word + std::countr_zero(bits) : length;
}

// A table has one of these for each byte of marks, so that eight positions take one vector and no branch.
struct MarkByte {
  int offsets[8], marks_up_to[8];
};

constexpr auto kMarkBytes = [] {
  std::array<MarkByte, 256> bytes{};
  for (int byte = 0; byte < 256; ++byte) {
    for (int i = 0, count = 0; i < 8; ++i) {
      if (byte >> i & 1) bytes[byte].offsets[count++] = i;
      bytes[byte].marks_up_to[i] = count;
    }
  }
  return bytes;
}();

// Writes the offsets of a group's marks, and returns their number.
int list_marks(const Marks& marks, int64_t group, int* offsets) {
  int count = 0;
  for (int word = 0; word < Marks::kGroupWords; ++word) {
    uint32_t bits = marks.words[group * Marks::kGroupWords + word];
    for (int first = 32 * word; bits; bits >>= 8, first += 8) {
      const MarkByte& byte = kMarkBytes[bits % 256];
#pragma omp simd
      for (int i = 0; i < 8; ++i) offsets[count + i] = first + byte.offsets[i];
      count += byte.marks_up_to[7];
    }
  }
  return count;
}

template <class Bits>
void write_heads(const FlatKeys& keys, Order order, const Marks& marks, Results results, int64_t group) {
  int heads[Marks::kGroupSize];
  const int64_t first = group * Marks::kGroupSize, start = marks.starts[group];
  const int count = list_marks(marks, group, heads), rows = clamp(results.size - start, 0, count);
  if (rows == 0) return;
  if (results.values) {
    const Bits* from = static_cast<const Bits*>(keys.data) + first;
    Bits* to = static_cast<Bits*>(results.values) + start;
    const bool is_copy = heads[rows - 1] == rows - 1;
    is_copy ? std::copy_n(from, rows, to)
            : std::transform(heads, heads + rows, to, [=](int head) { return from[head]; });
  }
  if (results.counts) {
    for (int i = 0; i + 1 < rows; ++i) results.counts[start + i] = heads[i + 1] - heads[i];
    const int64_t last = first + heads[rows - 1];
    results.counts[start + rows - 1] = next_mark(marks, last, keys.length) - last;
  }
  for (int i = 0; results.index && i < rows; ++i) results.index[start + i] = order[first + heads[i]];
}

void write_inverse(int64_t length, Order order, const Marks& marks, int64_t* inverse, int64_t group) {
  constexpr int kAhead = 32;  // Scattered stores would otherwise miss the cache one at a time.
  const int64_t begin = group * Marks::kGroupSize, end = min(begin + Marks::kGroupSize, length);
  int64_t rank = marks.starts[group] - 1;
  const auto bits_from = [&](int64_t i) { return marks.words[uint64_t(i) / 32] >> uint64_t(i) % 32; };
  int64_t i = begin;
  for (; !order.data && i + 8 <= end; i += 8) {
    const MarkByte& byte = kMarkBytes[bits_from(i) % 256];
#pragma omp simd
    for (int k = 0; k < 8; ++k) inverse[i + k] = rank + byte.marks_up_to[k];
    rank += byte.marks_up_to[7];
  }
  for (; i < end; ++i) {
    if (i + kAhead < end) __builtin_prefetch(inverse + order[i + kAhead], 1);
    inverse[order[i]] = rank += bits_from(i) & 1;
  }
}

}  // namespace

void clear_bytes(Context&, void* data, int64_t bytes) {
  parallel_ranges(bytes, 1, [=](int64_t begin, int64_t end) {
    std::memset(static_cast<char*>(data) + begin, 0, end - begin);
  });
}

const int64_t* count_marks(Context& context, const Marks& marks, CountTarget total) {
  int64_t* starts = context.scratch<int64_t>(marks.groups);
  parallel_each(marks.groups, Marks::kGroupWords, [=](int64_t group) {
    int count = 0;
    for (int i = 0; i < Marks::kGroupWords; ++i)
      count += std::popcount(marks.words[group * Marks::kGroupWords + i]);
    starts[group] = count;
  });
  int64_t sum = 0;
  for (int64_t group = 0; group < marks.groups; ++group) sum += std::exchange(starts[group], sum);
  total.set(sum);
  return starts;
}

void mark_heads(Context&, Needed, const FlatKeys& untyped, const Marks& marks) {
  visit_width(width_of(untyped.dtype), [&]<class Bits>(Bits) {
    const TypedKeys<Bits> keys(untyped);
    if (keys.are_plain_integers())
      return set_marks(marks, keys.length, 1, [=](int64_t i) { return keys.data[i] != keys.data[i - 1]; });
    set_marks(marks, keys.length, 1, [=](int64_t i) { return keys.differ(keys.data[i - 1], keys.data[i]); });
  });
}

void write_runs(Context&, Needed, const SortedKeys& sorted, const Marks& marks, const Results& results) {
  const FlatKeys& keys = sorted.keys;
  visit_width(width_of(keys.dtype), [&]<class Bits>(Bits) {
    parallel_each(marks.groups, Marks::kGroupSize, [&](int64_t group) {
      write_heads<Bits>(keys, sorted.order, marks, results, group);
      if (results.inverse) write_inverse(keys.length, sorted.order, marks, results.inverse, group);
    });
  });
}

void pad_results(Context&, const Results& results, int width, FillPattern fill) {
  const int64_t used = min(*results.count, results.size);
  parallel_ranges(results.size - used, 1, [=](int64_t begin, int64_t end) {
    if (results.counts) std::fill_n(results.counts + used + begin, end - begin, 0);
    if (results.index) std::fill_n(results.index + used + begin, end - begin, -1);
    if (!results.values) return;
    visit_width(width, [&]<class Bits>(Bits) {
      std::fill_n(static_cast<Bits*>(results.values) + used + begin, end - begin,
                  bit_cast<FullVec<Bits>>(fill)[0]);
    });
  });
}

}  // namespace gpuops::unique
