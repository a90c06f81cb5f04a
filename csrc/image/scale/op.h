// The `min` and `max` arguments, and the dtypes, that the bindings of equalize and clahe share.
#pragma once

#include "image/op.h"
#include "image/scale/scale.h"

namespace gpuops::image {

// The dtype's range, or [0, 1] for floats. A 64-bit integer's ends at the greatest float64 that it holds.
inline Range usual_range(DType dtype) {
  if (is_float(dtype)) return {0, 1};
  const double past_white = std::ldexp(1., 8 * width_of(dtype) - is_signed_integer(dtype));
  return {is_signed_integer(dtype) ? -past_white : 0, std::floor(std::nextafter(past_white, 0))};
}

// Level 1 of an 8-bit picture in this dtype. uint16 repeats the byte, as PNG and TIFF do, and other integers
// shift it, as torchvision's `to_dtype` does.
inline double byte_step_of(DType dtype) {
  if (is_float(dtype)) return 1. / 255;
  return dtype == DType::kUInt16 ? 257 : std::ldexp(1., 8 * width_of(dtype) - is_signed_integer(dtype) - 8);
}

inline ScaleRule checked_scale_rule(const Call& call, DType dtype, std::optional<double> black,
                                    std::optional<double> white) {
  const Range usual = usual_range(dtype);
  for (const auto& [argument, bound] : {std::pair("min", black), std::pair("max", white)}) {
    const double value = bound.value_or(0);
    call.require(std::isfinite(value), argument, " must be finite, got ", value);
    call.require(is_float(dtype) || (value >= usual.low && value <= usual.high && value == std::floor(value)),
                 argument, " must be a whole number from ", usual.low, " to ", usual.high, ", got ", value);
  }
  const Range bounds{black.value_or(-kUnbounded), white.value_or(kUnbounded)};
  const Range held =
      is_float(dtype) ? bounds : Range{max(bounds.low, usual.low), min(bounds.high, usual.high)};
  call.require(held.low < held.high, "min must be less than max, got ", held.low, " and ", held.high);
  const bool may_be_bytes = black.value_or(0) == 0 && white.value_or(usual.high) == usual.high;
  return {.bounds = bounds,
          .usual = usual,
          .least_span = 0,
          .byte_step = may_be_bytes ? byte_step_of(dtype) : 0,
          .is_whole = !is_float(dtype)};
}

// Calls `work(batch)`. Integers that the kernels do not take go through it as float64.
template <class Work>
Tensor with_sample_dtype(const char* name, const Call& call, const ImageBatch& batch, Work work) {
  const at::ScalarType type = batch.dense().scalar_type();
  if (batch->samples() == 0) return batch.empty_like(call, type);
  if (is_sample(type)) return work(batch);
  const Tensor result =
      work(ImageBatch(name, call, batch.empty_like(call, at::kDouble).copy_(batch.dense())));
  return batch.empty_like(call, type).copy_(result);
}

// On the CPU, a batch of nothing but 8-bit pictures goes through `work(batch of uint8)`, which gives the same
// result in less time. Any other batch gets no result.
template <class Work>
OptionalTensor through_bytes([[maybe_unused]] const char* name, [[maybe_unused]] Call& call,
                             [[maybe_unused]] const ImageBatch& batch, [[maybe_unused]] const Scale* scales,
                             [[maybe_unused]] Work work) {
#ifndef GPUOPS_CUDA
  if (scales->byte_step == 0) return {};
  const Tensor levels = batch.empty_like(call, at::kByte);
  if (narrow_to_bytes(batch.images(), scales, levels.mutable_data_ptr<uint8_t>())) {
    const Tensor done = work(ImageBatch(name, call, levels));
    const Tensor result = batch.empty_like(call, batch.dense().scalar_type());
    widen_bytes(call, batch->holding(done.const_data_ptr(), DType::kUInt8), *scales, batch->dtype,
                result.mutable_data_ptr());
    return result;
  }
#endif
  return {};
}

}  // namespace gpuops::image
