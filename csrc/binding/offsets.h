// The `offsets` argument of operators on ragged rows.
#pragma once

#include "binding/call.h"
#include "core/segments.h"

namespace gpuops {

// Holds the offsets, which may be a contiguous copy, for as long as its segments are in use.
class Offsets {
 public:
  Offsets(const Call& call, const Tensor& offsets) {
    call.require_same_device("offsets", offsets);
    call.require_dtype(offsets.scalar_type() == at::kInt || offsets.scalar_type() == at::kLong, "offsets",
                       "int32 or int64", offsets);
    call.require(offsets.dim() == 1, "offsets must be 1-D, got shape ", offsets.sizes());
    offsets_ = offsets.contiguous();
  }

  Segments segments_of(int64_t elements) const& {
    const int64_t given = offsets_.numel();
    return {given ? offsets_.const_data_ptr() : nullptr, offsets_.scalar_type() == at::kLong,
            max(given - 1, 0), elements};
  }

  Segments segments_of(int64_t) const&& = delete;

 private:
  Tensor offsets_;
};

}  // namespace gpuops
