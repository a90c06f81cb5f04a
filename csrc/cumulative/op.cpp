// prefix_scan, ragged_prefix_scan, linear_recurrence, and the scan with positions that accelerate uses.
#include "scan/op.h"

#include <ATen/ops/result_type.h>

#include "binding/offsets.h"
#include "cumulative/api.h"

namespace gpuops::cumulative {
namespace {

using Name = std::string_view;

Op op_named(const Call& call, Name name) {
  call.require(
      name != "sum",
      "op must be prod, min, max or logsumexp, got 'sum'. Sums are prefix_sum and ragged_prefix_sum");
  return call.choice<Op>("op", name, {"prod", "min", "max", "logsumexp"});
}

Tensor scan_along(Call& call, const Tensor& input, Name name, int64_t dim, const Segments* segments,
                  bool exclusive, bool reverse) {
  const Op op = op_named(call, name);
  const bool are_floats = is_float(call.real_dtype("input", input));
  call.require_dtype(are_floats || op != Op::kLogSumExp, "input", "a floating-point type for logsumexp",
                     input);
  Tensor output =
      call.empty(input.sizes(), op == Op::kProduct && !are_floats ? at::kLong : input.scalar_type());
  if (output.numel() == 0) return output;
  Scan scan = scan::scan_into(call, output, input, dim, input.dtype() == output.dtype());
  scan.is_exclusive = exclusive, scan.is_reverse = reverse, scan.segments = segments;
  prefix_scans(call, scan, op);
  return output;
}

Tensor prefix_scan(const Tensor& input, Name op, int64_t dim, bool exclusive, bool reverse) {
  Call call("prefix_scan", "input", input);
  return scan_along(call, input, op, call.wrap_dim(dim, input.dim()), nullptr, exclusive, reverse);
}

Tensor ragged_prefix_scan(const Tensor& input, const Tensor& offsets, Name op, bool exclusive, bool reverse) {
  Call call("ragged_prefix_scan", "input", input);
  call.require(input.dim() > 0, "input must be at least 1-D, got shape []");
  const Offsets checked(call, offsets);
  const Segments segments = checked.segments_of(input.size(0));
  return scan_along(call, input, op, 0, &segments, exclusive, reverse);
}

// Returns the tensor itself if it is contiguous and has this type.
Tensor contiguous_as(const Call& call, const Tensor& tensor, at::ScalarType type) {
  if (tensor.scalar_type() == type && tensor.is_contiguous()) return tensor;
  return call.empty(tensor.sizes(), type).copy_(tensor);
}

at::ScalarType at_least_32_bits(at::ScalarType type) {
  return c10::elementSize(type) >= 4 ? type : at::isFloatingType(type) ? at::kFloat : at::kInt;
}

std::tuple<Tensor, Tensor> arg_scan(const Tensor& given, Name op, int64_t dim) {
  Call call("_arg_scan", "input", given);
  call.require(op == "min" || op == "max", "op must be min or max, got '", op, "'");
  call.real_dtype("input", given);
  dim = call.wrap_dim(dim, given.dim());
  if (given.dim()) call.require_between("input's length", given.size(dim), 0, INT32_MAX);
  const Tensor input = contiguous_as(call, given, at_least_32_bits(given.scalar_type()));
  Tensor values = call.empty(input.sizes(), input.scalar_type()),
         positions = call.empty(input.sizes(), at::kLong);
  if (input.numel() > 0)
    arg_scans(call,
              {scan::contiguous_scan(call, positions, input, dim), values.mutable_data_ptr(), op == "min"});
  return {contiguous_as(call, values, given.scalar_type()), positions};
}

bool varies_along(const Tensor& tensor, int64_t dim) {
  return tensor.size(dim) > 1 && tensor.stride(dim) != 0;
}

// Holds a tensor that has been broadcast to the shape of a scan, as an Operand. The dimensions before `dim`
// count as one, and so do those after it. Each of these groups is written out only if the tensor varies along
// it.
class HeldOperand {
 public:
  HeldOperand(const Call& call, const Tensor& tensor, int64_t dim, at::ScalarType type) {
    Shape sizes(tensor.sizes());
    int64_t stride = 1;
    const auto stride_of_group = [&](int64_t begin, int64_t end) -> int64_t {
      bool varies = false;
      for (int64_t i = begin; i < end; ++i) varies |= varies_along(tensor, i);
      const int64_t own = stride;
      for (int64_t i = begin; i < end; ++i) stride *= sizes[i] = varies ? sizes[i] : 1;
      return varies ? own : 0;
    };
    strides_.inner = stride_of_group(dim + 1, tensor.dim());
    strides_.length = stride_of_group(dim, min(dim + 1, tensor.dim()));
    strides_.outer = stride_of_group(0, dim);
    held_ = contiguous_as(call, tensor.sizes() == sizes ? tensor : tensor.as_strided(sizes, tensor.strides()),
                          type);
  }

  Operand operand() const { return {held_.const_data_ptr(), strides_}; }

 private:
  Tensor held_;
  Strides strides_;
};

// torch cannot promote most unsigned integers, and they all become int64 here.
at::ScalarType type_of_states(const Tensor& a, const Tensor& b) {
  return a.is_floating_point() || b.is_floating_point() ? at::result_type(a, b) : at::kLong;
}

// Returns a view of `initial` in the shape of `b`, with size 1 along `dim`.
Tensor initial_states(const Call& call, const Tensor& initial, const Tensor& b, int64_t dim,
                      at::ScalarType type) {
  const bool are_floats = is_float(call.real_dtype("initial", initial));
  call.require_dtype(!are_floats || at::isFloatingType(type), "initial", "an integer type, as a and b are",
                     initial);
  if (b.dim() == 0) return call.broadcast("initial", initial, {});
  Shape lines(b.sizes());
  lines.erase(lines.begin() + dim);
  return call.broadcast("initial", initial, lines).unsqueeze(dim);
}

Tensor linear_recurrence(const Tensor& given_a, const Tensor& given_b, int64_t dim,
                         const OptionalTensor& given_initial, bool reverse) {
  Call call("linear_recurrence", "a", given_a);
  call.real_dtype("a", given_a), call.real_dtype("b", given_b);
  dim = call.wrap_dim(dim, given_b.dim());
  const at::ScalarType type = type_of_states(given_a, given_b), state_type = at_least_32_bits(type);
  const Tensor a = call.broadcast("a", given_a, given_b.sizes());
  const Tensor initial =
      is_given(given_initial) ? initial_states(call, *given_initial, given_b, dim, type) : Tensor();
  Tensor output = call.empty(given_b.sizes(), type);
  if (output.numel() == 0) return output;

  const bool can_read_b = given_b.scalar_type() == type && given_b.is_contiguous();
  Scan scan = scan::contiguous_scan(call, output, can_read_b ? given_b : output.copy_(given_b), dim);
  scan.is_reverse = reverse;
  const HeldOperand factors(call, a, dim, a.dim() && varies_along(a, dim) ? type : state_type);
  std::optional<HeldOperand> states;
  if (initial.defined()) states.emplace(call, initial, dim, state_type);
  linear_recurrences(call, {scan, factors.operand(), states ? states->operand() : Operand{}});
  return output;
}

}  // namespace

GPUOPS_KERNELS(library) {
  library.impl("prefix_scan", TORCH_FN(prefix_scan));
  library.impl("ragged_prefix_scan", TORCH_FN(ragged_prefix_scan));
  library.impl("_arg_scan", TORCH_FN(arg_scan));
  library.impl("linear_recurrence", TORCH_FN(linear_recurrence));
}

}  // namespace gpuops::cumulative
