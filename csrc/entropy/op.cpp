// The binding of local_entropy.
#include "binding/bounds.h"
#include "binding/window.h"
#include "entropy/api.h"

namespace gpuops::entropy {
namespace {

Levels levels_for(const Call& call, DType dtype, std::optional<int64_t> bins, std::optional<double> min,
                  std::optional<double> max) {
  if (!bins && !min && !max && !is_float(dtype) && width_of(dtype) <= 2) {
    const int count = dtype == DType::kBool ? 2 : 1 << 8 * width_of(dtype);
    const double lowest = is_signed_integer(dtype) ? -count / 2 : 0;
    return {count, {lowest, lowest + count}, true};
  }
  call.require_between("bins", bins.value_or(256), 1, kMaxLevels);
  return {int(bins.value_or(256)), checked_bounds(call, dtype, min, max, bins.value_or(256)), false};
}

Tensor local_entropy(const Tensor& input, at::IntArrayRef kernel_size, const OptionalTensor& footprint,
                     const OptionalTensor& mask, std::optional<int64_t> bins, std::optional<double> min,
                     std::optional<double> max) {
  Call call("local_entropy", "input", input);
  const DType dtype = call.real_dtype("input", input);
  WindowArgument window(call, kernel_size, footprint);
  window.require_fit(call, input);
  const Levels levels = levels_for(call, dtype, bins, min, max);

  Tensor kept;
  if (is_given(mask)) {
    call.require_mask(*mask);
    kept = call.broadcast("mask", *mask, input.sizes());
  }
  if (input.numel() == 0) return call.empty(input.sizes(), at::kFloat);

  const int64_t dim = window.best_sliding_dim(input.sizes());
  window.swap_with_rows(dim);
  const Tensor elements = swapped_with_rows(input, dim);
  if (kept.defined()) kept = swapped_with_rows(kept, dim);
  Tensor entropy = call.empty(elements.sizes(), at::kFloat);
  const Extent extent = window.extent_of(elements.sizes());
  const Volumes volumes{elements.const_data_ptr(), dtype,
                        kept.defined() ? static_cast<const uint8_t*>(kept.const_data_ptr()) : nullptr,
                        input.numel() / extent.size(), extent};
  compute_entropy(call, volumes, levels, window.get(), entropy.mutable_data_ptr<float>());
  return swapped_with_rows(entropy, dim);
}

}  // namespace

GPUOPS_KERNELS(library) { library.impl("local_entropy", TORCH_FN(local_entropy)); }

}  // namespace gpuops::entropy
