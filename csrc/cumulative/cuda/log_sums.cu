// The GPU's running logsumexp.
#include "core/exp2.h"
#include "cumulative/cuda/floats.cuh"
#include "cumulative/kinds.h"
#include "cumulative/log_sum.h"
#include "scan/cuda/kernels.cuh"

namespace gpuops::cumulative {
namespace {

struct Math {
  // Below this, four terms of a series are exact in float32.
  static constexpr float kSmall = 1.f / 32;

  __device__ static float ratio(float distance, float) { return quick_exp2(distance * -float(M_LOG2E)); }

  // A carry may be rescaled thousands of times as its greatest element creeps up. The error of each ratio
  // must then be small beside its distance from 1.
  __device__ static double ratio(float distance, double) {
    const float x = -distance, less_one = x * (1 + x * (0.5f + x * (1.f / 6 + x * (1.f / 24))));
    return distance < kSmall ? 1.0 + less_one : ratio(distance, 0.f);
  }

  __device__ static float log1p(float x) {
    const float series = x * (1 - x * (0.5f - x * (1.f / 3 - x * 0.25f)));
    return x < kSmall ? series : quick_log2(1 + x) * float(M_LN2);
  }

  // Inlined, these two would take more registers than the kernels have.
  __device__ __noinline__ static double ratio(double distance, double) { return exp(-distance); }
  __device__ __noinline__ static double log1p(double x) { return ::log1p(x); }
};

template <class Stored>
struct LogSumTypes : scan::BasicTypes<LogAddExp<Math>, Stored, Stored, LogSum<ValueOf<Stored>>,
                                      LogSum<ValueOf<Stored>, double>> {
  static constexpr bool kIsCostly = true;
  using Sum = LogSum<ValueOf<Stored>>;
  template <class Carry>
  using Of = scan::PlainTypes<LogAddExp<Math>, Carry>;

  Format<Stored> format;

  __device__ Sum lift(Stored element) const { return {format.widen(element), 0}; }
  __device__ Stored lower(Sum sum) const { return format.narrow(sum.greatest + Math::log1p(sum.rest)); }
};

struct LogSums {
  template <class F>
  static void visit(const Scan& scan, F&& f) {
    visit_format(scan.input_dtype,
                 [&]<class Stored>(Format<Stored> format) { f(LogSumTypes<Stored>{{}, format}); });
  }
};

}  // namespace

void scan_log_sums(Context& context, const Scan& scan) {
  scan::scan_by_best_method(context, scan, LogSums{});
}

}  // namespace gpuops::cumulative
