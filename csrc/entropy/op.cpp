// local_entropy.
#include <ATen/ops/ne.h>

#include "binding/bounds.h"
#include "entropy/entropy.h"

namespace gpuops::entropy {
namespace {

// The last `rank` sizes.
Extent extent_of(at::IntArrayRef sizes, size_t rank) {
  const auto end = sizes.end();
  return {rank == 3 ? end[-3] : 1, end[-2], end[-1]};
}

Shape window_sizes(const Call& call, at::IntArrayRef kernel_size, const OptionalTensor& footprint) {
  const char* argument = is_given(footprint) ? "footprint" : "kernel_size";
  Shape sizes(is_given(footprint) ? footprint->sizes() : kernel_size);
  if (!is_given(footprint) && sizes.size() == 1) sizes.push_back(sizes[0]);
  call.require(sizes.size() == 2 || sizes.size() == 3, argument, " must be 2-D or 3-D, got sizes ",
               at::IntArrayRef(sizes));
  double elements = 1;
  for (const int64_t size : sizes) elements *= max(size, 0);
  call.require(elements >= 1 && elements <= kMaxWindow, argument, " must span from 1 to ", kMaxWindow,
               " elements, as 255 x 255 does, got sizes ", at::IntArrayRef(sizes));
  return sizes;
}

Levels levels_for(const Call& call, DType dtype, std::optional<int64_t> bins, std::optional<double> min,
                  std::optional<double> max) {
  if (!bins && !min && !max && !is_float(dtype) && width_of(dtype) <= 2) {
    const int count = dtype == DType::kBool ? 2 : 1 << 8 * width_of(dtype);
    const double lowest = is_signed_integer(dtype) ? -count / 2 : 0;
    return {count, {lowest, lowest + count}, true};
  }
  call.require_between("bins", bins.value_or(256), 1, kMaxLevels);
  return {int(bins.value_or(256)), checked_bounds(call, dtype, min, max), false};
}

Tensor local_entropy(const Tensor& input, at::IntArrayRef kernel_size, const OptionalTensor& footprint,
                     const OptionalTensor& mask, std::optional<int64_t> bins, std::optional<double> min,
                     std::optional<double> max) {
  Call call("local_entropy", "input", input);
  const DType dtype = call.real_dtype("input", input);
  const Shape sizes = window_sizes(call, kernel_size, footprint);
  const size_t rank = sizes.size();
  call.require(size_t(input.dim()) >= rank, "input must have at least ", rank, " dimensions, got ",
               input.dim());
  Levels levels = levels_for(call, dtype, bins, min, max);

  Window window{extent_of(sizes, rank), nullptr, false};
  Tensor inside, kept;
  if (is_given(footprint)) {
    if (!footprint->is_cpu()) call.require_same_device("footprint", *footprint);
    const DType footprint_dtype = call.real_dtype("footprint", footprint->scalar_type());
    inside = (width_of(footprint_dtype) == 1 ? *footprint : at::ne(*footprint, 0)).contiguous();
    window.footprint = static_cast<const uint8_t*>(inside.const_data_ptr());
    window.is_footprint_on_host = inside.is_cpu();
  }
  if (is_given(mask)) {
    call.require_mask(*mask);
    kept = call.broadcast("mask", *mask, input.sizes()).contiguous();
  }
  Tensor entropy = call.empty(input.sizes(), at::kFloat);
  if (input.numel() == 0) return entropy;

  const Tensor elements = input.contiguous();
  const Extent extent = extent_of(input.sizes(), rank);
  const Images images{elements.const_data_ptr(), dtype,
                      kept.defined() ? static_cast<const uint8_t*>(kept.const_data_ptr()) : nullptr,
                      input.numel() / extent.size(), extent};
  if (levels.bounds.needs_data()) levels.bounds.found = find_extremes(call, images);
  compute(call, images, levels, window, entropy.mutable_data_ptr<float>());
  return entropy;
}

}  // namespace

GPUOPS_KERNELS(library) { library.impl("local_entropy", TORCH_FN(local_entropy)); }

}  // namespace gpuops::entropy
