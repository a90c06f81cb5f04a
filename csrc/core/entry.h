// The functions that a family offers in its api.h, and how a caller in another library reaches them.
//
// Each family's kernels are a library of their own, which is built when it is first needed. So no caller can
// link against it. An api.h declares each function as an Entry, which is called like the function itself:
//
//   inline Entry<void(Context&, const Keys&, const Payload&)> sort_rows{"sort", "sort_rows"};
//
// The first call asks the context for the function's address, which builds and loads the library if need be.
// Later calls cost one load. The CPU and the CUDA code of the family each name their function for the entry:
//
//   GPUOPS_EXPORT(sort_rows, sort_by_best_method);
#pragma once

#include <atomic>

#include "core/context.h"

namespace gpuops {

template <class Signature>
class Entry;

template <class Result, class... Arguments>
class Entry<Result(Context&, Arguments...)> {
 public:
  using Function = Result(Context&, Arguments...);

  constexpr Entry(const char* family, const char* name) : family_(family), name_(name) {}

  Result operator()(Context& context, Arguments... arguments) {
    Function* function = function_.load(std::memory_order_acquire);
    if (!function) {
      function = *static_cast<Function* const*>(context.find_entry(family_, name_));
      function_.store(function, std::memory_order_release);
    }
    return function(context, static_cast<Arguments&&>(arguments)...);
  }

  // Each library has a Context::current() of its own, so a call sets that of the library which it enters.
  template <Function* kFunction>
  static Result enter(Context& context, Arguments... arguments) {
    const Context::Current current(context);
    return kFunction(context, static_cast<Arguments&&>(arguments)...);
  }

 private:
  const char *family_, *name_;
  std::atomic<Function*> function_ = nullptr;
};

}  // namespace gpuops

// The function must have exactly the entry's signature.
#define GPUOPS_EXPORT(entry, ...)                                                             \
  extern "C" [[gnu::visibility("default")]] decltype(entry)::Function* const gpuops_##entry = \
      decltype(entry)::enter<__VA_ARGS__>
