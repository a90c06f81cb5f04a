// Integers of 8 and 16 bits are equalized as levels: unsigned integers, from 0 for black to `top` for white.
#pragma once

#include "image/sample.h"

namespace gpuops::image {

template <class T>
using Level = Unsigned<sizeof(T)>;

struct Levels {
  DType sample_type;
  int black, white;

  int top() const { return white - black; }
  bool are_bytes() const { return sample_type == DType::kUInt8; }
  DType level_type() const { return are_bytes() ? DType::kUInt8 : DType::kUInt16; }
  bool are_the_samples() const { return black == 0 && white == (are_bytes() ? UINT8_MAX : UINT16_MAX); }
};

template <class T>
struct ToLevels {
  const T* samples;
  Levels levels;

  GPUOPS_HD auto operator()(int64_t) const {
    return [samples = samples, black = levels.black, white = levels.white](int64_t i) {
      return Level<T>(clamp<int>(samples[i], black, white) - black);
    };
  }
};

template <class T>
struct FromLevels {
  const Level<T>* values;
  Levels levels;

  GPUOPS_HD auto operator()(int64_t) const {
    return [values = values, black = levels.black](int64_t i) { return T(values[i] + black); };
  }
};

void to_levels(Context&, const Levels&, const void* samples, int64_t count, void* values);
void from_levels(Context&, const Levels&, const void* values, int64_t count, void* samples);

}  // namespace gpuops::image
