// Which of torch's functions are to be served on which device, and what became of each call.
#pragma once

#include <atomic>
#include <cstdint>
#include <iterator>
#include <utility>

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
  kNonzero,
  kMaskedSelect,
  kIndexByMask,
  kUnique,
  kUniqueConsecutive,
  kBincount,
  kHistc,
  kHistogram,
  kRepeatInterleave,
};

// In the order of Function.
// clang-format off
constexpr const char* kFunctionNames[] = {
    "sort", "argsort", "msort", "topk", "kthvalue", "median", "nanmedian", "quantile", "nanquantile", "cumsum",
    "nonzero", "masked_select", "x[mask]", "unique", "unique_consecutive", "bincount", "histc", "histogram",
    "repeat_interleave"};
// clang-format on

// That we served a call, or why torch did.
enum class Outcome {
  kServed,
  kSlower,
  kDtype,
  kShape,
  kLayout,
  kArguments,
  kValues,
  kOut,
  kDeterministic,
  kGradient,
  kUnrelated,  // Not a call of the function at all, such as x[indices]. It is not reported.
};

// In the order of Outcome.
constexpr const char* kOutcomeTexts[] = {"served",
                                         "torch is as fast at this size",
                                         "dtype",
                                         "empty, 0-dim or oversized",
                                         "layout or device",
                                         "arguments",
                                         "values out of range",
                                         "out= tensor",
                                         "deterministic mode",
                                         "needs a gradient"};

struct alignas(64) Account {
  std::atomic<int> handles{0};  // That ask for the function.
  std::atomic<int64_t> calls[std::size(kOutcomeTexts)]{};

  bool is_on() const { return handles.load(std::memory_order_relaxed) > 0; }

  void record(Outcome outcome) {
    if (outcome != Outcome::kUnrelated) calls[int(outcome)].fetch_add(1, std::memory_order_relaxed);
  }
};

inline Account& account_of(Function function, bool is_cuda) {
  static constinit Account accounts[std::size(kFunctionNames)][2];
  return accounts[int(function)][is_cuda];
}

// One call of a function, which is recorded when it ends, even by an exception.
struct Turn {
  Account& account;
  Outcome outcome = Outcome::kUnrelated;

  ~Turn() { account.record(outcome); }
};

// torch makes argsort, msort and the quantiles out of sort. While this lives, a sort is part of their turn:
// it is on or off with the function that the program called, and is recorded as that.
class SortingFor {
 public:
  explicit SortingFor(Turn& turn) : outer_(std::exchange(current_, &turn)) {}
  ~SortingFor() { current_ = outer_; }

  static Turn& turn_or(Turn& own) { return current_ ? *current_ : own; }

 private:
  static inline thread_local Turn* current_ = nullptr;
  Turn* outer_;
};

}  // namespace gpuops::accelerate
