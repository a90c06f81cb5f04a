// An array of int32 or int64, for code that uses it too little to be worth compiling once for each type.
#pragma once

#include "core/common.h"

namespace gpuops {

template <class Void>
struct IndexArray {
  Void* data = nullptr;
  int width = 8;  // The bytes of an element: 4 or 8.

  GPUOPS_HD explicit operator bool() const { return data != nullptr; }

  // Indices convert to ConstIndices.
  template <class ConstVoid>
    requires std::is_const_v<ConstVoid>
  GPUOPS_HD operator IndexArray<ConstVoid>() const {
    return {data, width};
  }

  GPUOPS_HD int64_t operator[](int64_t slot) const {
    return width == 8 ? static_cast<const int64_t*>(data)[slot] : static_cast<const int32_t*>(data)[slot];
  }

  GPUOPS_HD void set(int64_t slot, int64_t value) const {
    if (width == 8) {
      static_cast<int64_t*>(data)[slot] = value;
    } else {
      static_cast<int32_t*>(data)[slot] = value;
    }
  }

  // The elements from `slot` on.
  GPUOPS_HD IndexArray from(int64_t slot) const {
    using Byte = std::conditional_t<std::is_const_v<Void>, const char, char>;
    return {static_cast<Byte*>(data) + slot * width, width};
  }
};

using Indices = IndexArray<void>;
using ConstIndices = IndexArray<const void>;

}  // namespace gpuops
