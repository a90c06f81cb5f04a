// The sorts, from tensors to the entries of api.h.
#include "binding/indices.h"
#include "binding/offsets.h"
#include "sort/api.h"

namespace gpuops::sort {
namespace {

using IndexDtype = std::optional<at::ScalarType>;

// Checks `index_dtype`, for results that reach `greatest`.
at::ScalarType index_type(const Call& call, IndexDtype index_dtype, int64_t greatest) {
  const at::ScalarType type = index_dtype.value_or(at::kLong);
  call.require_type(type == at::kLong || type == at::kInt, "index_dtype must be int32 or int64, got ",
                    c10::getDtypeNames(type).first);
  call.require(type == at::kLong || greatest <= INT32_MAX, "index_dtype must be int64 to hold ", greatest,
               ", got int32");
  return type;
}

DType checked_flat_keys(const Call& call, const Tensor& keys) {
  const DType dtype = call.real_dtype("keys", keys);
  call.require(keys.dim() == 1, "keys must be 1-D, got shape ", keys.sizes());
  return dtype;
}

// The checked keys of a sort along one dimension, and their result.
struct KeysAlongDim {
  Tensor input, sorted;
  Keys keys;
  int64_t stride = 1;

  KeysAlongDim(const Call& call, const Tensor& given, int64_t dim, bool descending, int64_t begin_bit,
               std::optional<int64_t> end_bit) {
    dim = call.wrap_dim(dim, given.dim());
    const DType dtype = call.real_dtype("keys", given);
    const int64_t width = 8 * width_of(dtype), end = end_bit.value_or(width);
    call.require_between("end_bit", end, 0, width);
    call.require_between("begin_bit", begin_bit, 0, end);
    call.require_dtype(end - begin_bit == width || at::isIntegralType(given.scalar_type(), false), "keys",
                       "an integer type when begin_bit or end_bit is given", given);
    input = given.contiguous();
    sorted = call.empty(input.sizes(), input.scalar_type());
    const int64_t length = given.dim() ? given.size(dim) : 1;
    for (int64_t inner = dim + 1; inner < given.dim(); ++inner) stride *= given.size(inner);
    const EvenRows rows{given.numel() / max(length, 1), length};
    keys = {
        input.const_data_ptr(), sorted.mutable_data_ptr(), dtype, rows, descending, int(begin_bit), int(end)};
  }
};

std::tuple<Tensor, Tensor> radix_sort(const Tensor& keys, int64_t dim, bool descending, int64_t begin_bit,
                                      std::optional<int64_t> end_bit, IndexDtype index_dtype) {
  Call call("radix_sort", "keys", keys);
  const int64_t length = keys.dim() ? keys.size(call.wrap_dim(dim, keys.dim())) : 1;
  const at::ScalarType type = index_type(call, index_dtype, length - 1);
  KeysAlongDim along(call, keys, dim, descending, begin_bit, end_bit);
  Tensor indices = call.empty(keys.sizes(), type);
  sort_columns(call, along.keys, along.stride, positions_into(mutable_indices_of(indices)));
  return {std::move(along.sorted), std::move(indices)};
}

Tensor radix_sort_keys(const Tensor& keys, int64_t dim, bool descending, int64_t begin_bit,
                       std::optional<int64_t> end_bit) {
  Call call("radix_sort_keys", "keys", keys);
  KeysAlongDim along(call, keys, dim, descending, begin_bit, end_bit);
  sort_columns(call, along.keys, along.stride, {});
  return std::move(along.sorted);
}

std::tuple<Tensor, std::vector<Tensor>> radix_sort_pairs(const Tensor& keys, at::TensorList values,
                                                         int64_t dim, bool descending, int64_t begin_bit,
                                                         std::optional<int64_t> end_bit) {
  Call call("radix_sort_pairs", "keys", keys);
  for (const Tensor& value : values) {
    call.require_same_device("values", value);
    call.require(value.dim() >= keys.dim() && value.sizes().slice(0, keys.dim()) == keys.sizes(),
                 "values must each start with the shape of keys, ", keys.sizes(), ", got ", value.sizes());
  }
  KeysAlongDim along(call, keys, dim, descending, begin_bit, end_bit);
  std::vector<Tensor> inputs, outputs;
  c10::SmallVector<Values, 4> arrays;
  for (const Tensor& value : values) {
    const Tensor& input = inputs.emplace_back(value.contiguous());
    const Tensor& output = outputs.emplace_back(call.empty(input.sizes(), input.scalar_type()));
    if (input.numel() > 0)
      arrays.push_back(
          {input.const_data_ptr(), output.mutable_data_ptr(), int64_t(input.nbytes()) / keys.numel()});
  }
  sort_with_values(call, along.keys, along.stride, {arrays.data(), arrays.size()});
  return {std::move(along.sorted), std::move(outputs)};
}

std::tuple<Tensor, Tensor> ragged_sort(const Tensor& keys, const Tensor& offsets, bool descending,
                                       IndexDtype index_dtype) {
  Call call("ragged_sort", "keys", keys);
  const DType dtype = checked_flat_keys(call, keys);
  const Offsets checked(call, offsets);
  const int64_t count = keys.numel();
  Tensor indices = call.empty(count, index_type(call, index_dtype, count - 1));
  Tensor sorted = call.empty(count, keys.scalar_type());
  if (count > 0) {
    sort_segments(
        call,
        one_row(keys.contiguous().const_data_ptr(), sorted.mutable_data_ptr(), dtype, count, descending),
        checked.segments_of(count), mutable_indices_of(indices));
  }
  return {std::move(sorted), std::move(indices)};
}

// The dispatcher comes here only if there is a tensor, and so a key.
Tensor lexsort(at::TensorList keys, c10::List<bool> descending) {
  Call call("lexsort", "keys", keys[0]);
  call.require(descending.empty() || descending.size() == keys.size(),
               "descending must have one flag for each of the ", keys.size(), " keys, or none, got ",
               descending.size());
  const int64_t count = keys[0].numel();
  std::vector<Tensor> inputs;
  std::vector<LexicalKey> all;
  int64_t bytes = 0;
  for (size_t i = 0; i < keys.size(); ++i) {
    const DType dtype = checked_flat_keys(call, keys[i]);
    call.require(keys[i].numel() == count, "keys must have one length, got ", count, " and ",
                 keys[i].numel());
    all.push_back({inputs.emplace_back(keys[i].contiguous()).const_data_ptr(), dtype,
                   !descending.empty() && descending.get(i)});
    bytes += width_of(dtype);
  }
  // Widening the order once costs less than carrying 64 bits through several passes.
  const at::ScalarType type = bytes > kBytesOfLexicalPass && count <= INT32_MAX ? at::kInt : at::kLong;
  Tensor order;
  for (std::span<const LexicalKey> left = all; !left.empty();) {
    Tensor refined = call.empty(count, type);
    left = left.subspan(refine_order(call, left, count, order.defined() ? indices_of(order) : ConstIndices{},
                                     mutable_indices_of(refined)));
    order = std::move(refined);
  }
  return type == at::kLong ? order : call.empty(count, at::kLong).copy_(order);
}

template <bool kHasInverse>
auto group_ids(const Tensor& ids, int64_t size, IndexDtype index_dtype) {
  Call call("group_by", "ids", ids);
  const DType dtype = call.integer_dtype("ids", ids);
  call.require_between("size", size, 0, kMostGroups);
  const int64_t count = ids.numel();
  const at::ScalarType type = index_type(call, index_dtype, count);
  Tensor order = call.empty(count, type), counts = call.empty(size, type),
         offsets = call.empty(size + 1, type);
  Tensor inverse = kHasInverse ? call.empty(count, type) : Tensor();
  group_by(call, {ids.contiguous().const_data_ptr(), dtype, count, uint32_t(size), mutable_indices_of(order),
                  mutable_indices_of(counts), mutable_indices_of(offsets),
                  kHasInverse ? mutable_indices_of(inverse) : Indices{}});
  if constexpr (kHasInverse) {
    return std::tuple(std::move(order), std::move(counts), std::move(offsets), std::move(inverse));
  } else {
    return std::tuple(std::move(order), std::move(counts), std::move(offsets));
  }
}

}  // namespace

GPUOPS_KERNELS(library) {
  library.impl("radix_sort", TORCH_FN(radix_sort));
  library.impl("radix_sort_keys", TORCH_FN(radix_sort_keys));
  library.impl("radix_sort_pairs", TORCH_FN(radix_sort_pairs));
  library.impl("ragged_sort", TORCH_FN(ragged_sort));
  library.impl("lexsort", TORCH_FN(lexsort));
  library.impl("group_by", TORCH_FN(group_ids<false>));
  library.impl("group_by.inverse", TORCH_FN(group_ids<true>));
}

}  // namespace gpuops::sort
