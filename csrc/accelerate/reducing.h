// Stand-ins for the functions that combine rows into a table: index_add, index_reduce, scatter_add,
// scatter_reduce, index_put with `accumulate`, and the backward passes of embedding and embedding_bag.
//
// Each describes its call as a `Reduction`. In place, only the rows that the ids name are touched.
#pragma once

#include <ATen/ExpandUtils.h>
#include <ATen/ops/empty.h>

#include "accelerate/elements.h"
#include "accelerate/special_values.h"
#include "accelerate/streams.h"
#include "binding/indices.h"

namespace gpuops::accelerate {

// Our name for one of torch's reductions, or nothing if torch has no such reduction.
inline std::string_view our_name_for(std::string_view reduce) {
  if (reduce == "amin" || reduce == "amax") return reduce.substr(1);
  for (const std::string_view known : {"sum", "mean", "prod", "min", "max"}) {
    if (reduce == known) return reduce;
  }
  return {};
}

// torch converts such a number to the tensor's dtype, and refuses it if it overflows. These fit every float.
inline bool fits_float16(const at::Scalar& number) {
  return !number.isComplex() && !number.isBoolean() && std::abs(number.toDouble()) <= 65504;
}

// The arguments of gpuops::_reduce_into.
struct Reduction {
  std::string_view op = "sum", start = "include";
  double scale = 1;
  bool wraps = false;
  bool is_reproducible = false;  // torch's kernel gives the same bits on every run, so ours must.

  void run(const Tensor& table, const Tensor& rows, const Tensor& ids, const OptionalTensor& gather = {},
           const OptionalTensor& weight = {}) const {
    static const Operator reduce_into("gpuops::_reduce_into");
    reduce_into(table, rows, ids, op, start, gather, weight, scale, wraps, is_reproducible);
  }
};

inline Outcome screen_reducing(const Tensor& table, int64_t dim, const Tensor& index, const Tensor& source) {
  if (!is_number(table.scalar_type()) || source.scalar_type() != table.scalar_type()) return kDtype;
  if (!is_index(index.scalar_type())) return kDtype;
  if (!has_usual_shape(table) || !has_usual_shape(index) || source.numel() == 0) return kShape;
  if (!has_dim(table, dim)) return kArguments;
  if (table.size(dim) > INT32_MAX) return kShape;
  if (slabs_of(table, at::maybe_wrap_dim(dim, table.dim())) > 1) return kNotRows;
  return is_flushed(table) ? kFlushing : kServed;
}

inline bool is_in_place(Outs outs, const Tensor& table) { return !outs.empty() && outs[0] == &table; }

// The tensor to reduce into, which holds the table's values.
inline Tensor destination_for(Outs outs, const Tensor& table) {
  if (is_in_place(outs, table)) return table;
  const bool fits = !outs.empty() && outs[0]->sizes() == table.sizes() && outs[0]->is_contiguous();
  return (fits ? *outs[0] : at::empty(table.sizes(), table.options())).copy_(table);
}

// The body of all the index_ and scatter_ functions, in all their forms.
inline Answer reduce_by_index(TorchKernel kernel, Outs outs, const Tensor& table, int64_t dim,
                              const Tensor& index, const Tensor& source, const Reduction& reduction) {
  if (const Outcome reason = screen_reducing(table, dim, index, source); reason != kServed) return reason;
  dim = at::maybe_wrap_dim(dim, table.dim());
  const bool is_scatter = kernel == TorchKernel::kScatter;
  if (is_scatter && !(names_rows_of(table, dim, index) && have_same_sizes_but_for(dim, table, source))) {
    return kNotRows;
  }
  // A scatter ignores the rows of its source that come after the last id.
  const int64_t entries = is_scatter ? index.size(dim) : index.numel();
  if (is_scatter
          ? source.size(dim) < entries
          : index.dim() != 1 || !have_same_sizes_but_for(dim, table, source) || source.size(dim) != entries) {
    return kArguments;
  }
  if (reduction.op.empty()) return kArguments;
  if (reduction.op == "mean" && !table.is_floating_point()) return kDtype;  // torch rounds it down.
  if (!outs.empty() && outs[0]->scalar_type() != table.scalar_type()) return kOut;
  if (is_in_place(outs, table) && !table.is_contiguous()) return kLayout;

  RowWork work = work_on_rows(table, dim, entries);
  work.is_copied = !has_dense_rows(source, dim);
  if (!pays(gains::reduce_by_index(work, kernel, reduction.op, reduction.start == "include"))) return kSlower;
  const Tensor ids = column_of(index, dim);
  if (has_bad_id(ids, work.size)) return kValues;
  const Tensor result = destination_for(outs, table), rows = rows_of(source, dim);
  reduction.run(rows_of(result, dim), rows.size(0) == entries ? rows : rows.narrow(0, 0, entries), ids);
  return result;
}

inline Reduction reduction_named(std::string_view reduce, bool include_self) {
  return {.op = our_name_for(reduce), .start = include_self ? "include" : "replace"};
}

inline Answer index_add(Outs outs, const Tensor& table, int64_t dim, const Tensor& ids, const Tensor& source,
                        const at::Scalar& alpha) {
  if (!fits_float16(alpha)) return kArguments;
  if (!table.is_floating_point() && (alpha.isFloatingPoint() || alpha.toLong() != 1)) return kArguments;
  return reduce_by_index(TorchKernel::kIndex, outs, table, dim, ids, source, {.scale = alpha.toDouble()});
}

inline Answer index_reduce(Outs outs, const Tensor& table, int64_t dim, const Tensor& ids,
                           const Tensor& source, std::string_view reduce, bool include_self) {
  if (reduce == "sum" || reduce == "min" || reduce == "max")
    return kArguments;  // Only scatter_reduce has them.
  if (is_strict(table)) return kDeterministic;
  return reduce_by_index(TorchKernel::kIndex, outs, table, dim, ids, source,
                         reduction_named(reduce, include_self));
}

inline Answer add_elements(Outs outs, const Tensor& table, const Tensor& index, const Tensor& source) {
  static const Operator add_elements("gpuops::_add_elements_into");
  const at::ScalarType type = table.scalar_type();
  if (type != at::kFloat && type != at::kBFloat16 && type != at::kHalf) return kDtype;
  if (source.scalar_type() != type || !is_index(index.scalar_type())) return kDtype;
  if (!has_usual_shape(table) || !has_usual_shape(index)) return kShape;
  if (is_flushed(table)) return kFlushing;
  LineWork work = work_on_lines(table, index);
  if (is_oversized(work) || work.length > reduce::kLongestSummedLine) return kShape;
  if (!outs.empty() && outs[0]->scalar_type() != type) return kOut;
  work.is_copied = !source.is_contiguous() && !source.mT().is_contiguous();
  if (!pays(gains::add_elements(work))) return kSlower;
  const Tensor ids = distinct_lines_of(index);
  if (!ids.is_contiguous() || (is_in_place(outs, table) && !table.is_contiguous())) return kLayout;
  if (has_bad_id(ids, work.length)) return kValues;
  const Tensor result = destination_for(outs, table);
  add_elements(result, source, ids);
  return result;
}

inline Answer scatter_add(Outs outs, const Tensor& table, int64_t dim, const Tensor& index,
                          const Tensor& source) {
  // A table of one line is a table of rows too, and that method is the one for it.
  if (table.dim() > 1 && names_elements_of(table, dim < 0 ? dim + table.dim() : dim, index) &&
      source.sizes() == index.sizes() && slabs_of(table, table.dim() - 1) > 1) {
    return add_elements(outs, table, index, source);
  }
  return reduce_by_index(TorchKernel::kScatter, outs, table, dim, index, source, {});
}

inline Answer scatter_reduce(Outs outs, const Tensor& table, int64_t dim, const Tensor& index,
                             const Tensor& source, std::string_view reduce, bool include_self) {
  if (reduce == "prod" && is_strict(table)) return kDeterministic;
  return reduce_by_index(TorchKernel::kScatter, outs, table, dim, index, source,
                         reduction_named(reduce, include_self));
}

// The backward pass of x[mask], with a mask of the leading dimensions. torch sorts the mask's positions,
// though they are in order and differ.
inline Answer add_by_mask(const Tensor& table, const Tensor& mask, const Tensor& values) {
  if (!is_number(table.scalar_type()) || values.scalar_type() != table.scalar_type()) return kDtype;
  if (!has_usual_shape(table) || mask.dim() == 0 || mask.numel() > INT32_MAX || values.numel() == 0)
    return kShape;
  if (mask.dim() > table.dim() || table.sizes().slice(0, mask.dim()) != mask.sizes()) return kArguments;
  if (mask.device() != table.device() || !table.is_contiguous()) return kLayout;
  if (mask.is_alias_of(table)) return kOut;
  if (is_flushed(table)) return kFlushing;
  if (is_capturing(table.device())) return kCapture;
  const Tensor rows = table.flatten(0, mask.dim() - 1);
  if (!pays(gains::add_by_mask(work_on_rows(rows, 0, mask.numel())))) return kSlower;

  const Tensor ids = positions_in(mask);
  at::DimVector shape(rows.sizes());
  shape[0] = ids.numel();
  if (!at::is_expandable_to(values.sizes(), shape)) return kArguments;
  Reduction{.is_reproducible = true}.run(rows, values.expand(shape), ids);
  return table;
}

// Every form of index_put comes here, and so does the backward of x[ids]. `table` is changed in place.
inline Answer index_put(Outs, const Tensor& table, const c10::List<OptionalTensor>& indices,
                        const Tensor& values, bool /*accumulate*/, bool /*unsafe*/) {
  const SoleIndex index(indices);
  const auto& [ids, dim] = index;
  if (!ids.defined()) return kNotRows;
  if (ids.scalar_type() == at::kBool) return indices.size() == 1 ? add_by_mask(table, ids, values) : kNotRows;
  if (const Outcome reason = screen_reducing(table, dim, ids, values); reason != kServed) return reason;
  if (ids.device() != table.device() || !table.is_contiguous()) return kLayout;
  if (ids.is_alias_of(table)) return kOut;
  const RowWork work = work_on_rows(table, dim, ids.numel());
  if (!pays(gains::index_put(work))) return kSlower;

  const at::DimVector shape = index.shape_from(table);
  if (int64_t(indices.size()) > table.dim() || !at::is_expandable_to(values.sizes(), shape))
    return kArguments;
  if (has_bad_id(ids, work.size, /*wraps=*/true)) return kValues;
  const Reduction sum{.wraps = true, .is_reproducible = true};
  sum.run(rows_of(table, dim), values.expand(shape).flatten(0, dim + ids.dim() - 1), ids.flatten());
  return table;
}

// The gradient of an embedding's table, from the gradients of the rows that were taken from it.
struct TableGradient {
  int64_t size, padding;
  bool scales_by_frequency;

  Outcome screen(const Tensor& grad, const Tensor& ids, bool has_bags) const {
    if (!grad.is_floating_point() || !is_number(grad.scalar_type()) || !is_index(ids.scalar_type())) {
      return kDtype;
    }
    if (!has_usual_shape(grad) || !has_usual_shape(ids) || size < 1 || size > INT32_MAX) return kShape;
    if (is_flushed(grad)) return kFlushing;
    const RowWork work{.is_cuda = grad.is_cuda(),
                       .is_float = true,
                       .width = int(grad.element_size()),
                       .entries = ids.numel(),
                       .columns = grad.size(-1),
                       .size = size};
    if (!pays(gains::embedding_backward(work, has_bags))) return kSlower;
    if (!work.is_cuda && !has_bags && padding >= 0 &&
        !pays(gains::padded_embedding_backward_on_cpu(work, share_of_padding(ids)))) {
      return kSlower;
    }
    return has_bad_id(ids, size) ? kValues : kServed;
  }

  // Estimates it from a sample. The step is a large prime, so the sample does not follow the batch's rows.
  double share_of_padding(const Tensor& ids) const {
    constexpr int64_t kSamples = 256, kStep = 2654435761;
    const Tensor dense = ids.contiguous();
    const ConstIndices all = indices_of(dense);
    int padded = 0;
    for (int64_t i = 0; i < kSamples; ++i) padded += all[i * kStep % ids.numel()] == padding;
    return double(padded) / kSamples;
  }

  // Dividing each term by its id's frequency makes the sum a mean.
  Tensor from(const Tensor& grad, const Tensor& ids, const OptionalTensor& gather = {},
              const OptionalTensor& weight = {}) const {
    const Tensor table = at::empty({size, grad.size(1)}, grad.options());
    const Reduction sum{
        .op = scales_by_frequency ? "mean" : "sum", .start = "clear", .is_reproducible = true};
    sum.run(table, grad, ids, gather, weight);
    if (padding >= 0 && padding < size) table[padding].zero_();
    return table;
  }
};

inline Answer embedding_backward(Outs, const Tensor& grad, const Tensor& ids, const c10::SymInt& size,
                                 const c10::SymInt& padding, bool scales_by_frequency) {
  const TableGradient gradient{size.expect_int(), padding.expect_int(), scales_by_frequency};
  if (const Outcome reason = gradient.screen(grad, ids, /*has_bags=*/false); reason != kServed) return reason;
  if (grad.numel() != ids.numel() * grad.size(-1)) return kArguments;
  return gradient.from(grad.reshape({ids.numel(), grad.size(-1)}), ids.flatten());
}

// `bags` holds the bag of each id, and `grad` has a row for each bag.
inline Answer embedding_bag_backward(Outs, const Tensor& grad, const Tensor& ids, const Tensor& bags,
                                     const Tensor& bag_sizes, const Tensor& /*maximum_indices*/,
                                     const c10::SymInt& size, bool scales_by_frequency, int64_t mode,
                                     const OptionalTensor& weights, int64_t padding) {
  constexpr int64_t kSum = 0, kMean = 1;
  if (mode != kSum && mode != kMean) return kNotRows;  // With "max", each column has an id of its own.
  // torch's CPU kernel divides by the frequency of another id, and a program's results must not change.
  if (scales_by_frequency && grad.is_cpu()) return kArguments;
  const TableGradient gradient{size.expect_int(), padding, scales_by_frequency};
  if (const Outcome reason = gradient.screen(grad, ids, /*has_bags=*/true); reason != kServed) return reason;
  if (grad.dim() != 2 || ids.dim() != 1 || bags.sizes() != ids.sizes() || !is_index(bags.scalar_type())) {
    return kArguments;
  }
  if (has_bad_id(bags, grad.size(0))) return kValues;
  if (!is_given(weights) && mode == kSum) return gradient.from(grad, ids, bags);
  if (is_given(weights)) {
    const bool fit = weights->sizes() == ids.sizes() && weights->scalar_type() == grad.scalar_type();
    return fit && mode == kSum ? Answer(gradient.from(grad, ids, bags, weights)) : kArguments;
  }
  if (bag_sizes.dim() != 1 || bag_sizes.size(0) < grad.size(0)) return kArguments;
  // A bag of size 0 holds only padding, whose row of the result is cleared.
  return gradient.from(grad.div(bag_sizes.narrow(0, 0, grad.size(0)).unsqueeze(1)), ids, bags);
}

}  // namespace gpuops::accelerate
