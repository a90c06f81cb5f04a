// Brings the entries of each group together. An entry's *key* is the number of its group, or the number of
// groups if the entry is left out.
#pragma once

#include <bit>

#include "core/search.h"
#include "reduce/api.h"
#include "sort/api.h"

namespace gpuops::reduce {

// The key of an entry that has this id.
GPUOPS_HD uint32_t key_of(const Reduction& job, int64_t entry, int64_t id) {
  const int64_t group = job.groups.ids.checked(id, job.groups.count);
  const bool has_row = !job.gather.indices || job.gather.row_of(entry, job.input.count) != kNoRow;
  return group != kNoRow && has_row ? group : job.groups.count;
}

// Finds the keys of ragged entries, which must be asked for in rising order. It gallops over empty segments,
// so that a million of them in one place cost no more than twenty steps.
class SegmentCursor {
 public:
  // The caller knows that `passed` offsets lie at or before its first entry.
  GPUOPS_HD SegmentCursor(const Segments& segments, int64_t passed = 0) : segments_(segments) {
    move_to(passed);
  }

  GPUOPS_HD int64_t key_of(int64_t entry) {
    if (entry >= next_offset_) {
      move_to(passed_ + galloping_search([&](int64_t step) {
                return passed_ + step <= segments_.count && segments_.offset(passed_ + step) <= entry;
              }));
    }
    return passed_ == 0 ? segments_.count : passed_ - 1;
  }

  // The entry that follows the segment which was last found.
  GPUOPS_HD int64_t end_of_segment() const { return next_offset_; }

  GPUOPS_HD int64_t segment_of(int64_t entry) {
    const int64_t key = key_of(entry);
    return key == segments_.count ? kNoRow : key;
  }

 private:
  GPUOPS_HD void move_to(int64_t passed) {
    passed_ = passed;
    next_offset_ = passed <= segments_.count ? segments_.offset(passed) : INT64_MAX;
  }

  const Segments& segments_;
  int64_t passed_, next_offset_;
};

// An order of the entries in which equal keys are neighbours, and keep the order that they had.
struct Arrangement {
  const uint32_t* keys = nullptr;  // These are null for ragged groups.
  ConstIndices positions;          // The entry in each slot. If these are null, slot i holds entry i.
  const void* rows;                // The input, or a copy of it that is in this order.
};

// Whether the rows themselves can go through the sort in place of their positions, which saves reading each
// from a random place. Rows of 8 bytes could too, but would take more scratch than 24 bytes an entry.
inline bool can_carry_rows(const Reduction& job) {
  const Rows& input = job.input;
  return input.width * width_of(input.dtype) == 4 && is_aligned(input.data, 4) &&
         input.stride == input.width && !job.gather.indices && !job.weights.data && !job.output.positions;
}

// Sorts the entries, of which there is at least one, by their `keys`. `is_needed` is sort::Keys::needed.
inline Arrangement sort_entries(Context& context, const Reduction& job, const uint32_t* keys,
                                bool carries_rows, const int32_t* is_needed = nullptr) {
  const int bytes = carries_rows || job.entries <= INT32_MAX ? 4 : 8;
  uint32_t* sorted = context.scratch<uint32_t>(job.entries);
  char* payload = context.scratch<char>(job.entries * bytes);
  sort::Keys row = sort::one_row(keys, sorted, DType::kUInt32, job.entries);
  row.end_bit = std::bit_width(uint64_t(job.groups.count)), row.needed = is_needed;
  sort::sort_rows(context, row,
                  {.input = carries_rows ? job.input.data : nullptr, .output = payload, .width = bytes});
  return carries_rows ? Arrangement{sorted, {}, payload}
                      : Arrangement{sorted, {payload, bytes}, job.input.data};
}

}  // namespace gpuops::reduce
