// Recognises the calls that move whole rows, which are the ones that the reduce family can serve.
//
// A row is all of a tensor after the indexed dimension. The dimensions before that one number its slabs.
// Programs make thousands of small calls of these functions, so nothing here makes a tensor until a call is
// known to be served.
#pragma once

#include <ATen/ops/aminmax.h>
#include <c10/util/accumulate.h>
#include <c10/util/strides.h>

#include "accelerate/row_thresholds.h"
#include "accelerate/stand_in.h"
#include "binding/dense_rows.h"

namespace gpuops::accelerate {

inline bool is_index(at::ScalarType type) { return type == at::kLong || type == at::kInt; }

inline int64_t slabs_of(const Tensor& tensor, int64_t dim) {
  return c10::multiply_integers(tensor.sizes().slice(0, dim));
}

inline bool have_same_sizes_but_for(int64_t dim, const Tensor& a, const Tensor& b) {
  return a.dim() == b.dim() && a.sizes().slice(0, dim) == b.sizes().slice(0, dim) &&
         a.sizes().slice(dim + 1) == b.sizes().slice(dim + 1);
}

// gather and scatter take an index for each element. One that is expanded from a column names whole rows.
inline bool names_rows_of(const Tensor& tensor, int64_t dim, const Tensor& index) {
  if (!have_same_sizes_but_for(dim, tensor, index)) return false;
  for (int64_t other = 0; other < index.dim(); ++other) {
    if (other != dim && index.size(other) > 1 && index.stride(other) != 0) return false;
  }
  return true;
}

// The ids of a 1-D index, or of one that `names_rows_of` a tensor.
inline Tensor column_of(const Tensor& index, int64_t dim) {
  return index.dim() == 1 ? index : index.as_strided({index.size(dim)}, {index.stride(dim)});
}

// Drops the dimensions of size 1 before `dim`.
inline Tensor rows_of(const Tensor& tensor, int64_t dim) {
  return dim == 0 ? tensor : tensor.as_strided(tensor.sizes().slice(dim), tensor.strides().slice(dim));
}

// The only tensor among the indices of x[...], and the dimension that it indexes.
struct SoleIndex {
  Tensor ids;  // It is undefined if there are several, or none.
  int64_t dim = 0;

  explicit SoleIndex(const c10::List<OptionalTensor>& indices) {
    for (size_t i = 0; i < indices.size(); ++i) {
      OptionalTensor index = indices.get(i);
      if (!is_given(index)) continue;
      if (ids.defined()) {
        ids.reset();
        return;
      }
      ids = *std::move(index), dim = i;
    }
  }

  // The shape of x[ids].
  at::DimVector shape_from(const Tensor& tensor) const {
    at::DimVector shape(tensor.sizes());
    shape.insert(shape.erase(shape.begin() + dim), ids.sizes().begin(), ids.sizes().end());
    return shape;
  }
};

// The flat positions of a mask's true elements. On CUDA, this waits for their number.
inline Tensor positions_in(const Tensor& mask) {
  static const Operator compact_indices("gpuops::compact_indices");
  return compact_indices(mask)[0];
}

// On the CPU, torch gets the calls with a bad id, so that the program sees torch's error. On CUDA, our
// kernels assert as torch's do. With `wraps`, a negative id counts from the end.
inline bool has_bad_id(const Tensor& ids, int64_t size, bool wraps = false) {
  if (ids.is_cuda()) return false;
  const auto [least, greatest] = at::aminmax(ids);
  return least.item<int64_t>() < (wraps ? -size : 0) || greatest.item<int64_t>() >= size;
}

// `entries` rows move to or from the rows of `table`.
inline RowWork work_on_rows(const Tensor& table, int64_t dim, int64_t entries) {
  return {.is_cuda = table.is_cuda(),
          .is_float = table.is_floating_point(),
          .width = int(table.element_size()),
          .entries = entries,
          .columns = c10::multiply_integers(table.sizes().slice(dim + 1)),
          .size = table.size(dim),
          .slabs = slabs_of(table, dim)};
}

}  // namespace gpuops::accelerate
