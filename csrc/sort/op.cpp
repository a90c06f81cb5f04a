// radix_sort, radix_sort_keys and radix_sort_pairs: from tensors to rows.
#include "sort/op.h"

#include "binding/operators.h"
#include "sort/columns.h"

namespace gpuops::sort {
namespace {

// A sort along one dimension.
class Sorter {
 public:
  Sorter(Call& call, const Tensor& keys, int64_t dim, bool descending, int64_t begin_bit,
         std::optional<int64_t> end_bit)
      : call_(call) {
    dim = call.wrap_dim(dim, keys.dim());
    const DType dtype = call.real_dtype("keys", keys);
    const int64_t width = 8 * width_of(dtype), end = end_bit.value_or(width);
    call.require_between("end_bit", end, 0, width);
    call.require_between("begin_bit", begin_bit, 0, end);
    call.require_dtype(end - begin_bit == width || at::isIntegralType(keys.scalar_type(), false), "keys",
                       "an integer type when begin_bit or end_bit is given", keys);
    input_ = keys.contiguous();
    output_ = call.empty(input_.sizes(), input_.scalar_type());
    const int64_t length = keys.dim() ? keys.size(dim) : 1;
    for (int64_t inner = dim + 1; inner < keys.dim(); ++inner) stride_ *= keys.size(inner);
    keys_ = {input_.const_data_ptr(),
             output_.mutable_data_ptr(),
             dtype,
             {keys.numel() / max(length, 1), length},
             descending,
             int(begin_bit),
             int(end)};
  }

  int64_t length() const { return keys_.rows.length; }
  Tensor sorted_keys() const { return output_; }

  void skip_unless(const Tensor& needed) { keys_.needed = needed.const_data_ptr<int32_t>(); }

  void sort(const Payload& payload = {}) {
    if (input_.numel() == 0) return;
    stride_ == 1 || length() == 1 ? sort_rows(call_, keys_, payload)
                                  : sort_columns(call_, keys_, stride_, payload);
  }

  Tensor sort_with_indices(at::ScalarType type) {
    Tensor indices = call_.empty(input_.sizes(), type);
    sort({nullptr, indices.mutable_data_ptr(), int(indices.element_size())});
    return indices;
  }

  std::vector<Tensor> sort_with_values(at::TensorList values) {
    std::vector<Tensor> inputs, outputs;
    for (const Tensor& value : values) {
      inputs.push_back(value.contiguous());
      outputs.push_back(call_.empty(inputs.back().sizes(), value.scalar_type()));
    }
    if (values.empty() || input_.numel() == 0) {
      sort();
    } else if (values.size() == 1 && can_ride_along(inputs[0]) && prefers("sort.values.carried", true)) {
      sort({inputs[0].const_data_ptr(), outputs[0].mutable_data_ptr(), int(item_bytes(inputs[0]))});
    } else if (length() <= UINT32_MAX) {
      sort_then_gather<uint32_t>(inputs, outputs);
    } else {
      sort_then_gather<uint64_t>(inputs, outputs);
    }
    return outputs;
  }

 private:
  int64_t item_bytes(const Tensor& values) const { return values.nbytes() / input_.numel(); }

  bool can_ride_along(const Tensor& values) const {
    const int64_t bytes = item_bytes(values);
    return (bytes == 4 || bytes == 8) && is_aligned(values.const_data_ptr(), bytes);
  }

  template <class Index>
  void sort_then_gather(at::TensorList inputs, at::TensorList outputs) {
    settle_for("sort.values.gathered");
    Index* indices = call_.scratch<Index>(input_.numel());
    sort({nullptr, indices, sizeof(Index)});
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].numel() == 0) continue;
      gather(call_, keys_.rows, indices, item_bytes(inputs[i]), inputs[i].const_data_ptr(),
             outputs[i].mutable_data_ptr(), stride_);
    }
  }

  Call& call_;
  int64_t stride_ = 1;
  Tensor input_, output_;
  Keys keys_;
};

std::tuple<Tensor, Tensor> radix_sort(const Tensor& keys, int64_t dim, bool descending, int64_t begin_bit,
                                      std::optional<int64_t> end_bit,
                                      std::optional<at::ScalarType> index_dtype) {
  Call call("radix_sort", "keys", keys);
  const int64_t length = keys.dim() ? keys.size(call.wrap_dim(dim, keys.dim())) : 1;
  const at::ScalarType type = index_type(call, index_dtype, length - 1);
  Sorter sorter(call, keys, dim, descending, begin_bit, end_bit);
  Tensor indices = sorter.sort_with_indices(type);
  return {sorter.sorted_keys(), std::move(indices)};
}

static_assert(std::is_same_v<decltype(radix_sort), decltype(operators::radix_sort)>);

#ifdef GPUOPS_CUDA
std::tuple<Tensor, Tensor> sort_if(const Tensor& keys, const Tensor& needed,
                                   std::optional<at::ScalarType> index_dtype) {
  Call call("radix_sort", "keys", keys);
  Sorter sorter(call, keys, -1, false, 0, {});
  sorter.skip_unless(needed);
  Tensor indices = sorter.sort_with_indices(index_dtype.value_or(at::kLong));
  return {sorter.sorted_keys(), std::move(indices)};
}

static_assert(std::is_same_v<decltype(sort_if), decltype(operators::sort_if)>);

TORCH_LIBRARY_FRAGMENT(gpuops_private, library) { library.def("sort_if", sort_if); }
#endif

Tensor radix_sort_keys(const Tensor& keys, int64_t dim, bool descending, int64_t begin_bit,
                       std::optional<int64_t> end_bit) {
  Call call("radix_sort_keys", "keys", keys);
  Sorter sorter(call, keys, dim, descending, begin_bit, end_bit);
  sorter.sort();
  return sorter.sorted_keys();
}

static_assert(std::is_same_v<decltype(radix_sort_keys), decltype(operators::radix_sort_keys)>);

std::tuple<Tensor, std::vector<Tensor>> radix_sort_pairs(const Tensor& keys, at::TensorList values,
                                                         int64_t dim, bool descending, int64_t begin_bit,
                                                         std::optional<int64_t> end_bit) {
  Call call("radix_sort_pairs", "keys", keys);
  for (const Tensor& value : values) {
    call.require_same_device("values", value);
    call.require(value.dim() >= keys.dim() && value.sizes().slice(0, keys.dim()) == keys.sizes(),
                 "values must each start with the shape of keys, ", keys.sizes(), ", got ", value.sizes());
  }
  Sorter sorter(call, keys, dim, descending, begin_bit, end_bit);
  std::vector<Tensor> sorted_values = sorter.sort_with_values(values);
  return {sorter.sorted_keys(), std::move(sorted_values)};
}

static_assert(std::is_same_v<decltype(radix_sort_pairs), decltype(operators::radix_sort_pairs)>);

}  // namespace

GPUOPS_KERNELS(library) {
  library.impl("radix_sort", TORCH_FN(radix_sort));
  library.impl("radix_sort_keys", TORCH_FN(radix_sort_keys));
  library.impl("radix_sort_pairs", TORCH_FN(radix_sort_pairs));
  library.impl("ragged_sort", TORCH_FN(ragged_sort));
  library.impl("lexsort", TORCH_FN(lexsort));
  library.impl("group_by", TORCH_FN(group_by<false>));
  library.impl("group_by.inverse", TORCH_FN(group_by<true>));
}

}  // namespace gpuops::sort
