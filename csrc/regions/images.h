// How both operators read their images: a batch at a time, and by the width of the dtype alone.
#pragma once

#include "regions/api.h"

namespace gpuops::regions {

// Compares pixels by their bits. As in the sorts, -0 equals +0 and all NaNs are equal.
template <class Bits>
struct Pixels {
  const Bits* data;
  Bits magnitude = Bits(-1);  // All bits but the sign of a float.
  Bits infinity = Bits(-1);   // All greater magnitudes are one value: NaN for a float, and true for a bool.

  explicit Pixels(const Images& images) : data(static_cast<const Bits*>(images.data)) {
    if (images.dtype == DType::kBool) infinity = 0;
    visit_dtype(images.dtype, [&]<class T>(T) {
      if constexpr (kIsFloat<T> && sizeof(T) == sizeof(Bits))
        magnitude >>= 1, infinity = bit_cast<Bits>(T(__builtin_inff()));
    });
  }

  GPUOPS_HD bool is_bool() const { return infinity == 0; }
  GPUOPS_HD bool is_zero(Bits bits) const { return (bits & magnitude) == 0; }

  // Two nonzero pixels are equal if they have the same canonical bits.
  GPUOPS_HD Bits canonical(Bits bits) const { return (bits & magnitude) > infinity ? Bits(-1) : bits; }
  GPUOPS_HD bool are_equal(int64_t a, int64_t b) const { return canonical(data[a]) == canonical(data[b]); }
};

template <class Visit>
void visit_pixels(const Images& images, Visit visit) {
  visit_width(width_of(images.dtype), [&]<class Bits>(Bits) { visit(Pixels<Bits>(images)); });
}

// Calls `visit(batch, first_image)` on batches of whole images, and frees the scratch after each. A batch has
// one image or at most `most_pixels`, which bounds the scratch and keeps the indices of pixels in 32 bits.
template <class Visit>
void for_each_batch(Context& context, const Images& images, int64_t most_pixels, Visit visit) {
  const int64_t fitting = max(most_pixels / images.extent.size(), 1);
  const int64_t step = fitting < kVectorBytes ? fitting : fitting & -kVectorBytes;  // This keeps alignment.
  for (int64_t first = 0; first < images.count; first += step) {
    const Context::ScratchScope scope(context);
    Images batch = images;
    batch.data =
        static_cast<const char*>(images.data) + first * images.extent.size() * width_of(images.dtype);
    batch.count = min(step, images.count - first);
    visit(batch, first);
  }
}

}  // namespace gpuops::regions
