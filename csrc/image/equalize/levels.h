// equalize and clahe work on levels: unsigned integers, from 0 for black to `top` for white.
#pragma once

#include "image/sample.h"

namespace gpuops::image {

// Integers keep a level for each value from black to white. Floats get 256.
template <class T>
using Level = std::conditional_t<std::is_integral_v<T>, Unsigned<sizeof(T)>, uint8_t>;

struct Levels {
  DType sample_type;
  double black, white;

  static Levels usual_for(DType type) {
    if (type == DType::kInt16) return {type, INT16_MIN, INT16_MAX};
    return {type, 0, is_float(type) ? 1. : type == DType::kUInt8 ? UINT8_MAX : UINT16_MAX};
  }

  int top() const { return is_float(sample_type) ? UINT8_MAX : int(white - black); }
  bool are_bytes() const { return is_float(sample_type) || sample_type == DType::kUInt8; }
  DType level_type() const { return are_bytes() ? DType::kUInt8 : DType::kUInt16; }
  bool are_the_samples() const {
    return sample_type == level_type() && top() == usual_for(sample_type).top();
  }
};

// Floats round as in torchvision's `to_dtype`, except that those beyond black and white do not wrap around.
template <class T>
struct ToLevels {
  const T* samples;
  Levels levels;

  GPUOPS_HD auto operator()(int64_t) const {
    if constexpr (std::is_integral_v<T>) {
      return [samples = samples, black = int(levels.black), white = int(levels.white)](int64_t i) {
        return Level<T>(clamp<int>(samples[i], black, white) - black);
      };
    } else {
      using R = Real<T>;
      return [samples = samples, black = R(levels.black),
              scale = R(255.999 / (levels.white - levels.black))](int64_t i) {
        const R scaled = T((R(samples[i]) - black) * scale);
        return Level<T>(int(min(scaled > 0 ? scaled : 0, 255)));
      };
    }
  }
};

template <class T>
struct FromLevels {
  const Level<T>* values;
  Levels levels;

  GPUOPS_HD auto operator()(int64_t) const {
    using R = Real<T>;
    if constexpr (std::is_integral_v<T>) {
      return [values = values, black = int(levels.black)](int64_t i) { return T(values[i] + black); };
    } else {
      return [values = values, black = R(levels.black), white = R(levels.white)](int64_t i) {
        const R share = product(R(values[i]), R(1. / 255));
        return T(clamp(product(black, 1 - share) + product(white, share), black, white));
      };
    }
  }
};

void to_levels(Context&, const Levels&, const void* samples, int64_t count, void* values);
void from_levels(Context&, const Levels&, const void* values, int64_t count, void* samples);

}  // namespace gpuops::image
