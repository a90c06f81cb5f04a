// The `offsets` argument of operators on ragged rows.
#pragma once

#include <algorithm>

#include "binding/indices.h"
#include "core/segments.h"

namespace gpuops {

// Holds the offsets, which may be a contiguous copy, for as long as its segments are in use. Offsets on the
// CPU are checked. Those on a GPU are not, since reading them would wait for the GPU.
class Offsets {
 public:
  Offsets(const Call& call, const Tensor& offsets) : call_(call) {
    require_indices(call, "offsets", offsets);
    call.require(offsets.dim() == 1, "offsets must be 1-D, got shape ", offsets.sizes());
    offsets_ = offsets.contiguous();
  }

  Segments segments_of(int64_t elements) const& {
    const int64_t given = offsets_.numel();
    if (offsets_.is_cpu())
      offsets_.scalar_type() == at::kLong ? require_rising<int64_t>(elements)
                                          : require_rising<int32_t>(elements);
    return {given ? indices_of(offsets_) : ConstIndices{}, max(given - 1, 0), elements};
  }

  Segments segments_of(int64_t) const&& = delete;

 private:
  template <class Offset>
  void require_rising(int64_t elements) const {
    const Offset *begin = offsets_.const_data_ptr<Offset>(), *end = begin + offsets_.numel();
    if (begin == end) return;
    if (const Offset* fall = std::is_sorted_until(begin, end); fall != end)
      call_.require(false, "offsets must not fall, got ", *fall, " after ", fall[-1]);
    call_.require(*begin >= 0 && end[-1] <= elements, "offsets must be from 0 to ", elements, ", got ",
                  *begin < 0 ? *begin : end[-1]);
  }

  const Call& call_;
  Tensor offsets_;
};

}  // namespace gpuops
