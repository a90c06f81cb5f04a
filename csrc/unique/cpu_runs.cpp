// Runs of equal keys or slices on the CPU, and the packing and gathering of slices.
#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "unique/cpu_marks.h"
#include "unique/slices.h"

namespace gpuops::unique {
namespace {

// The first mark after `position`, or `length`.
int64_t next_mark(const Marks& marks, int64_t position, int64_t length) {
  int64_t word = position / 32;
  uint32_t bits = marks.words[word] & ~1u << position % 32;
  while (!bits && 32 * ++word < length) bits = marks.words[word];
  return bits ? 32 * word + std::countr_zero(bits) : length;
}

// For each byte of marks, so that eight positions take one vector and no branch.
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

// The offsets of a group's marks. Returns their number.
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
void write_heads(const Keys& keys, Order order, const Marks& marks, Results results, int64_t group) {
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

void clear_bytes(Context&, char* data, int64_t bytes) {
  parallel_ranges(bytes, 1, [=](int64_t begin, int64_t end) { std::memset(data + begin, 0, end - begin); });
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

void mark_heads(Context&, Needed, const Keys& untyped, const Marks& marks) {
  visit_width(width_of(untyped.dtype), [&]<class Bits>(Bits) {
    const KeysOf<Bits> keys(untyped);
    if (keys.are_plain_integers())
      return set_marks(marks, keys.length, 1, [=](int64_t i) { return keys.data[i] != keys.data[i - 1]; });
    set_marks(marks, keys.length, 1, [=](int64_t i) { return keys.differ(keys.data[i - 1], keys.data[i]); });
  });
}

void write_runs(Context&, Needed, const Keys& keys, Order order, const Marks& marks, const Results& results) {
  visit_width(width_of(keys.dtype), [&]<class Bits>(Bits) {
    parallel_each(marks.groups, Marks::kGroupSize, [&](int64_t group) {
      write_heads<Bits>(keys, order, marks, results, group);
      if (results.inverse) write_inverse(keys.length, order, marks, results.inverse, group);
    });
  });
}

void pack_slices(Context&, const Slices& untyped, uint64_t* keys, int32_t* has_ties) {
  visit_slices(untyped, [&](const auto slices) {
    constexpr int kBlock = 256;  // Slices that stay in cache while each of their columns is read.
    const int columns = slices.packed_columns(), parts = threads_for(slices.length * columns);
    std::vector<ColumnRange> ranges(parts * kMostPackedColumns);
    parallel_each(parts, kGrain, [&](int64_t part) {
      const int64_t end = part_start(slices.length, parts, part + 1);
      for (int64_t first = part_start(slices.length, parts, part); first < end; first += kBlock) {
        for (int column = 0; column < columns; ++column) {
          const int64_t offset = slices.offset_of(column);
          ColumnRange range{};
          for (int64_t i = first; i < min(first + kBlock, end); ++i) range.add(slices.place(i, offset));
          ranges[part * kMostPackedColumns + column].merge(range);
        }
      }
    });
    for (size_t i = kMostPackedColumns; i < ranges.size(); ++i)
      ranges[i % kMostPackedColumns].merge(ranges[i]);
    Packing packing;
    *has_ties = !packing.lay_out(slices, ranges.data());
    parallel_each(slices.length, columns, [&](int64_t i) { keys[i] = packing.key_of(slices, i); });
  });
}

void break_ties(Context&, Needed needed, const Slices& untyped, const uint64_t* sorted, Order order) {
  if (!*needed) return;
  visit_slices(untyped, [&](const auto slices) {
    // A thread takes the runs that start in its share.
    parallel_for(slices.length, kGrain / 8, [&](int64_t head, int64_t end) {
      while (head > 0 && head < end && sorted[head] == sorted[head - 1]) ++head;
      const auto precedes = [&](int64_t a, int64_t b) { return slices.compare(a, b) < 0; };
      std::vector<int64_t> run;
      for (; head < end; head += run.size()) {
        run.clear();
        for (int64_t i = head; i < slices.length && sorted[i] == sorted[head]; ++i) run.push_back(order[i]);
        if (std::ranges::is_sorted(run, precedes)) continue;
        std::ranges::stable_sort(run, precedes);
        for (size_t i = 0; i < run.size(); ++i) order.set(head + i, run[i]);
      }
    });
  });
}

void mark_slice_heads(Context&, Needed needed, const Slices& untyped, const uint64_t* sorted, Order order,
                      const Marks& marks) {
  if (needed && !*needed) return;
  visit_slices(untyped, [&](const auto slices) {
    set_marks(marks, slices.length, untyped.columns(),
              [=](int64_t i) { return slices.is_head(i, sorted, order); });
  });
}

void gather_slices(Context&, const Slices& slices, const int64_t* index, const PaddedOutput& values) {
  constexpr int kLeastCopiedWhole = 16;  // For fewer elements, a call of memmove costs more than a loop.
  visit_width(width_of(slices.dtype), [&]<class Bits>(Bits) {
    const Bits fill = bit_cast<FullVec<Bits>>(values.fill)[0];
    parallel_ranges(values.size, slices.columns(), [=](int64_t begin, int64_t end) {
      for (int64_t plane = 0; plane < slices.outer; ++plane) {
        const Bits* source = static_cast<const Bits*>(slices.data) + plane * slices.length * slices.inner;
        Bits* target = static_cast<Bits*>(values.data) + (plane * values.size + begin) * slices.inner;
        for (int64_t rank = begin; rank < end; ++rank) {
          const int64_t first = index[rank] * slices.inner;
          if (first >= 0 && slices.inner >= kLeastCopiedWhole) {
            target = std::copy_n(source + first, slices.inner, target);
            continue;
          }
          for (int64_t i = 0; i < slices.inner; ++i) *target++ = first < 0 ? fill : source[first + i];
        }
      }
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
