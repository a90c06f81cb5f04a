// Stand-ins for masked_scatter, which is the inverse of compaction, and for its backward pass.
//
// A mask that is broadcast along the last dimensions keeps whole rows, as when a model puts the embeddings of
// an image among those of its text. Only one element of the mask is then read for each row.
#pragma once

#include <ATen/ExpandUtils.h>
#include <ATen/ops/_assert_async.h>
#include <ATen/ops/empty.h>
#include <c10/util/accumulate.h>
#include <c10/util/strides.h>

#include "accelerate/stand_in.h"

namespace gpuops::accelerate {

namespace gains {

// On CUDA, torch launches more kernels than we do, and its backward pass waits for the GPU.
inline bool masked_scatter(Work work) { return work.is_cuda || work.length >= 8 * kKi; }

}  // namespace gains

// Broadcasts a mask to `shape`, and drops the last dimensions if it does not change along them.
inline Tensor mask_of_rows(const Tensor& mask, at::IntArrayRef shape) {
  const Tensor whole = mask.sizes() == shape ? mask : mask.expand(shape);
  int64_t dims = whole.dim();
  while (dims > 0 && (whole.size(dims - 1) == 1 || whole.stride(dims - 1) == 0)) --dims;
  return dims == whole.dim() ? whole : whole.as_strided(shape.slice(0, dims), whole.strides().slice(0, dims));
}

inline Outcome screen_masked(const Tensor& input, const Tensor& mask) {
  if (!is_number_or_bool(input.scalar_type()) || mask.scalar_type() != at::kBool) return kDtype;
  if (!has_usual_shape(input)) return kShape;
  if (!at::is_expandable_to(mask.sizes(), input.sizes())) return kArguments;
  return pays(gains::masked_scatter(work_on({}, input))) ? kServed : kSlower;
}

// A source that is too short is an error. On the CPU nothing is written, and torch's kernel then raises it.
// On CUDA our kernel asserts, as torch's does.
inline Answer masked_scatter(Outs outs, const Tensor& input, const Tensor& mask, const Tensor& source) {
  static const Operator scatter("gpuops::_masked_scatter");
  if (source.scalar_type() != input.scalar_type()) return kDtype;
  if (const Outcome reason = screen_masked(input, mask); reason != kServed) return reason;
  const bool is_in_place = !outs.empty();
  if (is_in_place && !input.is_contiguous()) return kLayout;
  const Tensor rows = mask_of_rows(mask, input.sizes());
  const Tensor output = is_in_place ? input : at::empty(input.sizes(), input.options());
  const Tensor count = scatter(output, is_in_place ? OptionalTensor() : input, rows, source)[0];
  if (input.is_cpu() && count.item<int64_t>() * (input.numel() / rows.numel()) > source.numel())
    return kValues;
  return output;
}

// The source's gradient is a compaction of the result's, padded with zeros to the source's `shape`. That size
// is known, so the host need not wait.
inline Answer masked_scatter_backward(Outs, const Tensor& gradient, const Tensor& mask,
                                      c10::SymIntArrayRef symbolic_shape) {
  static const Operator compact("gpuops::compact");
  const at::IntArrayRef shape = C10_AS_INTARRAYREF_SLOW(symbolic_shape);
  if (std::ranges::any_of(shape, [](int64_t size) { return size <= 0; })) return kShape;
  if (const Outcome reason = screen_masked(gradient, mask); reason != kServed) return reason;
  const int64_t elements = c10::multiply_integers(shape);
  Tensor rows = mask_of_rows(mask, gradient.sizes());
  if (elements % (gradient.numel() / rows.numel()) != 0) rows = mask.expand(gradient.sizes());
  const int64_t size = elements / (gradient.numel() / rows.numel());
  const Tensors kept = compact(gradient, rows, size);
  if (gradient.is_cuda()) {
    at::_assert_async(kept[1].le(size), "masked_scatter_backward: the source is shorter than the mask needs");
  } else if (kept[1].item<int64_t>() > size) {
    return kValues;
  }
  restride(kept[0], shape, c10::contiguous_strides(shape));
  return kept[0];
}

}  // namespace gpuops::accelerate
