// Finds the element that each result is a copy of, which is where its gradient goes.
//
// Each element becomes a 64-bit record: its key, and below that its index, reversed. The greatest record of a
// window is then the first of its best elements, as in max_pool2d. So a dilation of the records finds the
// sources, and a box of any size costs the same here too.
#pragma once

#include "core/divisor.h"
#include "core/key_order.h"
#include "morphology/api.h"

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

}  // namespace gpuops::morphology
