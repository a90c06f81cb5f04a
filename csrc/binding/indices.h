// Tensors of int32 or int64, as the Indices of core/indices.h.
#pragma once

#include "binding/call.h"
#include "core/indices.h"

namespace gpuops {

// Checks the device too.
inline void require_indices(const Call& call, const char* argument, const Tensor& tensor) {
  call.require_same_device(argument, tensor);
  call.require_dtype(tensor.scalar_type() == at::kInt || tensor.scalar_type() == at::kLong, argument,
                     "int32 or int64", tensor);
}

// For both of these, the tensor must be contiguous, and must outlive the result.
inline ConstIndices indices_of(const Tensor& tensor) {
  return {tensor.const_data_ptr(), int(tensor.element_size())};
}

inline Indices mutable_indices_of(const Tensor& tensor) {
  return {tensor.mutable_data_ptr(), int(tensor.element_size())};
}

}  // namespace gpuops
