// The bindings of label and distance_transform.
#include <limits>

#include "binding/call.h"
#include "regions/api.h"

namespace gpuops::regions {
namespace {

// Two transposed copies cost less than a few lines that are longer than this.
constexpr int64_t kLongLine = 1 << 14;

Extent extent_of(const Call& call, const Tensor& input, int64_t ndim) {
  call.require(ndim == 2 || ndim == 3, "ndim must be 2 or 3, got ", ndim);
  call.require(input.dim() >= ndim, "input must be ", ndim == 2 ? "[..., H, W]" : "[..., D, H, W]", ", got ",
               input.sizes());
  return {ndim == 3 ? input.size(-3) : 1, input.size(-2), input.size(-1)};
}

std::tuple<Tensor, Tensor> label(const Tensor& input, int64_t connectivity, int64_t ndim) {
  Call call("label", "input", input);
  const DType dtype = call.real_dtype("input", input);
  const Extent extent = extent_of(call, input, ndim);
  call.require_between("connectivity", connectivity, 1, ndim);
  call.require(input.numel() == 0 || extent.size() <= kMaxLabelledPixels, "input must be images of at most ",
               kMaxLabelledPixels, " pixels each, got ", input.sizes().slice(input.dim() - ndim));

  Tensor labels = call.empty(input.sizes(), at::kInt);
  Tensor counts = call.empty(input.sizes().slice(0, input.dim() - ndim), at::kLong);
  if (input.numel() == 0) return {labels, counts.zero_()};
  const Tensor pixels = input.contiguous();
  label_regions(call, {pixels.const_data_ptr(), dtype, counts.numel(), extent}, connectivity,
                labels.mutable_data_ptr<int32_t>(), counts.mutable_data_ptr<int64_t>());
  return {labels, counts};
}

Spacing spacing_of(const Call& call, std::optional<at::ArrayRef<double>> spacing, int64_t ndim) {
  if (!spacing) return {};
  const at::ArrayRef<double> steps = *spacing;
  call.require(int64_t(steps.size()) == ndim, "spacing must be ", ndim, " numbers, one for each axis, got ",
               steps);
  using Limits = std::numeric_limits<float>;
  for (const double step : steps) {
    call.require(step >= Limits::min() && step <= Limits::max(),
                 "spacing must be positive and within the range of float32, got ", steps);
  }
  return {ndim == 3 ? steps[0] : 1, steps[ndim - 2], steps[ndim - 1]};
}

Tensor distance_transform(const Tensor& input, int64_t ndim, std::optional<at::ArrayRef<double>> spacing) {
  Call call("distance_transform", "input", input);
  const DType dtype = call.real_dtype("input", input);
  const Extent extent = extent_of(call, input, ndim);
  const Spacing steps = spacing_of(call, spacing, ndim);
  call.require(input.numel() == 0 || max(extent.depth, max(extent.height, extent.width)) <= kMaxSide,
               "input must be images with sides of at most ", kMaxSide, ", got ",
               input.sizes().slice(input.dim() - ndim));

  if (input.numel() == 0) return call.empty(input.sizes(), at::kFloat);

  // A GPU spreads the first axis over all its multiprocessors, but gives a line along any other axis to one.
  const int64_t first = extent.depth > 1 ? -3 : -2, longest = extent.height > extent.width ? -2 : -1;
  if (input.is_cuda() && input.size(longest) > max(kLongLine, 4 * input.size(first))) {
    std::vector<double> swapped = spacing ? spacing->vec() : std::vector<double>(ndim, 1);
    std::swap(swapped[ndim + first], swapped[ndim + longest]);
    const Tensor result =
        distance_transform(input.transpose(first, longest), ndim, at::ArrayRef<double>(swapped));
    return call.empty(input.sizes(), at::kFloat).copy_(result.transpose(first, longest));
  }

  Tensor distances = call.empty(input.sizes(), at::kFloat);
  const Tensor pixels = input.contiguous();
  measure_distances(call, {pixels.const_data_ptr(), dtype, input.numel() / extent.size(), extent}, steps,
                    distances.mutable_data_ptr<float>());
  return distances;
}

}  // namespace

GPUOPS_KERNELS(library) {
  library.impl("label", TORCH_FN(label));
  library.impl("distance_transform", TORCH_FN(distance_transform));
}

}  // namespace gpuops::regions
