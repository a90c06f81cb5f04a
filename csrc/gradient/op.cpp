// _gather, _scatter and _look_up_bins, which the typed functions call when an input needs a gradient.
#include <c10/util/accumulate.h>

#include "binding/indices.h"
#include "core/bin_rule.h"
#include "gradient/api.h"

namespace gpuops::gradient {
namespace {

// `moved` has the shape of `indices`, but for its size along `dim`, and then the dimensions of an element.
Indexing indexing_of(const Call& call, const Tensor& moved, const Tensor& indices, int64_t dim,
                     int64_t length) {
  require_indices(call, "indices", indices);
  bool fits = dim >= 0 && dim < indices.dim() && indices.dim() <= moved.dim();
  for (int64_t other = 0; fits && other < indices.dim(); ++other)
    fits = other == dim || indices.size(other) == moved.size(other);
  call.require(fits, "indices must line up with ", moved.sizes(), " around dimension ", dim, ", got ",
               indices.sizes());
  const auto product = [](at::IntArrayRef sizes) { return c10::multiply_integers(sizes); };
  return {.indices = indices_of(indices),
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
Tensor gather_entries(const Tensor& table, const Tensor& indices, int64_t dim, bool /*are_distinct*/) {
  Call call("_gather", "table", table);
  const Tensor from = table.contiguous(), dense_indices = indices.contiguous();
  const Indexing indexing = indexing_of(call, table, dense_indices, dim, table.size(dim));
  Tensor entries = resized_along(call, table, dim, indexing.count);
  if (entries.numel() > 0) gather(call, indexing, from.const_data_ptr(), entries.mutable_data_ptr());
  return entries;
}

Tensor scatter_entries(const Tensor& entries, const Tensor& indices, int64_t dim, int64_t length,
                       bool is_permutation) {
  Call call("_scatter", "entries", entries);
  const Tensor from = entries.contiguous(), dense_indices = indices.contiguous();
  const Indexing indexing = indexing_of(call, entries, dense_indices, dim, length);
  call.require(entries.size(dim) == indexing.count, "indices must have one index for each of ",
               entries.sizes(), ", got ", indices.sizes());
  Tensor table = resized_along(call, entries, dim, length);
  if (table.numel() > 0)
    scatter(call, indexing, from.const_data_ptr(), table.mutable_data_ptr(), is_permutation);
  return table;
}

// `table` has a number for each bin of each row, and the edges broadcast to those rows.
Tensor look_up(const Tensor& table, const Tensor& samples, const Tensor& edges) {
  Call call("_look_up_bins", "table", table);
  const DType dtype = call.real_dtype("samples", samples), edge_dtype = call.real_dtype("edges", edges);
  call.require_dtype(table.scalar_type() == at::kFloat || table.scalar_type() == at::kDouble, "table",
                     "float32 or float64", table);
  const int64_t last = table.dim() - 1;
  call.require(last >= 0 && samples.dim() == table.dim() &&
                   samples.sizes().slice(0, last) == table.sizes().slice(0, last),
               "samples must have the rows of table, ", table.sizes(), ", got ", samples.sizes());
  const int64_t bins = table.size(last);
  call.require_between("the last size of table", bins, 1, kMaxBins);
  call.require(edges.dim() > 0 && edges.size(-1) == bins + 1, "edges must bound ", bins, " bins, got ",
               edges.sizes());
  Shape shape(table.sizes());
  shape.back() = bins + 1;
  const Tensor of_rows = call.broadcast("edges", edges, shape);
  Tensor results = call.empty(samples.sizes(), table.scalar_type());
  if (results.numel() == 0) return results;

  const bool is_shared = edges.numel() == bins + 1;
  const bool are_integers = width_of(dtype) == 8 && !is_float(dtype) && !is_float(edge_dtype);
  const Tensor dense_edges =
      (is_shared ? edges : of_rows).to(are_integers ? at::kLong : at::kDouble).contiguous();
  const Tensor dense_samples = samples.contiguous(), dense_table = table.contiguous();
  const BinLookUp job{.samples = dense_samples.const_data_ptr(),
                      .edges = dense_edges.const_data_ptr(),
                      .table = dense_table.const_data_ptr(),
                      .results = results.mutable_data_ptr(),
                      .dtype = dtype,
                      .rows = samples.numel() / samples.size(last),
                      .length = samples.size(last),
                      .edges_stride = is_shared ? 0 : bins + 1,
                      .bins = int(bins),
                      .are_integers = are_integers,
                      .are_edges_signed = is_signed_integer(edge_dtype),
                      .number_bytes = int(table.element_size())};
  look_up_bins(call, job);
  return results;
}

}  // namespace

GPUOPS_KERNELS(library) {
  library.impl("_gather", TORCH_FN(gather_entries));
  library.impl("_scatter", TORCH_FN(scatter_entries));
  library.impl("_look_up_bins", TORCH_FN(look_up));
}

}  // namespace gpuops::gradient
