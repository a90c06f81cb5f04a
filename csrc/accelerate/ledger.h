// Which of torch's functions are to be served on which device, and what became of each call.
#pragma once

#include <atomic>
#include <cstdint>
#include <iterator>
#include <string>
#include <utility>

#include "accelerate/tally.h"

namespace gpuops::accelerate {

enum class Function {
  kSort,
  kArgsort,
  kMsort,
  kTopk,
  kKthvalue,
  kMedian,
  kNanmedian,
  kQuantile,
  kNanquantile,
  kCumsum,
  kCumprod,
  kCummax,
  kCummin,
  kLogcumsumexp,
  kSearchsorted,
  kBucketize,
  kIsin,
  kNonzero,
  kMaskedSelect,
  kIndexByMask,
  kMaskedScatter,
  kUnique,
  kUniqueConsecutive,
  kBincount,
  kHistc,
  kHistogram,
  kRepeatInterleave,
  kNms,
  // The functions that move rows.
  kIndexByIds,
  kIndexSelect,
  kGather,
  kIndexAdd,
  kIndexReduce,
  kScatterAdd,
  kScatterReduce,
  kIndexPut,
  kSegmentReduce,
  kEmbeddingBackward,
  kEmbeddingBagBackward,
};

constexpr bool moves_rows(Function function) { return function >= Function::kIndexByIds; }

// In the order of Function.
// clang-format off
constexpr const char* kFunctionNames[] = {
    "sort", "argsort", "msort", "topk", "kthvalue", "median", "nanmedian", "quantile", "nanquantile", "cumsum",
    "cumprod", "cummax", "cummin", "logcumsumexp", "searchsorted", "bucketize", "isin", "nonzero",
    "masked_select", "x[mask]", "masked_scatter", "unique", "unique_consecutive", "bincount", "histc", "histogram",
    "repeat_interleave", "nms", "x[ids]", "index_select", "gather", "index_add", "index_reduce", "scatter_add",
    "scatter_reduce", "index_put", "segment_reduce", "embedding_backward", "embedding_bag_backward"};
// clang-format on

// That we served a call, or why torch did.
enum class Outcome {
  kServed,
  kSlower,
  kDtype,
  kShape,
  kLayout,
  kNotRows,
  kArguments,
  kValues,
  kOut,
  kDeterministic,
  kGradient,
  kFlushing,
  kCapture,
  kUnrelated,  // Not a call of the function at all, such as x[:, mask]. It is not reported.
};

// In the order of Outcome.
constexpr const char* kOutcomeTexts[] = {"served",
                                         "torch is as fast at this size",
                                         "dtype",
                                         "empty, 0-dim or oversized",
                                         "layout or device",
                                         "not whole rows",
                                         "arguments",
                                         "values out of range",
                                         "out= tensor",
                                         "deterministic mode",
                                         "needs a gradient",
                                         "subnormals are flushed",
                                         "a graph is being captured"};

constexpr int kFunctionCount = std::size(kFunctionNames), kOutcomeCount = std::size(kOutcomeTexts);
static_assert(kOutcomeCount == int(Outcome::kUnrelated));
static_assert(kFunctionCount * 2 * kOutcomeCount <= Tally::kCounts);

// Python sets these from the options of all the handles that are on.
inline std::atomic<bool> is_profiling = false, has_thresholds = true;

// The profile repeats a call in order to time it. Neither the repeat nor the calls that it makes are counted.
enum class Repeat { kNone, kAccelerated, kPlain };
inline thread_local Repeat current_repeat = Repeat::kNone;

// One function on one kind of device.
struct Account {
  std::atomic<bool> is_wanted = false;
  Function function{};
  bool is_cuda = false;

  bool is_on() const { return is_wanted.load(std::memory_order_relaxed) && current_repeat != Repeat::kPlain; }

  int index_of(Outcome outcome) const { return (int(function) * 2 + is_cuda) * kOutcomeCount + int(outcome); }

  // The profile's entries append a description of the arguments.
  std::string label_of(Outcome outcome) const {
    return std::string(kFunctionNames[int(function)]) + (is_cuda ? "\tcuda\t" : "\tcpu\t") +
           kOutcomeTexts[int(outcome)] + "\t";
  }

  [[gnu::noinline]] void record(Outcome outcome) const {
    if (current_repeat != Repeat::kNone) return;
    for (Tally* tally : Tallies::all()) {
      Entry& entry = tally->counts[index_of(outcome)];
      if (entry.calls.load(std::memory_order_relaxed) == 0) entry.name(label_of(outcome));
      ++entry.calls;
    }
  }
};

struct Accounts {
  Account all[kFunctionCount][2];

  constexpr Accounts() {
    for (int function = 0; function < kFunctionCount; ++function) {
      all[function][0].function = all[function][1].function = Function(function);
      all[function][1].is_cuda = true;
    }
  }
};

inline Account& account_of(Function function, bool is_cuda) {
  static constinit Accounts accounts;
  return accounts.all[int(function)][is_cuda];
}

// One call of a function, which is recorded when it ends, even by an exception.
struct Turn {
  Account& account;
  Outcome outcome = Outcome::kUnrelated;

  ~Turn() {
    if (outcome != Outcome::kUnrelated) account.record(outcome);
  }
};

// This lives while a call is being served, by us or by torch. Kernels on both sides are made of the functions
// that move rows, as torch's index_select is made of gather. Those inner calls are not the program's, so they
// go straight to torch and are not counted.
class InsideCall {
 public:
  InsideCall() : was_inside_(std::exchange(is_inside_, true)) {}
  ~InsideCall() { is_inside_ = was_inside_; }

  static bool is_inside() { return is_inside_; }

 private:
  static inline thread_local bool is_inside_ = false;
  bool was_inside_;
};

// torch makes argsort, msort and the quantiles out of sort. While this lives, a sort is part of their turn:
// it is on or off with the function that the program called, and is recorded as that.
class SortingFor {
 public:
  explicit SortingFor(Turn& turn) : outer_(std::exchange(current_, &turn)) {}
  ~SortingFor() { current_ = outer_; }

  static Turn* current() { return current_; }

 private:
  static inline thread_local Turn* current_ = nullptr;
  Turn* outer_;
};

}  // namespace gpuops::accelerate
