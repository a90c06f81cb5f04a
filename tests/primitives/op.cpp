// The way into the probes, and the probes of binding/.
#include "binding/counted_result.h"
#include "binding/row_view.h"
#include "probes.h"

namespace probes {
namespace {

void run(std::string_view name, at::TensorList tensors, at::IntArrayRef numbers) {
  Call call("run", "tensors", tensors[0]);
  Arguments arguments{{}, numbers.vec()};
  for (const Tensor& tensor : tensors) arguments.tensors.push_back(tensor.mutable_data_ptr());
  const auto [first, end] = all_probes().equal_range(std::string(name));
  call.require(std::distance(first, end) == 1, "name must be that of exactly one probe, got ", name);
  first->second(call, arguments);
}

// The rows that a result of `count` gets, and its fill pattern.
std::vector<int64_t> counted(const Tensor& like, int64_t count, std::optional<int64_t> size,
                             const at::Scalar& fill) {
  Call call("counted", "like", like);
  const ResultCount result(call, size);
  result.tensor.fill_(count);
  const FillPattern pattern = fill_pattern(call, fill, like.scalar_type());
  return {result.rows(), int64_t(pattern[0]), int64_t(pattern[1])};
}

// Whether the tensor was left in place; then, row by row, where each element lies.
std::vector<int64_t> offsets_of_rows(const Tensor& values, at::IntArrayRef dims) {
  Call call("offsets_of_rows", "values", values);
  RowView view(values, DType::kInt64);
  view.work_along(call, dims);
  const StridedRows& rows = view.rows();
  std::vector<int64_t> offsets{rows.values.data == values.const_data_ptr()};
  for (int64_t row = 0; row < rows.rows; ++row) {
    for (int64_t i = 0; i < rows.per_row(); ++i) {
      offsets.push_back(rows.values.offset_of(rows.locate(row)) +
                        i / rows.run_length * rows.values.run_stride +
                        i % rows.run_length * rows.values.stride);
    }
  }
  return offsets;
}

void register_kernels(torch::Library& library) {
  library.impl("run", run);
  library.impl("counted", counted);
  library.impl("offsets_of_rows", offsets_of_rows);
}

}  // namespace

#ifdef GPUOPS_CUDA
TORCH_LIBRARY_IMPL(primitives, CUDA, library) { register_kernels(library); }
#else
TORCH_LIBRARY_IMPL(primitives, CPU, library) { register_kernels(library); }
#endif

}  // namespace probes
