// The operators that one family calls in another.
//
// The call goes through the dispatcher, which builds and loads the other library if need be. The callee
// asserts that it has the signature declared here, so a new argument is a compile error in one place, where
// it gets its default, and no caller changes.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "binding/call.h"

namespace gpuops::operators {

namespace detail {

template <class Signature>
c10::TypedOperatorHandle<Signature> find(const char* name) {
  return c10::Dispatcher::singleton().findSchemaOrThrow(name, "").typed<Signature>();
}

}  // namespace detail

inline Tensor bincount(const Tensor& ids, int64_t size, at::OptionalIntArrayRef dim = {},
                       const OptionalTensor& mask = {}, const OptionalTensor& weight = {}) {
  static const auto handle = detail::find<decltype(bincount)>("gpuops::bincount");
  return handle.call(ids, size, dim, mask, weight);
}

inline std::tuple<Tensor, Tensor> radix_sort(const Tensor& keys, int64_t dim = -1, bool descending = false,
                                             int64_t begin_bit = 0, std::optional<int64_t> end_bit = {},
                                             std::optional<at::ScalarType> index_dtype = {}) {
  static const auto handle = detail::find<decltype(radix_sort)>("gpuops::radix_sort");
  return handle.call(keys, dim, descending, begin_bit, end_bit, index_dtype);
}

inline Tensor radix_sort_keys(const Tensor& keys, int64_t dim = -1, bool descending = false,
                              int64_t begin_bit = 0, std::optional<int64_t> end_bit = {}) {
  static const auto handle = detail::find<decltype(radix_sort_keys)>("gpuops::radix_sort_keys");
  return handle.call(keys, dim, descending, begin_bit, end_bit);
}

inline std::tuple<Tensor, std::vector<Tensor>> radix_sort_pairs(const Tensor& keys, at::TensorList values,
                                                                int64_t dim = -1, bool descending = false,
                                                                int64_t begin_bit = 0,
                                                                std::optional<int64_t> end_bit = {}) {
  static const auto handle = detail::find<decltype(radix_sort_pairs)>("gpuops::radix_sort_pairs");
  return handle.call(keys, values, dim, descending, begin_bit, end_bit);
}

inline std::tuple<Tensor, Tensor> nonzero(const Tensor& input, std::optional<int64_t> size = {},
                                          int64_t fill = -1) {
  static const auto handle = detail::find<decltype(nonzero)>("gpuops::nonzero");
  return handle.call(input, size, fill);
}

// Values, inverse, counts, index and count.
inline std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor> unique(
    const Tensor& input, std::optional<int64_t> dim = {}, bool return_inverse = false,
    bool return_counts = false, bool return_index = false, bool equal_nan = true,
    std::optional<int64_t> size = {}, const at::Scalar& fill = 0) {
  static const auto handle = detail::find<decltype(unique)>("gpuops::unique");
  return handle.call(input, dim, return_inverse, return_counts, return_index, equal_nan, size, fill);
}

inline std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor> unique_consecutive(
    const Tensor& input, std::optional<int64_t> dim = {}, bool return_inverse = false,
    bool return_counts = false, bool return_index = false, bool equal_nan = true,
    std::optional<int64_t> size = {}, const at::Scalar& fill = 0) {
  static const auto handle = detail::find<decltype(unique_consecutive)>("gpuops::unique_consecutive");
  return handle.call(input, dim, return_inverse, return_counts, return_index, equal_nan, size, fill);
}

// radix_sort of one row on CUDA, for a caller that learns only on the device whether it needs it. If the
// int32 `needed` is 0, the kernels of a long row leave at once, and the results are unspecified.
inline std::tuple<Tensor, Tensor> sort_if(const Tensor& keys, const Tensor& needed,
                                          std::optional<at::ScalarType> index_dtype = {}) {
  static const auto handle = [&] {
    radix_sort_keys(keys.new_empty(0));  // Loads the library that defines it.
    return detail::find<decltype(sort_if)>("gpuops_private::sort_if");
  }();
  return handle.call(keys, needed, index_dtype);
}

}  // namespace gpuops::operators
