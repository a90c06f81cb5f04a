// Compaction on the CPU. Groups of items are counted side by side; then each knows where its outputs
// start.
//
// Half of a random mask would defeat the branch predictor, so nothing branches on an item: every one is
// written, and the cursor advances only past those that are kept.
#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "compact/compact.h"
#include "host/threads.h"

#ifdef GPUOPS_AVX2
#include <immintrin.h>
#endif

namespace gpuops::compact {
namespace {

constexpr int kGroup = 2048;  // Items whose outputs, on the stack, stay in L1.

// Writes out a group of an expanded view. Inlined, this would slow the loops over contiguous items by 3 to
// 7%.
template <class T>
[[gnu::noinline]] const T* write_out(const Items& view, int64_t first, int size, T* items) {
  const Divisor run = view.expansion->sizes[0];
  const bool is_repeated = view.expansion->strides[0] == 0;
  for (int i = 0, count; i < size; i += count) {
    const T* source = static_cast<const T*>(view.data) + view.expansion->offset_of(first + i);
    count = min(run.value() - run.remainder(first + i), size - i);
    is_repeated ? std::fill_n(items + i, count, *source) : std::copy_n(source, count, items + i);
  }
  return items;
}

// Calls `visit(items, size)` with the items of one group, side by side.
template <class T, class Visit>
void visit_group(const Items& all, int64_t group, Visit visit) {
  const int64_t first = group * kGroup;
  const int size = min(all.length - first, kGroup);
  T written[kGroup];
  visit(all.expansion ? write_out(all, first, size, written) : static_cast<const T*>(all.data) + first, size);
}

// `weigh(items, size)` is the number of outputs of a group.
template <class T, class Weigh>
GroupOffsets find_offsets(Context& context, const Items& items, CountTarget total, Weigh weigh) {
  const int64_t groups = ceil_div(items.length, kGroup);
  int64_t* starts = context.scratch<int64_t>(groups);
  parallel_each(groups, kGroup / 8, [&](int64_t group) {
    visit_group<T>(items, group, [=](const T* own, int size) { starts[group] = weigh(own, size); });
  });
  Saturating sum{};
  for (int64_t group = 0; group < groups; ++group)
    sum = sum + Saturating{uint64_t(std::exchange(starts[group], sum.value))};
  total.set(sum.value);
  return {starts, groups, total.on_device};
}

#ifdef GPUOPS_AVX2
// Packs eight 4-byte items at a time, with a permutation looked up by their mask. Returns how many it has
// read.
GPUOPS_AVX2 int pack_by_eights(const uint8_t* keep, const uint32_t* items, int size, uint32_t*& packed) {
  static constexpr auto kOrders = [] {
    std::array<uint64_t, 256> orders{};
    for (int mask = 0; mask < 256; ++mask) {
      for (int i = 7; i >= 0; --i) orders[mask] = mask >> i & 1 ? orders[mask] << 8 | i : orders[mask];
    }
    return orders;
  }();
  uint32_t* cursor = packed;
  for (int i = 0; i + 8 <= size; i += 8) {
    const uint8_t mask = ~_mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si64(keep + i), _mm_setzero_si128()));
    const __m256i eight = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(items + i));
    const __m256i order = _mm256_cvtepu8_epi32(_mm_loadu_si64(&kOrders[mask]));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(cursor), _mm256_permutevar8x32_epi32(eight, order));
    cursor += __builtin_popcount(mask);
  }
  packed = cursor;
  return size / 8 * 8;
}
#endif

// `packed` has room for all `size` items. Returns how many were kept.
template <class T>
int pack(const uint8_t* keep, const T* items, int size, T* packed) {
  T* cursor = packed;
  int i = 0;
#ifdef GPUOPS_AVX2
  if constexpr (std::is_same_v<T, uint32_t>) i = has_avx2() ? pack_by_eights(keep, items, size, cursor) : 0;
#endif
#pragma GCC unroll 4
  for (; i < size; ++i) {
    *cursor = items[i];
    cursor += keep[i] != 0;
  }
  return cursor - packed;
}

int list_kept(const uint8_t* keep, int size, uint32_t* positions) {
  static constexpr auto kAll = [] {
    std::array<uint32_t, kGroup> all{};
    for (int i = 0; i < kGroup; ++i) all[i] = i;
    return all;
  }();
  return pack(keep, kAll.data(), size, positions);
}

template <class T>
void pack_into(const uint8_t* keep, const T* items, int size, T* target, int64_t room) {
  T packed[kGroup];
  std::copy_n(packed, min(room, pack(keep, items, size, packed)), target);
}

// Calls `write(first, items, size, target, room)` for each group with room in the output, and pads what is
// left.
template <class Moved, class T = uint8_t, class Write>
void fill_output(const Items& items, GroupOffsets offsets, const PaddedOutput& output, int64_t units,
                 Write write) {
  Moved* data = static_cast<Moved*>(output.data);
  parallel_each(offsets.groups, kGroup * units, [&](int64_t group) {
    const int64_t start = offsets.starts[group], room = output.size - start;
    if (room <= 0) return;
    visit_group<T>(items, group, [=](const T* own, int size) {
      write(group * kGroup, own, size, data + start * units, room);
    });
  });
  const int64_t used = min(*offsets.total, output.size) * units;
  const Moved fill = bit_cast<FullVec<Moved>>(output.fill)[0];
  parallel_ranges(output.size * units - used, 1, [=](int64_t begin, int64_t end) {
    std::fill(data + used + begin, data + used + end, fill);
  });
}

}  // namespace

template <class Bits>
void select(Context& context, Items input, Test<Bits> test, bool, const PaddedOutput& output,
            int64_t* count) {
  const Comparison<Bits> comparison = test.known;
  const GroupOffsets offsets = find_offsets<Bits>(context, input, count, [=](const Bits* items, int size) {
    int kept = 0;
    for (int i = 0; i < size; ++i) kept += comparison(items[i]);
    return kept;
  });
  fill_output<Bits, Bits>(input, offsets, output, 1,
                          [=](int64_t, const Bits* items, int size, Bits* target, int64_t room) {
                            uint8_t keep[kGroup];
                            for (int i = 0; i < size; ++i) keep[i] = comparison(items[i]);
                            pack_into(keep, items, size, target, room);
                          });
}

template void select(Context&, Items, Test<uint8_t>, bool, const PaddedOutput&, int64_t*);
template void select(Context&, Items, Test<uint16_t>, bool, const PaddedOutput&, int64_t*);
template void select(Context&, Items, Test<uint32_t>, bool, const PaddedOutput&, int64_t*);
template void select(Context&, Items, Test<uint64_t>, bool, const PaddedOutput&, int64_t*);

void mask_nonzero(Context&, const void* input, int64_t length, int width, uint64_t bits, uint8_t* keep) {
  visit_width(width, [&]<class Bits>(Bits) {
    parallel_ranges(length, 1, [=](int64_t begin, int64_t end) {
      std::transform(static_cast<const Bits*>(input) + begin, static_cast<const Bits*>(input) + end,
                     keep + begin, [tested = Bits(bits)](Bits element) { return (element & tested) != 0; });
    });
  });
}

GroupOffsets count_kept(Context& context, Mask mask, CountTarget total) {
  return find_offsets<uint8_t>(context, mask, total, [](const uint8_t* keep, int size) {
    uint16_t kept = 0;
    for (int i = 0; i < size; ++i) kept += keep[i] != 0;
    return kept;
  });
}

void gather_rows(Context&, Mask mask, GroupOffsets offsets, const void* rows, int64_t row_bytes,
                 const PaddedOutput& output) {
  visit_unit(rows, row_bytes, [&]<class T>(T) {
    const int64_t units = row_bytes / sizeof(T);
    fill_output<T>(mask, offsets, output, units,
                   [=](int64_t first, const uint8_t* keep, int size, T* target, int64_t room) {
                     const T* source = static_cast<const T*>(rows) + first * units;
                     if (units == 1) return pack_into(keep, source, size, target, room);
                     uint32_t positions[kGroup];
                     const int kept = min(room, list_kept(keep, size, positions));
                     for (int i = 0; i < kept; ++i)
                       std::memcpy(target + i * units, source + positions[i] * units, row_bytes);
                   });
  });
}

void gather_positions(Context&, Mask mask, GroupOffsets offsets, const PaddedOutput& output) {
  fill_output<int64_t>(mask, offsets, output, 1,
                       [=](int64_t first, const uint8_t* keep, int size, int64_t* target, int64_t room) {
                         uint32_t positions[kGroup];
                         const int kept = min(room, list_kept(keep, size, positions));
                         for (int i = 0; i < kept; ++i) target[i] = first + positions[i];
                       });
}

void gather_coordinates(Context&, Mask mask, GroupOffsets offsets, const Axes& axes,
                        const PaddedOutput& output) {
  fill_output<int64_t>(mask, offsets, output, axes.count,
                       [&](int64_t first, const uint8_t* keep, int size, int64_t* target, int64_t room) {
                         uint32_t positions[kGroup];
                         const int kept = min(room, list_kept(keep, size, positions));
                         for (int64_t dim = 0, dims = axes.count; dim < dims; ++dim) {
                           const Axis axis = axes.axes[dim];
                           for (int i = 0; i < kept; ++i)
                             target[i * dims + dim] = axis.index_of(first + positions[i]);
                         }
                       });
}

void copy_rows(Context&, const RowSource& source, const int64_t* positions, const PaddedOutput& output) {
  visit_unit(nullptr, source.unit_bytes, [&]<class Moved>(Moved) {
    const Moved fill = bit_cast<FullVec<Moved>>(output.fill)[0];
    const Moved* data = static_cast<const Moved*>(source.data);
    Moved* target = static_cast<Moved*>(output.data);
    if (source.units_per_row.value() == 1) {
      return parallel_each(output.size, 1, [=, rows = source.rows](int64_t i) {
        target[i] = positions[i] < 0 ? fill : data[rows.offset_of(positions[i])];
      });
    }
    // The innermost dimension that has more than one unit.
    const int inner = source.within_row.sizes[0].value() == 1;
    const Divisor size = source.within_row.sizes[inner];
    const int64_t stride = source.within_row.strides[inner];
    parallel_ranges(output.size * source.units_per_row.value(), 1, [&](int64_t unit, int64_t end) {
      for (int64_t units; unit < end; unit += units) {
        const int64_t offset = source.offset_of(unit, positions);
        units = min(size.value() - size.remainder(unit), end - unit);
        if (offset < 0) {
          std::fill_n(target + unit, units, fill);
        } else if (stride == 1) {
          std::copy_n(data + offset, units, target + unit);
        } else {
          for (int64_t i = 0; i < units; ++i) target[unit + i] = data[offset + i * stride];
        }
      }
    });
  });
}

GroupOffsets sum_counts(Context& context, const Counts& counts, CountTarget total) {
  return visit_width(counts.width, [&]<class T>(T) {
    return find_offsets<T>(context, counts.items, total, [=](const T* items, int size) {
      Saturating sum{};
      for (int i = 0; i < size; ++i) sum = sum + counts.of(items[i]);
      return sum.value;
    });
  });
}

// Threads share the outputs evenly, and each looks up the group in which its share begins.
void expand(Context&, const Counts& counts, GroupOffsets offsets, int64_t size, int64_t* owners,
            int64_t* ranks) {
  const int64_t used = min(*offsets.total, size);
  visit_width(counts.width, [&]<class T>(T) {
    const T* stored = static_cast<const T*>(counts.items.data);
    const Dimensions* expansion = counts.items.expansion;
    parallel_ranges(used, 2, [=](int64_t output, int64_t end) {
      const int64_t group =
          std::upper_bound(offsets.starts, offsets.starts + offsets.groups, output) - offsets.starts - 1;
      for (uint64_t item = group * kGroup, start = offsets.starts[group]; output < end; ++item) {
        const uint64_t next = start + counts.of(stored[expansion ? expansion->offset_of(item) : item]).value;
        for (const int64_t stop = min(next, end); output < stop; ++output)
          owners[output] = item, ranks[output] = output - start;
        start = next;
      }
    });
  });
  parallel_each(size - used, 1, [=](int64_t i) { owners[used + i] = ranks[used + i] = -1; });
}

}  // namespace gpuops::compact
