// The entries of sampling on the CPU, and the choice of how the threads divide the rows.
#include "core/method.h"
#include "sampling/cpu/row.h"

namespace gpuops::sampling {
namespace {

// Returns how many threads share each row. They do so only if the rows are too few to spread evenly.
int choose_parts(const StridedRows& rows) {
  const int threads = threads_for(rows.run_length);
  if (prefers("sampling.share_rows", threads > 1 && rows.rows < 4 * threads)) return max(threads, 2);
  settle_for("sampling.own_rows");
  return 1;
}

template <class Logit>
void run_rows(const Task& task) {
  const int parts = choose_parts(task.rows);
  const auto run_range = [&](int64_t begin, int64_t end) {
    const StandardArithmetic arithmetic;
    Workspace<Logit> work;
    for (int64_t index = begin; index < end; ++index) {
      Row<Logit> row(task, index, parts, work);
      Settings settings;
      for (int which = 0; which < kParameters; ++which) settings[which] = task.parameter(which, index);
      RowTask(row, settings).run(!task.output);
    }
  };
  constexpr int kStepsPerLogit = 4, kStepsPerRow = 256;
  if (parts > 1) return run_range(0, task.rows.rows);
  parallel_for(task.rows.rows, ceil_div(kGrain, kStepsPerLogit * task.rows.run_length + kStepsPerRow),
               run_range);
}

void run(const Task& task) {
  task.rows.values.dtype == DType::kFloat64 ? run_rows<double>(task) : run_rows<float>(task);
}

void filter_rows(Context&, const StridedRows& rows, const Filter& filter, void* output) {
  run({rows, filter, {}, output});
}

void sample_rows(Context&, const StridedRows& rows, const Filter& filter, const Draw& draw) {
  run({rows, filter, draw, nullptr});
}

}  // namespace

GPUOPS_EXPORT(top_k_top_p, filter_rows);
GPUOPS_EXPORT(sample, sample_rows);

}  // namespace gpuops::sampling
