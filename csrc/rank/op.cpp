// median_filter and rank_filter, and the sources of their results, which their gradients need.
#include <algorithm>

#include "binding/operators.h"
#include "binding/window.h"
#include "core/method.h"
#include "rank/sources.h"
#include "rank/tiling.h"

namespace gpuops::rank {
namespace {

// A batch of tiles bounds the scratch memory. On the CPU it stays in the cache.
#ifdef GPUOPS_CUDA
constexpr int64_t kBatchKeys = 1 << 25;
constexpr int64_t kWalksWanted = 1 << 17;
#else
constexpr int64_t kBatchKeys = 1 << 20;
constexpr int64_t kWalksWanted = 1;
#endif

enum class Method { kNetworks, kWholeSorts, kHistograms, kRanksInTiles };

Method choose_method(const Filter& filter) {
  const auto [depth, height, width] = filter.window.extent;
  const int area = filter.most_area, key_bytes = width_of(filter.dtype);
  const bool is_square = !filter.window.footprint && depth == 1 && height == width;
  if (is_square && width % 2 && width > 1 && width <= kLargestNetwork && key_bytes <= 4 &&
      filter.wanted.among(area) == area / 2 && prefers("rank_filter.networks", true))
    return Method::kNetworks;
  if (area <= kLargestSortedWindow && prefers("rank_filter.whole_sorts", true)) return Method::kWholeSorts;
  if (key_bytes == 1 && prefers("rank_filter.histograms", true)) return Method::kHistograms;
  settle_for("rank_filter.ranks_in_tiles");
  return Method::kRanksInTiles;
}

Tiling tiling_for(const Filter& filter, Method method) {
  constexpr int kLargeTile = 1 << 16;  // Only its border is wasted.
  const int height = filter.window.extent.height;
  if (method == Method::kWholeSorts) return Tiling(filter, kLargeTile / 4, 256, 1);
  // A walk begins by counting its whole window, which costs as much as half its height in steps.
  if (method == Method::kHistograms) {
    const int64_t steps = filter.volumes * filter.extent.size() / kWalksWanted;
    return Tiling(filter, kLargeTile, 32, clamp<int64_t>(steps, max(height / 2, 8), 256));
  }
  // Smaller tiles would sort more borders. In larger ones a search would pass over more ranks that lie
  // outside.
  return Tiling(filter, clamp<int64_t>(6 * filter.window.extent.size(), 256, kLargeTile / 4), 1,
                clamp(height / 2, 8, 32));
}

at::ScalarType key_type(DType dtype) {
  const int bytes = width_of(dtype);
  return bytes == 1 ? at::kByte : bytes == 2 ? at::kUInt16 : bytes == 4 ? at::kUInt32 : at::kUInt64;
}

void filter_in_tiles(Call& call, const Filter& filter, Method method) {
  const Tiling tiling = tiling_for(filter, method);
  const int64_t batches = ceil_div(tiling.count, max(kBatchKeys / tiling.size, 1));
  const int64_t tiles = ceil_div(tiling.count, batches);
  const Tensor keys = call.empty({tiles, tiling.size}, key_type(filter.dtype));
  int32_t* ranks = method == Method::kRanksInTiles ? call.scratch<int32_t>(keys.numel()) : nullptr;
  Batch batch{filter, tiling, make_plan(call, filter.window, tiling), 0, 0, keys.mutable_data_ptr()};
  for (; batch.first < tiling.count; batch.first += tiles) {
    batch.count = min(tiling.count - batch.first, tiles);
    gather_keys(call, batch);
    if (method == Method::kWholeSorts) {
      sort_windows(call, batch);
    } else if (method == Method::kHistograms) {
      slide_histograms(call, batch);
    } else {
      const auto [sorted, order] =
          operators::radix_sort(keys.narrow(0, 0, batch.count), -1, false, 0, {}, at::kInt);
      slide_over_ranks(call, batch, sorted.const_data_ptr(), order.const_data_ptr<int32_t>(), ranks);
    }
  }
}

Tensor filtered(const char* name, const Tensor& input, std::optional<int64_t> rank,
                at::IntArrayRef kernel_size, const OptionalTensor& footprint, std::string_view padding_mode) {
  Call call(name, "input", input);
  const DType dtype = call.real_dtype("input", input);
  WindowArgument window(call, kernel_size, footprint);
  window.require_fit(call, input);
  call.require(padding_mode == "reflect" || padding_mode == "replicate",
               "padding_mode must be 'reflect' or 'replicate', got '", padding_mode, "'");

  const Window given = window.get();
  const int size = given.extent.size();
  const int area =
      size - (given.is_footprint_on_host ? std::count(given.footprint, given.footprint + size, 0) : 0);
  call.require(area > 0, "footprint must have a nonzero element, got none");
  if (rank) call.require_between("rank", *rank, -area, area - 1);
  if (input.numel() == 0) return call.empty(input.sizes(), input.scalar_type());

  Filter filter{.dtype = dtype,
                .window = given,
                .most_area = area,
                .wanted = {!rank, int(rank.value_or(0))},
                .border = {padding_mode == "replicate"}};
  const bool is_box = !given.footprint || (given.is_footprint_on_host && area == size);
  if (is_box) filter.window = {given.extent, nullptr, false};
  const Method method = choose_method(filter);
  const bool slides = method == Method::kHistograms || method == Method::kRanksInTiles;
  const int64_t dim = slides ? window.best_sliding_dim(input.sizes()) : -2;
  if (dim != -2) window.swap_with_rows(dim), filter.window = window.get();

  const Tensor elements = swapped_with_rows(input, dim);
  Tensor output = call.empty(elements.sizes(), input.scalar_type());
  filter.input = elements.const_data_ptr(), filter.output = output.mutable_data_ptr();
  filter.extent = window.extent_of(elements.sizes());
  filter.volumes = elements.numel() / filter.extent.size();
  method == Method::kNetworks ? median_by_networks(call, filter) : filter_in_tiles(call, filter, method);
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

// No rank stands for the median. Errors name the function that the user called.
Tensor rank_sources(const Tensor& input, std::optional<int64_t> rank, at::IntArrayRef kernel_size,
                    const OptionalTensor& footprint, std::string_view padding_mode) {
  const char* name = rank ? "rank_filter" : "median_filter";
  Call call(name, "input", input);
  const DType dtype = call.real_dtype("input", input);
  call.require_dtype(is_float(dtype), "input", "a float to have a gradient", input);
  const WindowArgument window(call, kernel_size, footprint);
  window.require_fit(call, input);
  const Extent extent = window.extent_of(input.sizes());
  call.require(extent.size() <= kMostSources,
               "input must have at most 2^30 elements in an image if it needs a gradient, got ",
               input.sizes());

  const Tensor elements = input.contiguous();
  const Tensor results = filtered(name, elements, rank, kernel_size, footprint, padding_mode);
  Tensor sources = call.empty(input.sizes(), at::kInt);
  if (sources.numel() == 0) return sources;
  find_sources(call,
               {.input = elements.const_data_ptr(),
                .output = results.mutable_data_ptr(),
                .dtype = dtype,
                .volumes = elements.numel() / extent.size(),
                .extent = extent,
                .window = window.get(),
                .wanted = {!rank, int(rank.value_or(0))},
                .border = {padding_mode == "replicate"}},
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
