// Results whose length depends on the data, and their `size`, `fill` and `count`.
//
// A kernel writes the true length into `count`, on the device. With a `size`, the result has that many rows
// and nothing waits. With none, the count is read back, which is the one time that an operator waits.
#pragma once

#include <ATen/ops/scalar_tensor.h>

#include <cstring>

#include "binding/call.h"
#include "core/padded_output.h"

namespace gpuops {

// The `count` result, and the number of rows that follows from it and from `size`.
class ResultCount {
 public:
  ResultCount(const Call& call, std::optional<int64_t> size)
      : tensor(call.empty({}, at::kLong)), call_(call), size_(size) {
    call.require(size.value_or(0) >= 0, "size must be None or at least 0, got ", size.value_or(0));
  }

  int64_t* data() const { return tensor.mutable_data_ptr<int64_t>(); }
  int64_t rows() const { return size_ ? *size_ : call_.read_back(tensor); }

  Tensor tensor;

 private:
  const Call& call_;
  std::optional<int64_t> size_;
};

// The `fill` argument, converted as torch converts it.
inline FillPattern fill_pattern(const Call& call, const at::Scalar& fill, at::ScalarType type) {
  FillPattern pattern{};
  if (fill.isIntegral(true) && fill.equal(0)) return pattern;
  Tensor element;
  try {
    element = at::scalar_tensor(fill, at::TensorOptions(at::kCPU).dtype(type));
  } catch (const std::exception&) {
    call.require(false, "fill must fit ", c10::getDtypeNames(type).first, ", got ", fill);
  }
  for (size_t offset = 0; offset < sizeof(pattern); offset += element.nbytes()) {
    std::memcpy(reinterpret_cast<char*>(&pattern) + offset, element.const_data_ptr(), element.nbytes());
  }
  return pattern;
}

}  // namespace gpuops
