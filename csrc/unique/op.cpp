// unique and unique_consecutive: the checks, and the tensors of the results.
#include "binding/counted_result.h"
#include "unique/api.h"

namespace gpuops::unique {
namespace {

using Size = std::optional<int64_t>;
using Tensors = std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor>;

// Results that were given a row for every key are copied, if that frees all but one part in this many.
constexpr int kLeastShrinkage = 16;
constexpr int64_t kLeastShrunkRows = 1 << 16;

// Allocates the results when the entry asks for them, and waits on its behalf.
class TensorCaller final : public Caller {
 public:
  TensorCaller(const Call& call, const Request& request, ResultCount& count, Shape inverse_shape,
               std::optional<at::ScalarType> values_type)
      : call_(call),
        request_(request),
        count_(count),
        inverse_shape_(inverse_shape),
        values_type_(values_type) {}

  Results allocate(int64_t size) override {
    if (values_type_) values = call_.empty(size, *values_type_);
    inverse = call_.empty(request_.wants_inverse ? inverse_shape_ : Shape{0}, at::kLong);
    counts = call_.empty(request_.wants_counts ? size : 0, at::kLong);
    index = call_.empty(request_.wants_index ? size : 0, at::kLong);
    const auto data = [](const Tensor& tensor) {
      return tensor.numel() ? tensor.mutable_data_ptr<int64_t>() : nullptr;
    };
    return {values_type_ ? values.mutable_data_ptr() : nullptr,
            data(inverse),
            data(counts),
            data(index),
            size,
            count_.data()};
  }

  CountTarget count_target() override { return count_.target(); }
  int64_t await_count() override { return count_.rows(); }
  Mailbox<RankingPlan>* plan_mailbox() override { return plan_.emplace(call_).mailbox(); }
  RankingPlan await_plan() override { return plan_->await(); }

  Tensor values, inverse, counts, index;

 private:
  const Call& call_;
  const Request& request_;
  ResultCount& count_;
  Shape inverse_shape_;
  std::optional<at::ScalarType> values_type_;  // There is none if the values are gathered afterwards.
  std::optional<Inbox<RankingPlan>> plan_;
};

// Cuts a result with one dimension down to `shape`. A few spare rows are not worth a copy.
void shrink(Tensor& result, at::IntArrayRef shape) {
  const int64_t capacity = result.numel();
  if (result.sizes() != shape) result.unsafeGetTensorImpl()->set_sizes_contiguous(shape);
  if (capacity >= kLeastShrunkRows && result.numel() <= capacity / kLeastShrinkage) result = result.clone();
}

template <bool kIsConsecutive>
Tensors find(const Tensor& input, Size dim, bool return_inverse, bool return_counts, bool return_index,
             bool equal_nan, Size size, const at::Scalar& fill) {
  Call call(kIsConsecutive ? "unique_consecutive" : "unique", "input", input);
  const DType dtype = call.real_dtype("input", input);
  const int64_t along = dim ? call.wrap_dim(*dim, input.dim()) : 0;
  const FillPattern padding = fill_pattern(call, fill, input.scalar_type());
  ResultCount count(call, size);
  count.require_may_wait();

  Shape shape = dim && input.dim() > 0 ? Shape(input.sizes()) : Shape{input.numel()};
  const Tensor elements = input.contiguous();
  const Slices slices{elements.const_data_ptr(),
                      dtype,
                      c10::multiply_integers(shape.begin(), shape.begin() + along),
                      shape[along],
                      c10::multiply_integers(shape.begin() + along + 1, shape.end()),
                      equal_nan};
  const bool is_gathered = !slices.are_elements();  // Slices are copied from their first occurrences.
  const Request request{return_inverse, return_counts, return_index || is_gathered, size, padding};
  TensorCaller results(call, request, count, dim ? Shape{slices.length} : Shape(input.sizes()),
                       is_gathered ? std::nullopt : std::optional(input.scalar_type()));
  const int64_t rows = shape[along] =
      (kIsConsecutive ? find_runs : find_distinct)(call, slices, request, results);

  if (is_gathered) {
    results.values = call.empty(shape, input.scalar_type());
    if (results.values.numel() > 0)
      gather_slices(call, slices, results.index.const_data_ptr<int64_t>(),
                    {results.values.mutable_data_ptr(), rows, padding});
    if (!return_index) results.index = call.empty(0, at::kLong);
  } else {
    shrink(results.values, shape);
    if (return_counts) shrink(results.counts, rows);
    if (return_index) shrink(results.index, rows);
  }
  return {std::move(results.values), std::move(results.inverse), std::move(results.counts),
          std::move(results.index), count.tensor};
}

}  // namespace

GPUOPS_KERNELS(library) {
  library.impl("unique", TORCH_FN(find<false>));
  library.impl("unique_consecutive", TORCH_FN(find<true>));
}

}  // namespace gpuops::unique
