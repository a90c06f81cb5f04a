// Stand-ins for the functions that copy rows out of a table: index_select, gather and x[ids].
//
// torch makes embedding out of index_select, so that needs no stand-in of its own.
#pragma once

#include "accelerate/elements.h"

namespace gpuops::accelerate {

// What speaks against taking `entries` rows. `dim` is one of the table's dimensions, and is not negative.
inline Outcome screen_taking(TorchKernel kernel, Outs outs, const Tensor& table, int64_t dim,
                             const Tensor& index, int64_t entries) {
  if (!is_number_or_bool(table.scalar_type()) || !is_index(index.scalar_type())) return kDtype;
  // We would copy the whole table first.
  if (!has_dense_rows(table, dim) || !slab_stride(table, dim)) return kLayout;
  RowWork work = work_on_rows(table, dim, entries);
  work.is_copied = std::any_of(outs.begin(), outs.end(), has_memory);
  return pays(gains::take_rows(work, kernel)) ? kServed : kSlower;
}

inline Tensor rows_at(const Tensor& table, int64_t dim, const Tensor& ids, bool wraps = false) {
  static const Operator take_rows("gpuops::_take_rows");
  return take_rows(table, ids, wraps, dim)[0];
}

inline Answer take_rows(const Tensor& table, int64_t dim, const Tensor& ids, bool wraps = false) {
  if (has_bad_id(ids, table.size(dim), wraps)) return kValues;
  return rows_at(table, dim, ids, wraps);
}

inline Answer index_select(Outs outs, const Tensor& table, int64_t dim, const Tensor& ids) {
  if (!has_usual_shape(table) || !has_usual_shape(ids)) return kShape;
  if (!has_dim(table, dim) || ids.dim() != 1) return kArguments;
  dim = at::maybe_wrap_dim(dim, table.dim());
  const Outcome outcome = screen_taking(TorchKernel::kIndex, outs, table, dim, ids, ids.numel());
  return outcome == kServed ? take_rows(table, dim, ids) : outcome;
}

inline Answer take_elements(Outs outs, const Tensor& table, const Tensor& index) {
  static const Operator take_elements("gpuops::_take_elements");
  if (!is_number_or_bool(table.scalar_type()) || !is_index(index.scalar_type())) return kDtype;
  LineWork work = work_on_lines(table, index);
  if (is_oversized(work)) return kShape;
  work.is_copied = std::any_of(outs.begin(), outs.end(), has_memory);
  if (!pays(gains::take_elements(work))) return kSlower;
  const Tensor ids = distinct_lines_of(index);
  if (!table.is_contiguous() || !ids.is_contiguous()) return kLayout;
  if (has_bad_id(ids, work.length)) return kValues;
  return take_elements(table, ids);
}

inline Answer gather(Outs outs, const Tensor& table, int64_t dim, const Tensor& index, bool /*sparse_grad*/) {
  if (!has_usual_shape(table) || !has_usual_shape(index)) return kShape;
  if (!has_dim(table, dim)) return kArguments;
  dim = at::maybe_wrap_dim(dim, table.dim());
  if (!names_rows_of(table, dim, index))
    return names_elements_of(table, dim, index) ? take_elements(outs, table, index) : kNotRows;
  const Outcome outcome = screen_taking(TorchKernel::kScatter, outs, table, dim, index, index.size(dim));
  return outcome == kServed ? take_rows(table, dim, column_of(index, dim)) : outcome;
}

// The result of x[ids] takes its order in memory from the strides of both tensors, even in dimensions of
// size 1. Tells whether those from `first` on are the strides of a new tensor, which keep it contiguous.
inline bool has_new_strides(const Tensor& tensor, int64_t first) {
  return tensor.strides().slice(first) ==
         at::IntArrayRef(c10::contiguous_strides(tensor.sizes().slice(first)));
}

inline Answer index_by_ids(Outs outs, const Tensor& table, const c10::List<OptionalTensor>& indices) {
  const auto [ids, dim] = SoleIndex(indices);
  if (!ids.defined()) return kNotRows;
  if (!has_usual_shape(table) || !has_usual_shape(ids) || table.dim() + ids.dim() > kMostDims) return kShape;
  if (int64_t(indices.size()) > table.dim()) return kArguments;
  if (ids.device() != table.device()) return kLayout;
  const Outcome outcome = screen_taking(TorchKernel::kBrackets, outs, table, dim, ids, ids.numel());
  if (outcome != kServed) return outcome;
  if (!has_new_strides(table, dim == 0 ? 1 : 0) || (ids.dim() > 1 && !has_new_strides(ids, 0)))
    return kLayout;
  return take_rows(table, dim, ids, /*wraps=*/true);
}

// x[:, mask], as in filtering a list of edges. The mask is 1-D, and every slab gives the same rows.
inline Answer index_by_later_mask(Outs, const Tensor& table, const c10::List<OptionalTensor>& indices) {
  const auto [mask, dim] = SoleIndex(indices);
  if (!mask.defined() || mask.dim() != 1) return kUnrelated;
  if (!is_number_or_bool(table.scalar_type())) return kDtype;
  if (!has_usual_shape(table)) return kShape;
  if (int64_t(indices.size()) > table.dim() || mask.size(0) != table.size(dim)) return kArguments;
  if (mask.device() != table.device() || !has_new_strides(table, 0)) return kLayout;
  if (!pays(gains::take_rows(work_on_rows(table, dim, mask.size(0)), TorchKernel::kBrackets))) return kSlower;
  return rows_at(table, dim, positions_in(mask));
}

}  // namespace gpuops::accelerate
