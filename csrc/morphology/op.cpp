// The bindings of erosion and dilation, and of the two steps of their backward pass.
#include "binding/window.h"
#include "morphology/api.h"

namespace gpuops::morphology {
namespace {

// Errors name the function that the user called.
const char* name_of(bool is_dilation) { return is_dilation ? "dilation" : "erosion"; }

class FilterArguments {
 public:
  FilterArguments(const Call& call, const Tensor& input, bool is_dilation, at::IntArrayRef kernel_size,
                  const OptionalTensor& footprint, bool mirror)
      : input_(input), window_(call, kernel_size, footprint, Boxes::kOfAnySize) {
    window_.require_fit(call, input);
    const Window window = window_.get();
    call.require(!window.footprint || most_area(window) > 0,
                 "footprint must have a nonzero element, got none");
    const Extent extent = window_.extent_of(input.sizes());
    call.require(max(max(extent.depth, extent.height), extent.width) <= kMaxSide,
                 "input must have at most 2^29 elements along each side of an image, got ", input.sizes());
    filter_ = {.dtype = call.real_dtype("input", input),
               .extent = extent,
               .window = window,
               .is_dilation = is_dilation,
               .is_mirrored = mirror};
  }

  void require_int32_sources(const Call& call) const {
    call.require(filter_.extent.size() <= kMostSources,
                 "input must have at most 2^30 elements in an image if it needs a gradient, got ",
                 input_.sizes());
  }

  // Returns a result of this type that `entry(call, filter, others...)` has written.
  template <class Entry, class... Others>
  Tensor run(Call& call, at::ScalarType type, Entry& entry, Others... others) {
    Tensor output = call.empty(input_.sizes(), type);
    if (output.numel() == 0) return output;
    const Tensor elements = input_.contiguous();
    filter_.input = elements.const_data_ptr(), filter_.output = output.mutable_data_ptr();
    filter_.volumes = output.numel() / filter_.extent.size();
    entry(call, filter_, others...);
    return output;
  }

 private:
  const Tensor& input_;
  WindowArgument window_;
  Filter filter_;
};

template <bool kIsDilation>
Tensor filtered(const Tensor& input, at::IntArrayRef kernel_size, const OptionalTensor& footprint,
                bool mirror) {
  Call call(name_of(kIsDilation), "input", input);
  return FilterArguments(call, input, kIsDilation, kernel_size, footprint, mirror)
      .run(call, input.scalar_type(), apply_filter);
}

Tensor find_sources_op(const Tensor& input, bool is_dilation, at::IntArrayRef kernel_size,
                       const OptionalTensor& footprint, bool mirror) {
  Call call(name_of(is_dilation), "input", input);
  FilterArguments arguments(call, input, is_dilation, kernel_size, footprint, mirror);
  arguments.require_int32_sources(call);
  call.require_dtype(input.itemsize() == 2 || input.itemsize() == 4, "input", "of 16 or 32 bits", input);
  return arguments.run(call, at::kInt, find_sources);
}

Tensor sum_to_sources_op(const Tensor& gradient, const Tensor& sources, at::IntArrayRef kernel_size,
                         bool mirror) {
  Call call("_sum_to_sources", "input", gradient);
  FilterArguments arguments(call, gradient, true, kernel_size, {}, mirror);
  arguments.require_int32_sources(call);
  call.require_dtype(gradient.is_floating_point(), "input", "a float", gradient);
  call.require_dtype(call.real_dtype("sources", sources) == DType::kInt32, "sources", "int32", sources);
  const Tensor indices = call.broadcast("sources", sources, gradient.sizes()).contiguous();
  return arguments.run(call, gradient.scalar_type(), sum_to_sources, indices.const_data_ptr<int32_t>());
}

}  // namespace

GPUOPS_KERNELS(library) {
  library.impl("erosion", TORCH_FN(filtered<false>));
  library.impl("dilation", TORCH_FN(filtered<true>));
  library.impl("_morphology_sources", TORCH_FN(find_sources_op));
  library.impl("_sum_to_sources", TORCH_FN(sum_to_sources_op));
}

}  // namespace gpuops::morphology
