// The bindings of erosion and dilation, and of the search that their gradients need.
#include "binding/window.h"
#include "morphology/api.h"

namespace gpuops::morphology {
namespace {

enum class Result { kValues, kSources };

Tensor filtered(Result result, bool is_dilation, const Tensor& input, at::IntArrayRef kernel_size,
                const OptionalTensor& footprint, bool mirror) {
  Call call(is_dilation ? "dilation" : "erosion", "input", input);
  const DType dtype = call.real_dtype("input", input);
  const WindowArgument argument(call, kernel_size, footprint, Boxes::kOfAnySize);
  argument.require_fit(call, input);
  const Window window = argument.get();
  call.require(!window.footprint || most_area(window) > 0, "footprint must have a nonzero element, got none");
  const Extent extent = argument.extent_of(input.sizes());
  call.require(max(max(extent.depth, extent.height), extent.width) <= kMaxSide,
               "input must have at most 2^29 elements along each side of an image, got ", input.sizes());
  if (result == Result::kSources) {
    call.require(extent.size() <= kMostSources,
                 "input must have at most 2^30 elements in an image if it needs a gradient, got ",
                 input.sizes());
    call.require_dtype(width_of(dtype) == 2 || width_of(dtype) == 4, "input", "of 16 or 32 bits", input);
  }

  Tensor output = call.empty(input.sizes(), result == Result::kSources ? at::kInt : input.scalar_type());
  if (input.numel() == 0) return output;
  const Tensor elements = input.contiguous();
  (result == Result::kSources ? find_sources : apply_filter)(
      call, {elements.const_data_ptr(), output.mutable_data_ptr(), dtype, input.numel() / extent.size(),
             extent, window, is_dilation, mirror});
  return output;
}

template <bool kIsDilation>
Tensor values(const Tensor& input, at::IntArrayRef kernel_size, const OptionalTensor& footprint,
              bool mirror) {
  return filtered(Result::kValues, kIsDilation, input, kernel_size, footprint, mirror);
}

Tensor sources(const Tensor& input, bool is_dilation, at::IntArrayRef kernel_size,
               const OptionalTensor& footprint, bool mirror) {
  return filtered(Result::kSources, is_dilation, input, kernel_size, footprint, mirror);
}

}  // namespace

GPUOPS_KERNELS(library) {
  library.impl("erosion", TORCH_FN(values<false>));
  library.impl("dilation", TORCH_FN(values<true>));
  library.impl("_morphology_sources", TORCH_FN(sources));
}

}  // namespace gpuops::morphology
