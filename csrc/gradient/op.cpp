// _gather, _scatter and _find_bins, which the typed functions call when an input needs a gradient.
#include <c10/util/accumulate.h>

#include "binding/call.h"
#include "gradient/gradient.h"

namespace gpuops::gradient {
namespace {

// `moved` has the shape of `indices`, but for its size along `dim`, and then the dimensions of an element.
Indexing indexing_of(const Call& call, const Tensor& moved, const Tensor& indices, int64_t dim,
                     int64_t length) {
  call.require_same_device("indices", indices);
  call.require_dtype(indices.scalar_type() == at::kInt || indices.scalar_type() == at::kLong, "indices",
                     "int32 or int64", indices);
  bool fits = dim >= 0 && dim < indices.dim() && indices.dim() <= moved.dim();
  for (int64_t other = 0; fits && other < indices.dim(); ++other)
    fits = other == dim || indices.size(other) == moved.size(other);
  call.require(fits, "indices must line up with ", moved.sizes(), " around dimension ", dim, ", got ",
               indices.sizes());
  const auto product = [](at::IntArrayRef sizes) { return c10::multiply_integers(sizes); };
  return {.indices = indices.const_data_ptr(),
          .are_wide = indices.scalar_type() == at::kLong,
          .outer = product(indices.sizes().slice(0, dim)),
          .count = indices.size(dim),
          .length = length,
          .inner = product(indices.sizes().slice(dim + 1)),
          .element_bytes = product(moved.sizes().slice(indices.dim())) * moved.element_size()};
}

Tensor resized_along(const Call& call, const Tensor& like, int64_t dim, int64_t size) {
  Shape shape(like.sizes());
  shape[dim] = size;
  return call.empty(shape, like.scalar_type());
}

// `are_distinct` only tells the backward pass that it has nothing to add up.
Tensor gather(const Tensor& table, const Tensor& indices, int64_t dim, bool /*are_distinct*/) {
  Call call("_gather", "table", table);
  const Tensor from = table.contiguous(), dense_indices = indices.contiguous();
  const Indexing indexing = indexing_of(call, table, dense_indices, dim, table.size(dim));
  Tensor entries = resized_along(call, table, dim, indexing.count);
  if (entries.numel() > 0)
    move<Direction::kGather>(call, indexing, from.const_data_ptr(), entries.mutable_data_ptr());
  return entries;
}

// The indices of a row are distinct. Those of a permutation write every element, so nothing is cleared first.
Tensor scatter(const Tensor& entries, const Tensor& indices, int64_t dim, int64_t length,
               bool is_permutation) {
  Call call("_scatter", "entries", entries);
  const Tensor from = entries.contiguous(), dense_indices = indices.contiguous();
  const Indexing indexing = indexing_of(call, entries, dense_indices, dim, length);
  call.require(entries.size(dim) == indexing.count, "indices must have one index for each of ",
               entries.sizes(), ", got ", indices.sizes());
  Tensor table = resized_along(call, entries, dim, length);
  if (table.numel() == 0) return table;
  if (!is_permutation) clear_bytes(call, table.mutable_data_ptr(), indexing.table_bytes());
  if (entries.numel() > 0)
    move<Direction::kScatter>(call, indexing, from.const_data_ptr(), table.mutable_data_ptr());
  return table;
}

// The bin that `histogram` gives each sample of a row, or -1. The edges broadcast to the rows.
Tensor bins_of(const Tensor& samples, const Tensor& edges) {
  Call call("_find_bins", "samples", samples);
  const DType dtype = call.real_dtype("samples", samples), edge_dtype = call.real_dtype("edges", edges);
  call.require(samples.dim() > 0, "samples must be at least 1-D, got shape []");
  const int64_t count = edges.dim() > 0 ? edges.size(-1) : 0;
  call.require_between("the last size of edges", count, 2, kMaxBins + 1);
  Shape shape(samples.sizes());
  shape.back() = count;
  const Tensor of_rows = call.broadcast("edges", edges, shape);
  Tensor bins = call.empty(samples.sizes(), at::kInt);
  if (bins.numel() == 0) return bins;

  const bool is_shared = edges.numel() == count;
  const bool are_integers = width_of(dtype) == 8 && !is_float(dtype) && !is_float(edge_dtype);
  const Tensor table = (is_shared ? edges : of_rows).to(are_integers ? at::kLong : at::kDouble).contiguous();
  const Tensor dense = samples.contiguous();
  find_bins(call,
            {.samples = dense.const_data_ptr(),
             .edges = table.const_data_ptr(),
             .dtype = dtype,
             .rows = dense.numel() / dense.size(-1),
             .length = dense.size(-1),
             .edges_stride = is_shared ? 0 : count,
             .bins = int(count - 1),
             .are_integers = are_integers,
             .are_edges_signed = is_signed_integer(edge_dtype)},
            bins.mutable_data_ptr<int32_t>());
  return bins;
}

}  // namespace

GPUOPS_KERNELS(library) {
  library.impl("_gather", TORCH_FN(gather));
  library.impl("_scatter", TORCH_FN(scatter));
  library.impl("_find_bins", TORCH_FN(bins_of));
}

}  // namespace gpuops::gradient
