// Small arrays of parameters, such as a k for each row, whose dtype is known only at run time.
#pragma once

#include "core/dtype.h"

namespace gpuops {

// A contiguous array of any real dtype. An array of one number serves for every index.
struct Numbers {
  const void* data = nullptr;  // It is null if an optional parameter is not given.
  DType dtype{};
  int64_t count = 0;
  bool is_on_host = false;  // The numbers may be in host memory even if the call runs on a GPU.

  // device/numbers.cuh copies a few numbers from the host to here, so that they travel in a kernel's
  // arguments.
  bool is_inline = false;
  uint64_t copy[4] = {};

  template <class Value>
  GPUOPS_HD Value at(int64_t index) const {
    return read_as<Value>(dtype, is_inline ? copy : data, count == 1 ? 0 : index);
  }

  // Reads an integer of any size as a number of elements, clamped to [0, most].
  GPUOPS_HD int64_t size_at(int64_t index, int64_t most) const {
    return dtype == DType::kUInt64 ? min(at<uint64_t>(index), most) : clamp(at<int64_t>(index), 0, most);
  }
};

}  // namespace gpuops
