// The reductions by key, their softmax and gather_rows, and the forms that gradients and `accelerate` call.
#include <ATen/Context.h>
#include <c10/util/accumulate.h>

#include "binding/counted_result.h"
#include "binding/dense_rows.h"
#include "binding/offsets.h"
#include "reduce/api.h"

namespace gpuops::reduce {
namespace {

using Name = std::string_view;

int64_t width_of_rows(const Tensor& tensor) { return c10::multiply_integers(tensor.sizes().slice(1)); }

// Returns the tensor itself if each of its rows is contiguous, whatever the stride between them.
Tensor with_contiguous_rows(const Call& call, const char* argument, const Tensor& tensor) {
  call.require_same_device(argument, tensor);
  call.require(tensor.dim() > 0, argument, " must be at least 1-D, got shape []");
  if (has_dense_rows(tensor, 0)) return tensor;
  // A gradient is often expanded from one number, and then one row is all that needs copying.
  return tensor.stride(0) == 0 && tensor.size(0) > 0 ? tensor[0].contiguous().expand(tensor.sizes())
                                                     : tensor.contiguous();
}

// These classes hold an argument, or a copy of it that the kernels can read, for as long as the call lasts.
struct HeldRows : Rows {
  HeldRows(const Call& call, const char* argument, const Tensor& given)
      : tensor(with_contiguous_rows(call, argument, given)) {
    static_cast<Rows&>(*this) = {tensor.const_data_ptr(), call.real_dtype(argument, tensor), tensor.size(0),
                                 width_of_rows(tensor), tensor.stride(0)};
  }

  Tensor tensor;
};

struct HeldIds : Ids {
  HeldIds(const Call& call, const char* argument, const OptionalTensor& given,
          bool may_have_any_shape = false) {
    if (!is_given(given)) return;
    call.require_same_device(argument, *given);
    call.require_dtype(at::isIntegralType(given->scalar_type(), false), argument, "an integer type", *given);
    call.require(may_have_any_shape || given->dim() == 1, argument, " must be 1-D, got shape ",
                 given->sizes());
    tensor =
        (given->element_size() < 4 || given->scalar_type() == at::kUInt32 ? given->to(at::kLong) : *given)
            .contiguous();
    // An empty tensor has no address, and would pass for no ids at all.
    indices = {tensor.numel() ? tensor.const_data_ptr() : this, int(tensor.element_size())};
  }

  int64_t count_or(int64_t otherwise) const { return tensor.defined() ? tensor.numel() : otherwise; }

  // On a GPU, an id out of range then fails a device assert. On the CPU, the stand-ins check the ids first.
  void treat_as_torch_does(bool negative_ones_wrap) { wraps = negative_ones_wrap, asserts = true; }

  Tensor tensor;
};

// The groups of a call come from ids and a size, or from offsets.
class HeldGroups {
 public:
  HeldGroups(const Call& call, const Tensor& ids, int64_t size)
      : call_(call), ids(call, "ids", ids), count(size) {
    call.require_between("size", size, 0, kMostGroups);
  }

  HeldGroups(const Call& call, const Tensor& offsets)
      : call_(call),
        offsets_(std::in_place, call, offsets),
        ids(call, "ids", {}),
        count(max(offsets.numel() - 1, 0)) {
    call.require_between("the number of segments", count, 0, kMostGroups);
  }

  Groups of(int64_t entries) const {
    if (offsets_) return {count, {}, offsets_->segments_of(entries)};
    call_.require(ids.tensor.numel() == entries, "ids must have one id for each of the ", entries,
                  " entries, got ", ids.tensor.numel());
    return {count, ids};
  }

 private:
  const Call& call_;
  std::optional<Offsets> offsets_;

 public:
  HeldIds ids;
  int64_t count;
};

Op op_named(const Call& call, Name name) {
  return call.choice<Op>("op", name, {"sum", "mean", "prod", "min", "max", "logsumexp"});
}

bool needs_floats(Op op) { return op == Op::kMean || op == Op::kLogSumExp; }
bool is_extreme(Op op) { return op == Op::kMin || op == Op::kMax; }

at::ScalarType default_result_type(Op op, const Tensor& input, const OptionalTensor& weight) {
  if (is_given(weight) && weight->is_floating_point())
    return c10::promoteTypes(input.scalar_type(), weight->scalar_type());
  if (input.is_floating_point()) return input.scalar_type();
  return needs_floats(op)                      ? at::kDouble
         : is_extreme(op) && !is_given(weight) ? input.scalar_type()
                                               : at::kLong;
}

// The result of a group with no entries, as Output::fill has it.
uint64_t fill_bits(const Call& call, Op op, const std::optional<at::Scalar>& fill, const Tensor& output) {
  if (fill) return bit_cast<Vec<uint64_t, 2>>(fill_pattern(call, *fill, output.scalar_type()))[0];
  return visit_dtype(call.real_dtype("dtype", output), [&]<class T>(T) {
    T element{};
    if constexpr (kIsFloat<T>) {
      if (op > Op::kMean) element = T(op == Op::kProduct ? 1.0f : op == Op::kMin ? INFINITY : -INFINITY);
    } else if constexpr (std::is_same_v<T, Bool>) {
      element = {op == Op::kProduct || op == Op::kMin};
    } else if (op > Op::kMean) {
      element = op == Op::kProduct ? 1
                : op == Op::kMin   ? std::numeric_limits<T>::max()
                                   : std::numeric_limits<T>::min();
    }
    return UINT64_MAX / Unsigned<sizeof(T)>(-1) * bit_cast<Unsigned<sizeof(T)>>(element);
  });
}

Tensor rows_like(const Call& call, at::IntArrayRef leading, const Tensor& like, at::ScalarType type) {
  Shape shape(leading);
  shape.append(like.sizes().begin() + 1, like.sizes().end());
  return call.empty(shape, type);
}

// Checks `weight`, and returns it as Weights describes it.
Tensor dense_weights(const Call& call, const Tensor& weight, const Tensor& input, int64_t entries,
                     DType output) {
  const int64_t rank = weight.dim();
  call.require(rank >= 1 && rank <= input.dim() && weight.size(0) == entries &&
                   weight.sizes().slice(1) == input.sizes().slice(1, rank - 1),
               "weight must have the shape [", entries, "], or go on with the first of the sizes ",
               input.sizes().slice(1), ", got ", weight.sizes());
  const DType dtype = accumulator_for(output);
  return weight.to(dtype == DType::kInt64     ? at::kLong
                   : dtype == DType::kFloat64 ? at::kDouble
                                              : at::kFloat)
      .contiguous();
}

void run(Call& call, Op op, const HeldRows& input, const HeldGroups& groups, const HeldIds& gather,
         const OptionalTensor& weight, const Output& output, bool is_reproducible = false) {
  const int64_t entries = gather.count_or(input.count);
  Reduction job{op,     input, entries, groups.of(entries),
                gather, {},    output,  is_reproducible || at::globalContext().deterministicAlgorithms()};
  call.require_type(
      is_float(output.dtype) || !needs_floats(op),
      "dtype must be a floating-point type for a mean or a logsumexp, got an integer type or bool");
  Tensor weights;
  if (is_given(weight)) {
    call.require_same_device("weight", *weight);
    weights = dense_weights(call, *weight, input.tensor, entries, output.dtype);
    job.weights = {weights.const_data_ptr(), width_of_rows(weights)};
  }
  if (groups.count > 0 && input.width > 0) reduce_rows(call, job);
}

Tensor reduced(Call& call, const Tensor& given, const HeldGroups& groups, Name name,
               const OptionalTensor& gather, const OptionalTensor& weight,
               const std::optional<at::Scalar>& fill, std::optional<at::ScalarType> dtype) {
  const Op op = op_named(call, name);
  const HeldRows input(call, "input", given);
  if (is_given(weight)) call.real_dtype("weight", *weight);
  Tensor result =
      rows_like(call, groups.count, given, dtype.value_or(default_result_type(op, given, weight)));
  const Output output{.data = result.mutable_data_ptr(),
                      .dtype = call.real_dtype("dtype", result),
                      .fill = fill_bits(call, op, fill, result)};
  run(call, op, input, groups, {call, "gather", gather}, weight, output);
  return result;
}

std::tuple<Tensor, Tensor> extremes(Call& call, const Tensor& given, const HeldGroups& groups, Name name) {
  call.require(name == "min" || name == "max", "op must be min or max, got '", name, "'");
  const Op op = op_named(call, name);
  const HeldRows input(call, "input", given);
  Tensor values = rows_like(call, groups.count, given, given.scalar_type());
  Tensor positions = call.empty(values.sizes(), at::kLong);
  const Output output{.data = values.mutable_data_ptr(),
                      .dtype = input.dtype,
                      .fill = fill_bits(call, op, {}, values),
                      .positions = positions.mutable_data_ptr<int64_t>()};
  run(call, op, input, groups, {call, "gather", {}}, {}, output);
  return {values, positions};
}

Tensor softmax(Call& call, const Tensor& given, const HeldGroups& groups, bool is_log) {
  const HeldRows input(call, "input", given);
  call.require_dtype(is_float(input.dtype), "input", "a floating-point type", given);
  Tensor output = call.empty(given.sizes(), given.scalar_type());
  const Softmax job{input, groups.of(input.count), is_log, output.mutable_data_ptr()};
  if (output.numel() > 0) softmax_rows(call, job);
  return output;
}

// Takes rows along `dim` from each slab of the input, whose layout the caller has checked.
Tensor gathered(Call& call, const Tensor& input, int64_t dim, const HeldIds& ids) {
  const at::IntArrayRef outer = input.sizes().slice(0, dim), inner = input.sizes().slice(dim + 1);
  Shape shape(outer);
  for (const at::IntArrayRef sizes : {ids.tensor.sizes(), inner}) shape.append(sizes.begin(), sizes.end());
  Tensor output = call.empty(shape, input.scalar_type());
  if (output.numel() == 0) return output;
  const int64_t bytes = input.element_size();
  take_rows(call, {.input = input.const_data_ptr(),
                   .rows = input.size(dim),
                   .row_bytes = c10::multiply_integers(inner) * bytes,
                   .stride = input.stride(dim) * bytes,
                   .ids = ids,
                   .entries = ids.tensor.numel(),
                   .output = output.mutable_data_ptr(),
                   .slabs = c10::multiply_integers(outer),
                   .slab_stride = *slab_stride(input, dim) * bytes});
  return output;
}

Tensor reduce_by_key(const Tensor& input, const Tensor& ids, int64_t size, Name op,
                     const OptionalTensor& gather, const OptionalTensor& weight,
                     const std::optional<at::Scalar>& fill, std::optional<at::ScalarType> dtype) {
  Call call("reduce_by_key", "input", input);
  return reduced(call, input, {call, ids, size}, op, gather, weight, fill, dtype);
}

Tensor ragged_reduce(const Tensor& input, const Tensor& offsets, Name op, const OptionalTensor& gather,
                     const OptionalTensor& weight, const std::optional<at::Scalar>& fill,
                     std::optional<at::ScalarType> dtype) {
  Call call("ragged_reduce", "input", input);
  return reduced(call, input, {call, offsets}, op, gather, weight, fill, dtype);
}

std::tuple<Tensor, Tensor> arg_reduce_by_key(const Tensor& input, const Tensor& ids, int64_t size, Name op) {
  Call call("arg_reduce_by_key", "input", input);
  return extremes(call, input, {call, ids, size}, op);
}

std::tuple<Tensor, Tensor> ragged_arg_reduce(const Tensor& input, const Tensor& offsets, Name op) {
  Call call("ragged_arg_reduce", "input", input);
  return extremes(call, input, {call, offsets}, op);
}

Tensor softmax_by_key(const Tensor& input, const Tensor& ids, int64_t size, bool log) {
  Call call("softmax_by_key", "input", input);
  return softmax(call, input, {call, ids, size}, log);
}

Tensor ragged_softmax(const Tensor& input, const Tensor& offsets, bool log) {
  Call call("ragged_softmax", "input", input);
  return softmax(call, input, {call, offsets}, log);
}

Tensor gather_rows(const Tensor& input, const Tensor& ids) {
  Call call("gather_rows", "input", input);
  const HeldIds held(call, "ids", ids, true);
  return gathered(call, with_contiguous_rows(call, "input", input), 0, held);
}

Tensor gather_as_torch(const Tensor& input, const Tensor& given_ids, bool wraps, int64_t dim) {
  Call call("_take_rows", "input", input);
  call.require_between("dim", dim, 0, input.dim() - 1);
  HeldIds ids(call, "ids", given_ids, true);
  ids.treat_as_torch_does(wraps);
  const bool is_regular = has_dense_rows(input, dim) && slab_stride(input, dim);
  return gathered(call, is_regular ? input : input.contiguous(), dim, ids);
}

void reduce_into(const Tensor& output, const Tensor& given, const Tensor& ids, Name op, Name start,
                 const OptionalTensor& given_gather, const OptionalTensor& weight, double scale, bool wraps,
                 bool is_reproducible) {
  Call call("_reduce_into", "output", output);
  const HeldRows input(call, "input", given);
  call.require(
      output.is_contiguous() && output.dim() > 0 && output.sizes().slice(1) == given.sizes().slice(1),
      "output must be contiguous, with rows of ", given.sizes().slice(1), ", got ", output.sizes());
  call.require(start == "include" || start == "replace" || start == "clear",
               "start must be include, replace or clear, got '", start, "'");
  HeldGroups groups(call, ids, output.size(0));
  HeldIds gather(call, "gather", given_gather);
  groups.ids.treat_as_torch_does(wraps);
  gather.treat_as_torch_does(wraps);
  run(call, op_named(call, op), input, groups, gather, weight,
      {.data = output.mutable_data_ptr(),
       .dtype = call.real_dtype("output", output),
       .start = start == "include"   ? Start::kInclude
                : start == "replace" ? Start::kReplace
                                     : Start::kFill,
       .scale = scale},
      is_reproducible);
}

// The ids have the table's last few dimensions but for the very last, and are shared along the others.
Lines lines_of(const Call& call, const Tensor& table, HeldIds& ids) {
  const at::IntArrayRef sizes = ids.tensor.sizes();
  const int64_t rank = sizes.size();
  call.require(rank >= 1 && rank <= table.dim() &&
                   sizes.slice(0, rank - 1) == table.sizes().slice(table.dim() - rank, rank - 1),
               "ids must have the last sizes of ", table.sizes(), " but for the very last, got ", sizes);
  call.require(table.is_contiguous() && table.numel() > 0, "the table must be contiguous and not empty");
  const int64_t length = table.size(-1), count = table.numel() / length, entries = sizes.back();
  for (const int64_t size : {count, entries, length}) call.require_between("a size", size, 1, kMostLines);
  ids.treat_as_torch_does(false);
  return {call.real_dtype("the table", table), int(count), int(entries), int(length), ids,
          int(ids.tensor.numel() / entries)};
}

Shape shape_of_entries(const Tensor& table, const Lines& lines) {
  Shape shape(table.sizes());
  shape.back() = lines.entries;
  return shape;
}

Tensor gather_elements(const Tensor& table, const Tensor& given_ids) {
  Call call("_take_elements", "table", table);
  HeldIds ids(call, "ids", given_ids, true);
  const Lines lines = lines_of(call, table, ids);
  Tensor entries = call.empty(shape_of_entries(table, lines), table.scalar_type());
  take_elements(call, lines, table.const_data_ptr(), entries.mutable_data_ptr());
  return entries;
}

void add_elements_into(const Tensor& table, const Tensor& entries, const Tensor& given_ids) {
  Call call("_add_elements_into", "table", table);
  HeldIds ids(call, "ids", given_ids, true);
  const Lines lines = lines_of(call, table, ids);
  call.require_between("the length of a line", lines.length, 1, kLongestSummedLine);
  call.require_dtype(
      accumulator_for(lines.dtype) == DType::kFloat32 && call.real_dtype("entries", entries) == lines.dtype,
      "entries", "of the table's dtype, a float of up to 32 bits", entries);
  call.require(entries.sizes() == shape_of_entries(table, lines),
               "entries must have one element for each id, got ", entries.sizes());
  const bool is_transposed = entries.dim() > 1 && !entries.is_contiguous() && entries.mT().is_contiguous();
  const Tensor dense = is_transposed ? entries : entries.contiguous();
  add_elements(call, lines, dense.const_data_ptr(), is_transposed ? entries.size(-2) : 1,
               table.mutable_data_ptr());
}

Tensor segment_ids(const Tensor& given, int64_t entries) {
  Call call("_segment_ids", "offsets", given);
  const Offsets offsets(call, given);
  Tensor ids = call.empty(entries, at::kLong);
  if (entries > 0) number_segments(call, offsets.segments_of(entries), {ids.mutable_data_ptr(), 8});
  return ids;
}

Tensor row_dots(const Tensor& given_a, const OptionalTensor& given_a_ids, const Tensor& given_b,
                const OptionalTensor& given_b_ids, int64_t kept) {
  Call call("_row_dots", "a", given_a);
  const HeldRows a(call, "a", given_a), b(call, "b", given_b);
  const HeldIds a_ids(call, "a_ids", given_a_ids), b_ids(call, "b_ids", given_b_ids);
  const int64_t entries = a_ids.count_or(a.count);
  call.require_dtype(is_float(a.dtype) && a.dtype == b.dtype, "b", "of the floating-point type of a",
                     given_b);
  call.require(given_a.sizes().slice(1) == given_b.sizes().slice(1) && b_ids.count_or(b.count) == entries,
               "b must give ", entries, " rows of ", given_a.sizes().slice(1), ", got ", given_b.sizes());
  call.require_between("kept", kept, 0, given_a.dim() - 1);
  Shape shape(given_a.sizes().slice(0, 1 + kept));
  shape[0] = entries;
  Tensor output = call.empty(shape, given_a.scalar_type());
  if (output.numel() > 0)
    dot_rows(call, {a, b, a_ids, b_ids, entries, width_of_rows(output), output.mutable_data_ptr()});
  return output;
}

}  // namespace

GPUOPS_KERNELS(library) {
  library.impl("reduce_by_key", TORCH_FN(reduce_by_key));
  library.impl("ragged_reduce", TORCH_FN(ragged_reduce));
  library.impl("arg_reduce_by_key", TORCH_FN(arg_reduce_by_key));
  library.impl("ragged_arg_reduce", TORCH_FN(ragged_arg_reduce));
  library.impl("softmax_by_key", TORCH_FN(softmax_by_key));
  library.impl("ragged_softmax", TORCH_FN(ragged_softmax));
  library.impl("gather_rows", TORCH_FN(gather_rows));
  library.impl("_take_rows", TORCH_FN(gather_as_torch));
  library.impl("_reduce_into", TORCH_FN(reduce_into));
  library.impl("_take_elements", TORCH_FN(gather_elements));
  library.impl("_add_elements_into", TORCH_FN(add_elements_into));
  library.impl("_segment_ids", TORCH_FN(segment_ids));
  library.impl("_row_dots", TORCH_FN(row_dots));
}

}  // namespace gpuops::reduce
