// Division by a number that the host knows, as a multiplication. A GPU has no instruction to divide integers.
#pragma once

#include "core/common.h"

namespace gpuops {

class Divisor {
 public:
  Divisor() = default;

  // Dividends must be below `limit`. The reciprocal, rounded up, gives exact quotients if `divisor * limit`
  // is below 2^64. Otherwise there is no reciprocal, and `quotient` divides.
  Divisor(uint64_t divisor, uint64_t limit)
      : divisor_(divisor),
        reciprocal_(divisor > 1 && limit <= UINT64_MAX / divisor ? UINT64_MAX / divisor + 1 : 0) {}

  GPUOPS_HD uint64_t value() const { return divisor_; }

  GPUOPS_HD uint64_t quotient(uint64_t dividend) const {
    if (reciprocal_ == 0) return divisor_ > 1 ? dividend / divisor_ : dividend;
#ifdef __CUDA_ARCH__
    return __umul64hi(dividend, reciprocal_);
#else
    return static_cast<unsigned __int128>(dividend) * reciprocal_ >> 64;
#endif
  }

  GPUOPS_HD uint64_t remainder(uint64_t dividend) const { return dividend - quotient(dividend) * divisor_; }

 private:
  uint64_t divisor_, reciprocal_;
};

}  // namespace gpuops
