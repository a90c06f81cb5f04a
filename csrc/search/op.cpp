// searchsorted and isin.
#include <c10/util/accumulate.h>

#include "binding/indices.h"
#include "search/api.h"

namespace gpuops::search {
namespace {

// Whether all rows lie at one address, as they do after `expand` or under vmap.
bool repeats_one_row(const Tensor& sorted) {
  for (int64_t dim = 0; dim < sorted.dim() - 1; ++dim) {
    if (sorted.size(dim) != 1 && sorted.stride(dim) != 0) return false;
  }
  return true;
}

Tensor positions_of(const Tensor& sorted, const Tensor& values, bool right, at::ScalarType index_type,
                    bool as_torch) {
  Call call("searchsorted", "sorted", sorted);
  const DType sorted_dtype = call.real_dtype("sorted", sorted),
              value_dtype = call.real_dtype("values", values);
  call.require(sorted.dim() > 0, "sorted must have at least one dimension, got none");
  const int64_t row_dims = sorted.dim() - 1, length = sorted.size(-1);
  const at::IntArrayRef row_shape = sorted.sizes().slice(0, row_dims);
  call.require(values.dim() >= row_dims && values.sizes().slice(0, row_dims) == row_shape,
               "values must start with the leading dimensions of sorted, ", row_shape, ", got ",
               values.sizes());
  call.require_type(index_type == at::kLong || index_type == at::kInt,
                    "index_dtype must be int32 or int64, got ", c10::getDtypeNames(index_type).first);
  call.require(index_type == at::kLong || length <= INT32_MAX, "index_dtype must be int64 for rows of ",
               length, " elements, got int32");
  Tensor positions = call.empty(values.sizes(), index_type);
  if (positions.numel() == 0) return positions;

  const bool is_one_row = repeats_one_row(sorted);
  const int64_t rows = is_one_row ? 1 : c10::multiply_integers(row_shape);
  const Tensor elements =
      (is_one_row && row_dims ? sorted.as_strided({length}, {sorted.stride(-1)}) : sorted).contiguous();
  const Tensor sought = values.contiguous();
  const Search search{{elements.const_data_ptr(), sorted_dtype, length},
                      {sought.const_data_ptr(), value_dtype, sought.numel() / rows},
                      rows,
                      right,
                      mutable_indices_of(positions)};
  find_positions(call, search);
  if (as_torch) pass_nans_as_torch(call, search);
  return positions;
}

template <bool kAsTorch>
Tensor searchsorted(const Tensor& sorted, const Tensor& values, bool right,
                    std::optional<at::ScalarType> index_dtype) {
  return positions_of(sorted, values, right, index_dtype.value_or(at::kLong), kAsTorch);
}

Tensor isin(const Tensor& elements, const Tensor& test, bool invert) {
  Call call("isin", "elements", elements);
  const DType element_dtype = call.real_dtype("elements", elements),
              test_dtype = call.real_dtype("test", test);
  Tensor results = call.empty(elements.sizes(), at::kBool);
  const Tensor sought = elements.contiguous(), members = test.contiguous();
  find_members(call, {{sought.const_data_ptr(), element_dtype, sought.numel()},
                      {members.const_data_ptr(), test_dtype, members.numel()},
                      invert,
                      static_cast<uint8_t*>(results.mutable_data_ptr())});
  return results;
}

}  // namespace

GPUOPS_KERNELS(library) {
  library.impl("searchsorted", TORCH_FN(searchsorted<false>));
  library.impl("_searchsorted_as_torch", TORCH_FN(searchsorted<true>));
  library.impl("isin", TORCH_FN(isin));
}

}  // namespace gpuops::search
