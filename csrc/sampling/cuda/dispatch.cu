// The entries of sampling on the GPU. kernel.cuh chooses the method, which depends on the kernel's limits.
#include "device/numbers.cuh"
#include "sampling/cuda/methods.h"

namespace gpuops::sampling {
namespace {

void run(Context& context, Task task) {
  for (Numbers& numbers : task.parameters) numbers = for_kernels(context, numbers);
  visit_float(task.rows.values.dtype, [&]<class T>(T) { run_on_gpu<T>(context, task); });
}

void filter_rows(Context& context, const StridedRows& rows, const Filter& filter, void* output) {
  run(context, {rows, filter, {}, output});
}

void sample_rows(Context& context, const StridedRows& rows, const Filter& filter, const Draw& draw) {
  run(context, {rows, filter, draw, nullptr});
}

}  // namespace

GPUOPS_EXPORT(top_k_top_p, filter_rows);
GPUOPS_EXPORT(sample, sample_rows);

}  // namespace gpuops::sampling
