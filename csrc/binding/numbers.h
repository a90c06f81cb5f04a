// Makes Numbers of a tensor argument, and checks them where that needs no wait for a GPU.
#pragma once

#include "binding/call.h"
#include "core/numbers.h"

namespace gpuops {

// Numbers, with the tensor that keeps their memory alive.
struct HeldNumbers {
  Tensor tensor;
  Numbers numbers;

  HeldNumbers() = default;

  // The numbers may be on the host, wherever the input is.
  HeldNumbers(const Call& call, const char* argument, const Tensor& given) : tensor(given.contiguous()) {
    if (!given.is_cpu()) call.require_same_device(argument, given);
    numbers = {tensor.const_data_ptr(), call.real_dtype(argument, given.scalar_type()), given.numel(),
               given.is_cpu()};
  }

  // Only numbers on the host are checked. Reading those on a GPU would wait for it.
  template <class IsValid>
  void require_each(const Call& call, const char* argument, const char* accepted, IsValid is_valid) const {
    for (int64_t i = 0; numbers.is_on_host && i < numbers.count; ++i) {
      const double number = numbers.at<double>(i);
      call.require(is_valid(number), argument, " must be ", accepted, ", got ", number);
    }
  }
};

inline void require_integers(const Call& call, const char* argument, const OptionalTensor& tensor) {
  if (!is_given(tensor)) return;
  call.require_dtype(at::isIntegralType(tensor->scalar_type(), false), argument, "an integer type", *tensor);
}

}  // namespace gpuops
