// top_k_top_p and sample: checks the arguments, allocates the results, and calls api.h.
#include "binding/numbers.h"
#include "binding/row_view.h"
#include "sampling/api.h"

namespace gpuops::sampling {
namespace {

// The arguments that both operators take, checked.
class Logits {
 public:
  Logits(const Call& call, const Tensor& logits, const OptionalTensor& k, const OptionalTensor& p)
      : call_(call), view_(logits, call.real_dtype("logits", logits)) {
    call.require_dtype(is_float(rows().values.dtype), "logits", "float16, bfloat16, float32 or float64",
                       logits);
    require_integers(call, "k", k);
    view_.work_along(call, -1);
    k_ = for_each_row("k", k);
    p_ = for_each_row("p", p);
    p_.require_each(call, "p", "at least 0", [](double mass) { return mass >= 0; });
  }

  const StridedRows& rows() const { return view_.rows(); }
  Shape shape_of_rows() const { return view_.shape_with({}); }
  Filter filter() const { return {k_.numbers, p_.numbers}; }

  // Accepts one number, or one for each row. A tensor with as many dimensions as the logits must end in a
  // size of 1, as `keepdim` leaves it.
  HeldNumbers for_each_row(const char* argument, const OptionalTensor& given) const {
    if (!is_given(given)) return {};
    const Shape shape = shape_of_rows();
    const bool ends_in_one = given->dim() == int64_t(shape.size()) + 1 && given->size(-1) == 1;
    if (given->numel() == 1 && (ends_in_one || given->dim() <= int64_t(shape.size())))
      return {call_, argument, *given};
    return {call_, argument, call_.broadcast(argument, ends_in_one ? given->squeeze(-1) : *given, shape)};
  }

 private:
  const Call& call_;
  RowView<> view_;
  HeldNumbers k_, p_;
};

Tensor filter_logits(const Tensor& logits, const OptionalTensor& k, const OptionalTensor& p) {
  Call call("top_k_top_p", "logits", logits);
  const Logits input(call, logits, k, p);
  Tensor result = call.empty(logits.sizes(), logits.scalar_type());
  if (result.numel() > 0) top_k_top_p(call, input.rows(), input.filter(), result.mutable_data_ptr());
  return result;
}

Tensor sample_tokens(const Tensor& logits, const Tensor& uniform, const OptionalTensor& k,
                     const OptionalTensor& p, const OptionalTensor& temperature) {
  Call call("sample", "logits", logits);
  const Logits input(call, logits, k, p);
  call.require(input.rows().per_row() > 0, "logits must have at least one token in the last dimension, got ",
               logits.sizes());
  const HeldNumbers uniforms = input.for_each_row("uniform", uniform);
  uniforms.require_each(call, "uniform", "at least 0 and below 1",
                        [](double share) { return share >= 0 && share < 1; });
  const HeldNumbers temperatures = input.for_each_row("temperature", temperature);
  temperatures.require_each(call, "temperature", "at least 0", [](double divisor) { return divisor >= 0; });

  Tensor tokens = call.empty(input.shape_of_rows(), at::kLong);
  if (tokens.numel() > 0) {
    sample(call, input.rows(), input.filter(),
           {uniforms.numbers, temperatures.numbers, tokens.mutable_data_ptr<int64_t>()});
  }
  return tokens;
}

}  // namespace

GPUOPS_KERNELS(library) {
  library.impl("top_k_top_p", TORCH_FN(filter_logits));
  library.impl("sample", TORCH_FN(sample_tokens));
}

}  // namespace gpuops::sampling
