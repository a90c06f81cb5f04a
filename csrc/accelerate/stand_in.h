// What stand-ins are made of.
//
// A stand-in takes the `out=` tensors of a call, and then its other arguments. The tensor that a call
// changes in place comes as both. The stand-in returns what torch's kernel would, or the reason why that
// kernel should run. If it writes an `out=` tensor itself, it returns that tensor. Whatever torch might
// refuse, it leaves to torch, whose error the program then gets. A reason is the only way to refuse: an
// exception reaches the program. The profile calls a stand-in again on the same inputs, so it must not change
// them or draw random numbers.
#pragma once

#include <ATen/Context.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include "accelerate/ledger.h"
#include "accelerate/thresholds.h"
#include "core/method.h"

namespace gpuops::accelerate {

using at::Tensor;
using OptionalTensor = std::optional<Tensor>;
using Tensors = c10::SmallVector<Tensor, 3>;
using Outs = c10::ArrayRef<const Tensor*>;
using enum Outcome;

struct Answer {
  Outcome outcome = kServed;
  Tensors results;

  Answer(Outcome reason) : outcome(reason) {}
  Answer(Tensors tensors) : results(std::move(tensors)) {}
  Answer(Tensor tensor) { results.push_back(std::move(tensor)); }
};

// One of our operators. The arguments that a call leaves out take the schema's defaults, so a library that
// was built once goes on working when an operator gains more.
class Operator {
 public:
  explicit Operator(const char* name, const char* overload = "")
      : handle_(c10::Dispatcher::singleton().findSchemaOrThrow(name, overload)) {}

  Tensors operator()(const auto&... arguments) const { return call({c10::IValue(arguments)...}); }

 private:
  Tensors call(c10::Stack stack) const {
    const auto& parameters = handle_.schema().arguments();
    while (stack.size() < parameters.size()) stack.push_back(*parameters[stack.size()].default_value());
    handle_.callBoxed(stack);
    Tensors results;
    for (c10::IValue& result : stack) results.push_back(std::move(result).toTensor());
    return results;
  }

  c10::OperatorHandle handle_;
};

// The dtypes that torch's kernels have on every device. For the others, they differ by function and release.
inline bool is_number(at::ScalarType type) {
  return type == at::kFloat || type == at::kLong || type == at::kBFloat16 || type == at::kHalf ||
         type == at::kDouble || type == at::kInt || type == at::kShort || type == at::kChar ||
         type == at::kByte;
}

inline bool is_number_or_bool(at::ScalarType type) { return is_number(type) || type == at::kBool; }

inline bool is_given(const OptionalTensor& tensor) { return tensor.has_value() && tensor->defined(); }

constexpr int64_t kMostDims = 16;

// torch has special rules for the rest, and on CUDA a limit to the number of dimensions.
inline bool has_usual_shape(const Tensor& tensor) {
  return tensor.numel() > 0 && tensor.dim() > 0 && tensor.dim() <= kMostDims;
}

inline bool has_dim(const Tensor& tensor, int64_t dim) { return dim >= -tensor.dim() && dim < tensor.dim(); }

// In deterministic mode, torch refuses several functions on CUDA, and which ones depends on its release. With
// `warn_only` it runs them, so we may too. Our results are the same on every run, and need no warning.
inline bool is_strict(const Tensor& tensor) {
  const at::Context& settings = at::globalContext();
  return tensor.is_cuda() && settings.deterministicAlgorithms() &&
         !settings.deterministicAlgorithmsWarnOnly();
}

// Describes a fresh result's memory anew. It is no view, and costs no call through the dispatcher.
inline void restride(const Tensor& result, at::IntArrayRef sizes, at::IntArrayRef strides) {
  result.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, strides);
}

inline bool has_memory(const Tensor* out) { return out->storage().nbytes() > 0; }

// All the elements as one row, or the rows along `dim`.
inline Work work_on(Outs outs, const Tensor& input, std::optional<int64_t> dim = {}) {
  const int64_t length = dim ? input.size(*dim) : input.numel();
  return {.is_cuda = input.is_cuda(),
          .is_float = input.is_floating_point(),
          .width = int(input.element_size()),
          .rows = input.numel() / length,
          .length = length,
          .is_strided = dim ? input.stride(*dim) != 1 : !input.is_contiguous(),
          .is_copied = std::any_of(outs.begin(), outs.end(), has_memory)};
}

// With the thresholds off, or this method forced, even small inputs are served.
inline bool pays(bool is_faster) { return prefers("accelerate.ours", is_faster || !has_thresholds); }

}  // namespace gpuops::accelerate
