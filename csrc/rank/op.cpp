// The bindings of median_filter and rank_filter, and of the search that their gradients need.
#include "binding/window.h"
#include "rank/api.h"

namespace gpuops::rank {
namespace {

// No rank stands for the median.
WantedRank wanted_rank(std::optional<int64_t> rank) { return {!rank, int(rank.value_or(0))}; }

Filter filter_of(const Tensor& input, const Tensor& output, DType dtype, const WindowArgument& window,
                 WantedRank wanted, BorderRule border) {
  const Extent extent = window.extent_of(input.sizes());
  return {input.const_data_ptr(),
          output.mutable_data_ptr(),
          dtype,
          input.numel() / extent.size(),
          extent,
          window.get(),
          wanted,
          border};
}

Tensor filtered(const char* name, const Tensor& input, std::optional<int64_t> rank,
                at::IntArrayRef kernel_size, const OptionalTensor& footprint, std::string_view padding_mode) {
  Call call(name, "input", input);
  const DType dtype = call.real_dtype("input", input);
  WindowArgument window(call, kernel_size, footprint);
  window.require_fit(call, input);
  const BorderRule border = checked_border(call, padding_mode);
  const int area = most_area(window.get());
  call.require(area > 0, "footprint must have a nonzero element, got none");
  if (rank) call.require_between("rank", *rank, -area, area - 1);
  if (input.numel() == 0) return call.empty(input.sizes(), input.scalar_type());

  const WantedRank wanted = wanted_rank(rank);
  const int64_t dim =
      slides_down_rows(dtype, window.get(), wanted) ? window.best_sliding_dim(input.sizes()) : -2;
  window.swap_with_rows(dim);
  const Tensor elements = swapped_with_rows(input, dim);
  const Tensor output = call.empty(elements.sizes(), input.scalar_type());
  apply_filter(call, filter_of(elements, output, dtype, window, wanted, border));
  return swapped_with_rows(output, dim);
}

Tensor median_filter(const Tensor& input, at::IntArrayRef kernel_size, const OptionalTensor& footprint,
                     std::string_view padding_mode) {
  return filtered("median_filter", input, {}, kernel_size, footprint, padding_mode);
}

Tensor rank_filter(const Tensor& input, int64_t rank, at::IntArrayRef kernel_size,
                   const OptionalTensor& footprint, std::string_view padding_mode) {
  return filtered("rank_filter", input, rank, kernel_size, footprint, padding_mode);
}

// Errors name the function that the user called.
Tensor rank_sources(const Tensor& input, std::optional<int64_t> rank, at::IntArrayRef kernel_size,
                    const OptionalTensor& footprint, std::string_view padding_mode) {
  const char* name = rank ? "rank_filter" : "median_filter";
  Call call(name, "input", input);
  const DType dtype = call.real_dtype("input", input);
  call.require_dtype(is_float(dtype), "input", "a float to have a gradient", input);
  const WindowArgument window(call, kernel_size, footprint);
  window.require_fit(call, input);
  call.require(window.extent_of(input.sizes()).size() <= kMostSources,
               "input must have at most 2^30 elements in an image if it needs a gradient, got ",
               input.sizes());

  const Tensor elements = input.contiguous();
  const Tensor results = filtered(name, elements, rank, kernel_size, footprint, padding_mode);
  Tensor sources = call.empty(input.sizes(), at::kInt);
  if (sources.numel() == 0) return sources;
  find_sources(
      call,
      filter_of(elements, results, dtype, window, wanted_rank(rank), checked_border(call, padding_mode)),
      sources.mutable_data_ptr<int32_t>());
  return sources;
}

}  // namespace

GPUOPS_KERNELS(library) {
  library.impl("median_filter", TORCH_FN(median_filter));
  library.impl("rank_filter", TORCH_FN(rank_filter));
  library.impl("_rank_sources", TORCH_FN(rank_sources));
}

}  // namespace gpuops::rank
