// The steps that finder.h puts together. The CPU and the CUDA code each define them.
#pragma once

#include "core/indices.h"
#include "unique/api.h"

namespace gpuops::unique {

#ifdef __CUDACC__
constexpr bool kIsGpu = true;
#else
constexpr bool kIsGpu = false;
#endif

// A flag on the device. A step does its work if this is null, or points to something other than 0.
using Needed = const int32_t*;

// The position that each sorted key came from. With no data, the keys have not moved, or nobody asks.
struct Order : Indices {
  GPUOPS_HD int64_t operator[](int64_t i) const { return data ? Indices::operator[](i) : i; }
};

struct SortedKeys {
  FlatKeys keys;
  Order order;
};

// A bit for each of some positions, in whole groups.
struct Marks {
  static constexpr int kGroupWords = 128, kGroupSize = 32 * kGroupWords;

  uint32_t* words = nullptr;
  int64_t groups = 0;
  const int64_t* starts = nullptr;  // The number of marks before each group, once they are counted.
};

// A word of marks lies beside the number of marks before it, so that a rank takes one load.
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

// The arrays of the hash table, which holds distances from the least key. A slot of 0 is free, and that loses
// nothing: the least key is known to be present, and to have rank 0. Its slot is the one after the last.
struct HashedKeys {
  void* slots = nullptr;  // [most_slots], as wide as the keys, and cleared. The plan says how many are used.
  void* distinct = nullptr;  // [capacity]: the distinct distances in any order, but with 0 first.
  uint32_t most_slots = 0, capacity = 0;

  // These are null unless tallies are wanted.
  uint32_t* slot_of_key = nullptr;
  uint32_t* ranks = nullptr;             // Of the key in each slot.
  uint32_t* slot_of_distinct = nullptr;  // Only a GPU keeps this. The CPU probes for each key again.
};

// The choices, which are in each backend's dispatch file. There are no limits if the keys go straight to the
// sort, with no survey.
std::optional<Limits> table_limits(const FlatKeys&, const Request&);
bool takes_one_pass(const Slices&);

void clear_bytes(Context&, void* data, int64_t bytes);

// Returns the plan, on the device. It is also posted to `for_host`, unless that is null.
RankingPlan* survey(Context&, const FlatKeys&, const Limits&, Needed must_sort,
                    Mailbox<RankingPlan>* for_host);
void post_plan(Context&, const RankingPlan*, Mailbox<RankingPlan>*);

// Returns Marks::starts.
const int64_t* count_marks(Context&, const Marks&, CountTarget total);

// The direct table.
void mark_present(Context&, const FlatKeys&, const RankingPlan*, const Marks&);
void write_present(Context&, const FlatKeys&, const RankingPlan*, const Marks&, const Results&);

// Inserts the keys, and lists the distinct ones. It changes the plan to the sort if the table is too full.
void fill_table(Context&, const FlatKeys&, RankingPlan*, const HashedKeys&);
// `distances` is that list, sorted. It may have been padded with zeros, which are now at its start.
void write_hashed(Context&, const FlatKeys&, const RankingPlan*, const HashedKeys&,
                  const SortedKeys& distances, const Results&);

// Marks each key that differs from the one before it.
void mark_heads(Context&, Needed, const FlatKeys&, const Marks&);
// If the keys have an order, they are a sorted copy, and may be overwritten.
void write_runs(Context&, Needed, const SortedKeys&, const Marks&, const Results&);
// Only a GPU has this. It takes fewer than 2^31 keys, needs no marks, and knows of no order.
void write_runs_in_one_pass(Context&, const FlatKeys&, const Results&, CountTarget);

// Makes a uint64 of the leading bits of each slice, which sorts as the slices do. It sets `has_ties` unless
// slices with equal keys are sure to be equal.
void pack_slices(Context&, const Slices&, uint64_t* keys, int32_t* has_ties);
// Reorders each run of equal packed keys by the whole slices.
void break_ties(Context&, Needed, const Slices&, const uint64_t* sorted, Order);
// Replaces the marks with those of the slices that differ from the one before. `sorted` may be null.
void mark_slice_heads(Context&, Needed, const Slices&, const uint64_t* sorted, Order, const Marks&);
// This is the entry gather_slices.
void copy_slices(Context&, const Slices&, const int64_t* index, const PaddedOutput& values);

void pad_results(Context&, const Results&, int width, FillPattern);

}  // namespace gpuops::unique
