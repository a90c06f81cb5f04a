// Uses binding/, and the parts of core/ that run on the host alone.
#include "binding/bounds.h"
#include "binding/call.h"
#include "work.h"

namespace user {
namespace {

Tensor histogram(const Tensor& input, int64_t bins, std::optional<double> min, std::optional<double> max,
                 const OptionalTensor& mask) {
  Call call("user_histogram", "input", input);
  const DType dtype = call.real_dtype("input", input);
  call.require_dtype(dtype == DType::kFloat32, "input", "float32", input);
  call.require(input.dim() == 2, "input must be 2-D, got ", input.sizes());
  call.require_between("bins", bins, 1, 256);
  Tensor values = input.contiguous();
  if (is_given(mask)) {
    call.require_same_device("mask", *mask);
    call.require_mask(*mask);
    values = values.masked_fill(call.broadcast("mask", *mask, input.sizes()).logical_not(), NAN);
  }
  Tensor counts = call.empty(Shape{input.size(0), bins}, at::kInt);
  count_in_bins(call, {values.const_data_ptr<float>(), input.size(0), input.size(1)},
                checked_bounds(call, dtype, min, max), bins, counts.mutable_data_ptr<int32_t>());
  return counts;
}

Tensor running_sums(const Tensor& input) {
  Call call("user_running_sums", "input", input);
  call.require_type(call.integer_dtype("input", input) == call.real_dtype("dtype", at::kInt),
                    "input must be int32");
  const Tensor values = input.contiguous();
  const int64_t length = input.size(call.wrap_dim(-1, input.dim()));
  Tensor sums = call.empty(input.sizes(), at::kInt, at::MemoryFormat::Contiguous);
  add_up_rows(call, values.const_data_ptr<int32_t>(), input.numel() / length, length,
              sums.mutable_data_ptr<int32_t>());
  return sums;
}

// The number of checks made on the device of `like`, and the line of one that failed, or 0.
std::tuple<int64_t, int64_t> check(const Tensor& like) {
  Call call("user_check", "like", like);
  Tensor fields = call.empty({2}, at::kLong).zero_();
  check_backend(call, static_cast<Verdict*>(fields.mutable_data_ptr()));
  Verdict verdict{call.read_back(fields[0]), call.read_back(fields[1])};

  const KeyOrder<uint32_t> falling(DType::kFloat32, true);
  const auto place = [&](float key) { return falling(bit_cast<uint32_t>(key)); };
  EXPECT(place(NAN) < place(1) && place(1) < place(0) && place(0) == place(-0.0f));
  EXPECT(visit_width(2, [](auto bits) { return sizeof(bits); }) == 2);
  visit_unit(call.scratch<int64_t>(3), 24, [&](auto unit) { EXPECT(sizeof(unit) == 8); });
  return {verdict.checks, verdict.failed_line};
}

void register_kernels(torch::Library& library) {
  library.impl("histogram", histogram);
  library.impl("running_sums", running_sums);
  library.impl("check", check);
}

}  // namespace

#ifdef GPUOPS_CUDA
TORCH_LIBRARY_IMPL(shared_layers, CUDA, library) { register_kernels(library); }
#else
TORCH_LIBRARY_IMPL(shared_layers, CPU, library) { register_kernels(library); }
#endif

// A kernel registered here would become one of the package's own.
GPUOPS_KERNELS(library) {}

}  // namespace user
