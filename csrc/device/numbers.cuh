// Makes Numbers readable by kernels, with no wait for the stream.
#pragma once

#include "core/numbers.h"
#include "device/upload.cuh"

namespace gpuops {

inline Numbers for_kernels(Context& context, Numbers numbers) {
  if (!numbers.data || !numbers.is_on_host) return numbers;
  const size_t bytes = numbers.count * width_of(numbers.dtype);
  if (bytes > sizeof(numbers.copy))
    return {upload(context, numbers.data, bytes), numbers.dtype, numbers.count};
  std::memcpy(numbers.copy, numbers.data, bytes);
  numbers.is_inline = true;
  return numbers;
}

}  // namespace gpuops
