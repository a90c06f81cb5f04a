// topk, kthvalue and quantile: checks the arguments, allocates the results, and calls api.h.
#include <ATen/Context.h>

#include <limits>

#include "binding/numbers.h"
#include "binding/row_view.h"
#include "select/api.h"
#include "select/quantile.h"

namespace gpuops::select {
namespace {

// Allocates the values and indices for `count` elements from each row along `dim`.
struct Selection {
  Tensor values, indices;
  Selected selected;

  Selection(const Call& call, const Tensor& input, int64_t dim, int64_t count, bool keepdim,
            at::ScalarType index_type) {
    Shape shape(input.sizes());
    int64_t inner = 1;
    for (int64_t later = dim + 1; later < input.dim(); ++later) inner *= shape[later];
    if (input.dim() == 0) {
      if (count == 0) shape = {0};
    } else if (keepdim) {
      shape[dim] = count;
    } else {
      shape.erase(shape.begin() + dim);
    }
    values = call.empty(shape, input.scalar_type());
    indices = call.empty(shape, index_type);
    selected = {
        values.mutable_data_ptr(), {indices.mutable_data_ptr(), int(indices.element_size())}, count, inner};
  }
};

// Returns the bits of the least value that is not NaN, or of the greatest.
uint64_t extreme_bits(DType dtype, bool least) {
  return visit_dtype(dtype, [&]<class T>(T) -> uint64_t {
    using Bits = Unsigned<sizeof(T)>;
    if constexpr (kIsFloat<T>) {
      return bit_cast<Bits>(T((least ? -1 : 1) * std::numeric_limits<float>::infinity()));
    } else if constexpr (std::is_same_v<T, Bool>) {
      return !least;
    } else {
      return Bits(least ? std::numeric_limits<T>::min() : std::numeric_limits<T>::max());
    }
  });
}

std::tuple<Tensor, Tensor> topk(const Tensor& input, int64_t k, int64_t dim, bool largest, bool sorted,
                                const OptionalTensor& lengths, std::optional<at::ScalarType> index_dtype) {
  Call call("topk", "input", input);
  const DType dtype = call.real_dtype("input", input);
  dim = call.wrap_dim(dim, input.dim());
  RowView view(input, dtype);
  view.work_along(call, dim);
  const int64_t length = view.rows().per_row();
  call.require_between("k", k, 0, length);
  const at::ScalarType index_type = index_dtype.value_or(at::kLong);
  call.require_type(index_type == at::kLong || index_type == at::kInt,
                    "index_dtype must be int32 or int64, got ", c10::getDtypeNames(index_type).first);
  call.require(index_type == at::kLong || length - 1 <= INT32_MAX, "index_dtype must be int64 for rows of ",
               length, ", got int32");
  HeldNumbers visible;
  if (is_given(lengths)) {
    call.require_same_device("lengths", *lengths);
    require_integers(call, "lengths", lengths);
    visible = {call, "lengths", call.broadcast("lengths", *lengths, view.shape_with({}))};
  }

  Selection result(call, input, dim, k, true, index_type);
  if (result.values.numel() > 0) {
    sorted = sorted || at::globalContext().deterministicAlgorithms();
    top_k(call, view.rows(),
          {largest, sorted, visible.numbers, extreme_bits(dtype, largest), result.selected});
  }
  return {std::move(result.values), std::move(result.indices)};
}

std::tuple<Tensor, Tensor> kthvalue(const Tensor& input, int64_t k, int64_t dim, bool keepdim) {
  Call call("kthvalue", "input", input);
  RowView view(input, call.real_dtype("input", input));
  dim = call.wrap_dim(dim, input.dim());
  view.work_along(call, dim);
  call.require_between("k", k, 1, view.rows().per_row());

  Selection result(call, input, dim, 1, keepdim, at::kLong);
  if (result.values.numel() > 0) kth_value(call, view.rows(), {k - 1, result.selected});
  return {std::move(result.values), std::move(result.indices)};
}

Interpolation interpolation_named(const Call& call, std::string_view name) {
  return call.choice<Interpolation>("interpolation", name,
                                    {"linear", "lower", "higher", "nearest", "midpoint"});
}

Shape with_ones_at(const Call& call, at::IntArrayRef sizes, at::OptionalIntArrayRef dims) {
  if (!dims.has_value() || sizes.empty()) return Shape(sizes.size(), 1);
  Shape shape(sizes);
  for (const int64_t dim : *dims) shape[call.wrap_dim(dim, sizes.size())] = 1;
  return shape;
}

Tensor find_quantiles(Call& call, const Tensor& input, const Tensor& q, at::OptionalIntArrayRef dim,
                      bool keepdim, std::string_view interpolation, const OptionalTensor& mask,
                      bool ignore_nan, bool keeps_sign_of_zero) {
  const DType dtype = call.real_dtype("input", input);
  call.require(q.dim() <= 1, "q must have at most one dimension, got ", q.sizes());
  const HeldNumbers levels(call, "q", q);
  levels.require_each(call, "q", "from 0 to 1", is_valid_quantile);
  const Interpolation rule = interpolation_named(call, interpolation);
  RowView view(input, dtype);
  view.add_mask(call, mask);
  view.work_along(call, dim);

  Shape shape = keepdim ? with_ones_at(call, input.sizes(), dim) : view.shape_with({});
  if (q.dim() == 1) shape.insert(shape.begin(), q.numel());
  Tensor result = call.empty(shape, is_float(dtype) ? input.scalar_type() : at::kDouble);
  if (result.numel() > 0)
    quantiles(call, view.rows(),
              {levels.numbers, rule, ignore_nan, keeps_sign_of_zero, result.mutable_data_ptr()});
  return result;
}

Tensor quantile(const Tensor& input, const Tensor& q, at::OptionalIntArrayRef dim, bool keepdim,
                std::string_view interpolation, const OptionalTensor& mask, bool ignore_nan) {
  Call call("quantile", "input", input);
  return find_quantiles(call, input, q, dim, keepdim, interpolation, mask, ignore_nan, false);
}

// Unlike `quantile`, this gives the elements themselves, as torch's medians do. A zero keeps its sign.
Tensor quantile_elements(const Tensor& input, const Tensor& q, at::IntArrayRef dim,
                         std::string_view interpolation, bool ignore_nan) {
  Call call("_quantile_elements", "input", input);
  call.require_dtype(input.is_floating_point(), "input", "a float type", input);
  call.require(dim.size() == 1, "dim must name one dimension, got ", dim);
  call.require(interpolation != "linear" && interpolation != "midpoint",
               "interpolation must pick one element, got '", interpolation, "'");
  return find_quantiles(call, input, q, dim, false, interpolation, {}, ignore_nan, true);
}

// `sorted` and `order` are what radix_sort gives for rows in the last dimension.
std::tuple<Tensor, Tensor, Tensor> quantile_neighbours(const Tensor& sorted, const Tensor& order,
                                                       const Tensor& q, std::string_view interpolation,
                                                       bool ignore_nan) {
  Call call("_quantile_neighbours", "sorted", sorted);
  const DType dtype = call.real_dtype("sorted", sorted);
  call.require_same_device("order", order);
  call.require_dtype(order.scalar_type() == at::kLong, "order", "int64", order);
  call.require(sorted.dim() > 0 && sorted.size(-1) > 0 && order.sizes() == sorted.sizes(),
               "order must have the shape of sorted, whose rows are not empty, got ", order.sizes());
  const HeldNumbers levels(call, "q", q);
  Shape shape(sorted.sizes());
  shape.back() = 2;
  shape.push_back(q.numel());
  Tensor positions = call.empty(shape, at::kLong);
  Tensor weights = call.empty(shape, at::kDouble), slopes = call.empty(shape, at::kDouble);
  const Tensor rows = sorted.contiguous(), dense_order = order.contiguous();
  if (positions.numel() > 0) {
    find_neighbours(call, {.sorted = rows.const_data_ptr(),
                           .order = dense_order.const_data_ptr<int64_t>(),
                           .dtype = dtype,
                           .rows = rows.numel() / rows.size(-1),
                           .length = rows.size(-1),
                           .q = levels.numbers,
                           .interpolation = interpolation_named(call, interpolation),
                           .ignores_nan = ignore_nan,
                           .positions = positions.mutable_data_ptr<int64_t>(),
                           .weights = weights.mutable_data_ptr<double>(),
                           .slopes = slopes.mutable_data_ptr<double>()});
  }
  return {std::move(positions), std::move(weights), std::move(slopes)};
}

}  // namespace

GPUOPS_KERNELS(library) {
  library.impl("topk", TORCH_FN(topk));
  library.impl("kthvalue", TORCH_FN(kthvalue));
  library.impl("quantile", TORCH_FN(quantile));
  library.impl("_quantile_elements", TORCH_FN(quantile_elements));
  library.impl("_quantile_neighbours", TORCH_FN(quantile_neighbours));
}

}  // namespace gpuops::select
