// What op.cpp asks of a backend.
//
// Medians of small squares come straight from the image, by the networks of network.h. Every other filter
// works on tiles of keys that have their borders attached (tiling.h). It sorts a window of a few elements
// whole, and slides a larger one (sliding.h).
#pragma once

#include "core/border.h"
#include "core/context.h"
#include "core/dtype.h"
#include "core/window.h"

namespace gpuops::rank {

// Turns the bits of an element into an unsigned key that sorts as the element does, and back.
//
// KeyOrder ties the zeros and the NaNs, and so cannot be undone. Here -0 comes just before +0, and
// subtracting the number of negative NaNs wraps them from the bottom round to the top.
template <class Key>
class Keys {
 public:
  explicit Keys(DType dtype) {
    constexpr Key kMagnitude = Key(~Key(0)) / 2;
    if (is_float(dtype) || is_signed_integer(dtype)) sign_ = ~kMagnitude;
    if (!is_float(dtype)) return;
    const int fraction_bits = dtype == DType::kFloat16    ? 10
                              : dtype == DType::kBFloat16 ? 7
                              : dtype == DType::kFloat32  ? 23
                                                          : 52;
    magnitude_ = kMagnitude;
    negative_nans_ = (uint64_t(1) << fraction_bits) - 1;
  }

  GPUOPS_HD Key of(Key bits) const { return signed_order(bits) + Key(sign_ - negative_nans()); }
  GPUOPS_HD Key bits_of(Key key) const { return signed_order(key - Key(sign_ - negative_nans())); }

 private:
  static constexpr bool kMayBeFloat = sizeof(Key) > 1;

  GPUOPS_HD Key negative_nans() const { return kMayBeFloat ? negative_nans_ : 0; }

  // Between sign and magnitude and an order like that of two's complement. It is its own inverse.
  GPUOPS_HD Key signed_order(Key bits) const {
    if constexpr (!kMayBeFloat) return bits;
    return bits ^ (Key(std::make_signed_t<Key>(bits) >> (8 * sizeof(Key) - 1)) & magnitude_);
  }

  Key sign_ = 0, magnitude_ = 0, negative_nans_ = 0;
};

// The area of a footprint that lies on a GPU is known only there.
struct WantedRank {
  bool is_median;
  int rank;

  GPUOPS_HD int among(int area) const {
    return is_median ? area / 2 : clamp(rank < 0 ? rank + area : rank, 0, area - 1);
  }
};

// Of contiguous volumes, which have at least one element. An image is a volume of depth 1.
struct Filter {
  const void* input;
  void* output;
  DType dtype;
  int64_t volumes;
  Extent extent;
  Window window;
  int most_area;
  WantedRank wanted;
  BorderRule border;
};

constexpr int kLargestNetwork = 9;  // A side of 11 would not fit a GPU thread's registers.

// Calls `f(key, side)` for elements of up to 4 bytes and an odd side from 3 to kLargestNetwork.
template <class F>
void visit_network(const Filter& filter, F&& f) {
  visit_width(width_of(filter.dtype), [&]<class Key>(Key key) {
    if constexpr (sizeof(Key) <= 4) {
      switch (filter.window.extent.width) {
        case 3:
          return f(key, std::integral_constant<int, 3>{});
        case 5:
          return f(key, std::integral_constant<int, 5>{});
        case 7:
          return f(key, std::integral_constant<int, 7>{});
        default:
          return f(key, std::integral_constant<int, 9>{});
      }
    }
  });
}

void median_by_networks(Context&, const Filter&);

}  // namespace gpuops::rank
