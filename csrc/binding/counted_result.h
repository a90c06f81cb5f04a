// Results whose length depends on the data, and their `size`, `fill` and `count`.
//
// A kernel writes the true length into `count`, on the device. With a `size`, the result has that many rows
// and nothing waits. With none, the count is read back, which is the one time that an operator waits.
#pragma once

#include <ATen/ops/scalar_tensor.h>

#include <cmath>
#include <cstring>

#include "binding/inbox.h"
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
  int64_t rows() const { return size_ ? *size_ : inbox_ ? inbox_->await() : call_.read_back(tensor); }

  // Use this in place of `data` where one kernel will `set` the count. `rows` then has a shorter wait.
  CountTarget target() {
    if (size_) return data();
    require_may_wait();
    return {data(), inbox_.emplace(call_).mailbox()};
  }

  // Refuses a call that would wait inside a CUDA graph. An operator calls this before it reads anything back.
  void require_may_wait() const {
#ifdef GPUOPS_CUDA
    call_.require(
        size_ || c10::cuda::currentStreamCaptureStatusMayInitCtx() == c10::cuda::CaptureStatus::None,
        "size must be an int while a CUDA graph is captured, got None");
#endif
  }

  Tensor tensor;

 private:
  const Call& call_;
  std::optional<int64_t> size_;
  std::optional<Inbox<int64_t>> inbox_;
};

namespace detail {

// A float may be rounded, but not to an infinity. Any other dtype must hold the number itself.
inline bool is_changed(const at::Scalar& given, const at::Scalar& kept) {
  const c10::complex<double> before = given.toComplexDouble(), after = kept.toComplexDouble();
  return kept.isIntegral(true) ? before != after
                               : std::isfinite(before.real()) && !std::isfinite(after.real());
}

}  // namespace detail

// Converts the `fill` argument to the result's dtype.
inline FillPattern fill_pattern(const Call& call, const at::Scalar& fill, at::ScalarType type) {
  FillPattern pattern{};
  if (fill.isIntegral(true) && fill.equal(0)) return pattern;
  Tensor element;
  try {
    element = at::scalar_tensor(fill, at::TensorOptions(at::kCPU).dtype(type));
  } catch (const std::exception&) {
    // torch refuses some of the numbers that do not fit, and changes the others.
  }
  call.require(element.defined() && !detail::is_changed(fill, element.item()), "fill must fit ",
               c10::getDtypeNames(type).first, ", got ", fill);
  for (size_t offset = 0; offset < sizeof(pattern); offset += element.nbytes()) {
    std::memcpy(reinterpret_cast<char*>(&pattern) + offset, element.const_data_ptr(), element.nbytes());
  }
  return pattern;
}

}  // namespace gpuops
