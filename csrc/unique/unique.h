// The steps that op.cpp puts together, and that each backend defines.
//
// To find the distinct keys is to give each a rank. There are three ways, and a survey of the keys picks one:
//
//   direct table   a mark for each value of a narrow range. A key's rank is the number of marks below it.
//   hash table     for few enough distinct keys. Only those are sorted.
//   sort           a mark on the head of each run of equal keys. unique_consecutive is this without the sort.
//
// The Plan stays on the device. A call that may not wait for it starts the steps of all three ways, and those
// that are not needed leave at once.
#pragma once

#include "core/context.h"
#include "core/mailbox.h"
#include "core/padded_output.h"
#include "unique/plan.h"

namespace gpuops::unique {

// A step runs if this is null, or points to something other than 0.
using Needed = const int32_t*;

// Slice i is [:, i, :] of a contiguous [outer, length, inner]. Its elements, in that order, are its columns.
struct Slices {
  const void* data;
  DType dtype;
  int64_t outer, length, inner;
  bool equal_nan;

  GPUOPS_HD int64_t columns() const { return outer * inner; }
};

// Where each sorted key came from: int32 or int64. With no data, it has not moved.
struct Order {
  void* data = nullptr;
  bool is_wide = false;

  GPUOPS_HD int64_t operator[](int64_t i) const {
    return !data ? i : is_wide ? static_cast<int64_t*>(data)[i] : static_cast<int32_t*>(data)[i];
  }

  GPUOPS_HD void set(int64_t i, int64_t position) const {
    is_wide ? static_cast<int64_t*>(data)[i] = position : static_cast<int32_t*>(data)[i] = position;
  }
};

// A bit for each of some positions, in whole groups.
struct Marks {
  static constexpr int kGroupWords = 128, kGroupSize = 32 * kGroupWords;

  uint32_t* words = nullptr;
  int64_t groups = 0;
  const int64_t* starts = nullptr;  // The number of marks before each group, once they are counted.
};

// A word of marks beside the number before it, so that a rank is one load.
struct alignas(8) RankedWord {
  uint32_t marks, before;

  GPUOPS_HD uint32_t rank_of(int bit) const {
#ifdef __CUDA_ARCH__
    return before + __popc(marks & ((1u << bit) - 1));
#else
    return before + __builtin_popcount(marks & ((1u << bit) - 1));
#endif
  }
};

// Those that are not wanted are null. All but `inverse` have `size` rows.
struct Results {
  void* values;
  int64_t *inverse, *counts, *index;
  int64_t size;
  int64_t* count;

  GPUOPS_HD bool has_tallies() const { return inverse || counts || index; }
};

// Keys are stored as their distance from the least, so 0 can mean a free slot: the least key is known to be
// there, and to have rank 0. It gets the slot after the last.
struct HashTable {
  void* slots;                    // As wide as the keys, and cleared.
  void* found;                    // The distinct keys in any order, the least being first.
  uint32_t most_slots, capacity;  // The room in each. The plan says how many slots are in use.
  uint32_t* slot_of_key;          // Null if no rank will be looked up.
  uint32_t* ranks;
  uint32_t* slot_of_found;  // Only on CUDA, where probing for a key again costs more than the order does.
};

void clear_bytes(Context&, char* data, int64_t bytes);
Plan* survey(Context&, const Keys&, const Limits&, Needed must_sort, Mailbox<Plan>* for_host);
void post_plan(Context&, const Plan*, Mailbox<Plan>*);
const int64_t* count_marks(Context&, const Marks&, CountTarget total);

void mark_present(Context&, const Keys&, const Plan*, const Marks&);
void write_present(Context&, const Keys&, const Plan*, const Marks&, const Results&);

// Changes the plan to the sort if the table is too full.
void fill_table(Context&, const Keys&, Plan*, const HashTable&);
// `sorted` is the first `length` of `found`, so the distinct keys are at its end. The order is needed with
// `slot_of_found`.
void write_hashed(Context&, const Keys&, const Plan*, const HashTable&, const void* sorted, Order,
                  int64_t length, const Results&);

void mark_heads(Context&, Needed, const Keys&, const Marks&);
// With an order, the keys are a sorted copy, and are overwritten.
void write_runs(Context&, Needed, const Keys&, Order, const Marks&, const Results&);

// On CUDA, for fewer than 2^31 keys that have not moved or whose order is not needed. It needs no marks.
void write_runs_in_one_pass(Context&, const Keys&, const Results&, CountTarget);

// Makes a uint64 of the leading bits of each slice, which sorts as the slices do. Sets `has_ties` unless
// slices with equal keys are sure to be equal.
void pack_slices(Context&, const Slices&, uint64_t* keys, int32_t* has_ties);
// Sorts each run of equal keys by the whole slices.
void break_ties(Context&, Needed, const Slices&, const uint64_t* sorted, Order);
// Replaces any marks. `sorted` may be null.
void mark_slice_heads(Context&, Needed, const Slices&, const uint64_t* sorted, Order, const Marks&);
// Where `index` is negative, a slice is filled.
void gather_slices(Context&, const Slices&, const int64_t* index, const PaddedOutput& values);

void pad_results(Context&, const Results&, int width, FillPattern);

}  // namespace gpuops::unique
