// Finds the element that each result is a copy of, which is where its gradient goes, and adds the gradients
// up there.
//
// Each element becomes a 64-bit record: its key, and below that its index, reversed. The greatest record of a
// window is then the first of its best elements, as in max_pool2d. So a dilation of the records finds the
// sources, and a box of any size costs the same here too.
#pragma once

#include "core/divisor.h"
#include "core/key_order.h"
#include "morphology/box.h"

namespace gpuops::morphology {

template <class Bits>
struct MakeRecord {
  const Bits* input;
  KeyOrder<Bits> key_order;
  Divisor volume_size;

  GPUOPS_HD uint64_t operator()(int64_t i) const {
    return uint64_t(key_order(input[i])) << 32 | (kMostSources - volume_size.remainder(i));
  }
};

struct ReadSource {
  const uint64_t* records;

  GPUOPS_HD int32_t operator()(int64_t i) const { return kMostSources - uint32_t(records[i]); }
};

// `tabulate(target, count, f)` writes `f(i)` to each `target[i]`, and `run(context, filter)` runs a filter.
template <class Tabulate, class Run>
void find_sources_by_records(Context& context, const Filter& filter, Tabulate tabulate, Run run) {
  const int64_t count = filter.volumes * filter.extent.size();
  uint64_t *records = context.scratch<uint64_t>(count), *best = context.scratch<uint64_t>(count);
  const auto make_records = [&]<class Bits>(Bits) {
    tabulate(records, count,
             MakeRecord<Bits>{static_cast<const Bits*>(filter.input),
                              {filter.dtype, !filter.is_dilation},
                              Divisor(filter.extent.size(), count)});
  };
  width_of(filter.dtype) == 2 ? make_records(uint16_t{}) : make_records(uint32_t{});
  run(context, Filter{records, best, DType::kUInt64, filter.volumes, filter.extent, filter.window, true,
                      filter.is_mirrored});
  tabulate(static_cast<int32_t*>(filter.output), count, ReadSource{best});
}

// An element can only be the source of the results whose windows hold it. It looks at those, so the sums need
// no atomics, and have the same bits on every run.
template <class T>
class SumToSource {
 public:
  SumToSource(const Filter& filter, const int32_t* sources, int64_t count)
      : gradient_(static_cast<const T*>(filter.input)),
        sources_(sources),
        volume_size_(filter.extent.size(), count),
        height_(filter.extent.height, kMostSources),
        width_(filter.extent.width, kMostSources),
        depth_(filter.extent.depth),
        deep_(reach_along(filter, &Extent::depth)),
        down_(reach_along(filter, &Extent::height)),
        across_(reach_along(filter, &Extent::width)) {}

  GPUOPS_HD T operator()(int64_t i) const {
    const int height = height_.value(), width = width_.value();
    const uint32_t own = volume_size_.remainder(i), own_row = width_.quotient(own),
                   own_z = height_.quotient(own_row);
    const Interval slices = holding(own_z, deep_, depth_),
                   rows = holding(own_row - own_z * height, down_, height),
                   columns = holding(own - own_row * width, across_, width);
    Sum sum = 0;
    for (int z = slices.first; z <= slices.last; ++z) {
      for (int y = rows.first; y <= rows.last; ++y) {
        const int64_t start = i - own + (z * height + y) * width;
        for (int x = columns.first; x <= columns.last; ++x) {
          const Sum gradient = gradient_[start + x];  // A load after the comparison would wait for that.
          sum += uint32_t(sources_[start + x]) == own ? gradient : 0;
        }
      }
    }
    return T(sum);
  }

 private:
  using Sum = std::conditional_t<sizeof(T) == 8, double, float>;

  struct Interval {
    int first, last;
  };

  // Returns the positions whose windows hold this one.
  GPUOPS_HD static Interval holding(int position, Reach reach, int size) {
    return {max(position - reach.after, 0), min(position + reach.before, size - 1)};
  }

  const T* gradient_;
  const int32_t* sources_;
  Divisor volume_size_, height_, width_;
  int depth_;
  Reach deep_, down_, across_;
};

template <class Tabulate>
void sum_by_searching(const Filter& filter, const int32_t* sources, Tabulate tabulate) {
  const int64_t count = filter.volumes * filter.extent.size();
  visit_dtype(filter.dtype, [&]<class T>(T) {
    if constexpr (kIsFloat<T>)
      tabulate(static_cast<T*>(filter.output), count, SumToSource<T>(filter, sources, count));
  });
}

}  // namespace gpuops::morphology
