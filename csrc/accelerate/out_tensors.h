// Hands a stand-in's results to a call's `out=` tensors.
//
// As with torch's kernels, an `out=` tensor keeps its storage, so other views of that storage see the result,
// and a pinned tensor stays pinned.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/native/Resize.h>

namespace gpuops::accelerate {

// Whether `out`'s storage is empty, and would grow into just such a block of memory as `result` has.
inline bool can_adopt_memory(const at::Tensor& result, const at::Tensor& out) {
  const c10::Storage &from = result.storage(), &to = out.storage();
  return to.nbytes() == 0 && to.resizable() && out.storage_offset() == 0 &&
         to.allocator() == from.allocator() && result.storage_offset() == 0 &&
         from.nbytes() == result.nbytes();
}

// `result` is fresh and dense, and must not be read afterwards. If `out` has to be resized, it takes the
// result's strides. torch makes several functions from their `out=` forms, with empty tensors, so moving the
// memory spares those a copy.
inline void deliver(const at::Tensor& result, const at::Tensor& out) {
  if (out.sizes() != result.sizes() && can_adopt_memory(result, out)) {
    out.storage().set_data_ptr_noswap(result.storage().set_data_ptr({nullptr, result.device()}));
    out.storage().set_nbytes(result.nbytes());
    result.storage().set_nbytes(0);
    out.unsafeGetTensorImpl()->set_sizes_and_strides(result.sizes(), result.strides());
    return;
  }
  if (at::native::resize_output(out, result.sizes())) out.as_strided_(result.sizes(), result.strides());
  out.copy_(result);
}

}  // namespace gpuops::accelerate
