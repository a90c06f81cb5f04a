// The distinct values of an array, or its runs of equal values, on pointers.
//
// The results can be allocated only once the number of distinct values is known, and some of the scratch has
// been freed by then. So an entry calls back for them, through a Caller. unique/op.cpp has one, made of
// binding/counted_result.h and binding/inbox.h.
//
// Values are ordered as by the sorts: -0 equals +0, and NaNs come last. A value has the bits of its first
// occurrence. All arrays are contiguous, on the call's device, and aligned to the size of their elements. The
// input is only read, and may be empty. Each entry frees its scratch before it returns.
#pragma once

#include <optional>

#include "core/entry.h"
#include "core/mailbox.h"
#include "core/padded_output.h"
#include "unique/plan.h"

namespace gpuops::unique {

// The input is [outer, length, inner], and slice i is [:, i, :]. The elements of a slice, in that order, are
// its columns. A flat array has an `outer` and an `inner` of 1.
struct Slices {
  const void* data;
  DType dtype;
  int64_t outer, length, inner;
  bool equal_nan;  // If this is not set, each NaN differs from everything.

  GPUOPS_HD int64_t columns() const { return outer * inner; }
  bool are_elements() const { return columns() == 1; }
};

struct Request {
  bool wants_inverse, wants_counts, wants_index;
  // With a size, the results have that many rows, and the host never waits for a GPU. Values that do not fit
  // are dropped, and spare rows are padded: `values` with `fill`, `counts` with 0, and `index` with -1.
  std::optional<int64_t> size;
  FillPattern fill{};

  bool wants_tallies() const { return wants_inverse || wants_counts || wants_index; }
  bool wants_positions() const { return wants_inverse || wants_index; }
};

// The *tallies* are `inverse`, `counts` and `index`. Each is null unless it is wanted and has elements.
struct Results {
  void* values;      // [size]. Unless the slices are elements, it is null: see gather_slices.
  int64_t* inverse;  // [length]: the row of each slice's value, which may be past `size`.
  int64_t* counts;   // [size]: how often each value occurs.
  int64_t* index;    // [size]: the position of each value's first occurrence.
  int64_t size;
  int64_t* count;  // The true number of values.

  GPUOPS_HD bool has_tallies() const { return inverse || counts || index; }
};

class Caller {
 public:
  // This is called once. It returns uninitialised results of this size.
  virtual Results allocate(int64_t size) = 0;

  // The target is Results::count, and without a Request::size, also a mailbox for `await_count`.
  virtual CountTarget count_target() = 0;
  virtual int64_t await_count() = 0;

  // Each call of the first opens an empty mailbox, for which the second waits. A GPU with a Request::size
  // calls neither.
  virtual Mailbox<RankingPlan>* plan_mailbox() = 0;
  virtual RankingPlan await_plan() = 0;

 protected:
  ~Caller() = default;
};

// Each returns how many rows of the results to keep. Without a Request::size, that is the number of values,
// and the results may have been given more rows than that.
using Find = int64_t(Context&, const Slices&, const Request&, Caller&);

// Finds the distinct slices, in rising order.
inline Entry<Find> find_distinct{"unique", "find_distinct"};

// Finds the first slice of each run of equal ones.
inline Entry<Find> find_runs{"unique", "find_runs"};

// Copies slice `index[i]` to slice i of `values`, which is [outer, values.size, inner] and is not empty.
// Where the index is negative, the slice is filled.
inline Entry<void(Context&, const Slices&, const int64_t* index, const PaddedOutput& values)> gather_slices{
    "unique", "gather_slices"};

}  // namespace gpuops::unique
