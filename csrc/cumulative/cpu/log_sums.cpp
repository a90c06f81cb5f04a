// The CPU's running logsumexp.
#include "cumulative/kinds.h"
#include "cumulative/log_sum.h"
#include "scan/cpu/dispatch.h"

namespace gpuops::cumulative {
namespace {

struct Math {
  // The C library is slow to report an underflow.
  static double ratio(double distance, double) { return distance > 746 ? 0 : std::exp(-distance); }

  // From 1 on, the plain logarithm is as accurate, and much quicker. Every line starts with a 0.
  static double log1p(double x) { return x >= 1 ? std::log(1 + x) : x == 0 ? 0 : std::log1p(x); }
};

template <class Float>
struct LogSumTypes : scan::BasicTypes<LogAddExp<Math>, Float, Float, LogSum<double>> {
  template <class Element>
  using Of = LogSumTypes<Element>;

  static LogSum<double> lift(double element) { return {element, 0}; }
  static double lower(LogSum<double> sum) { return sum.greatest + Math::log1p(sum.rest); }
};

struct LogSums {
  template <class F>
  static void visit(const Scan& scan, F&& f) {
    visit_dtype(scan.input_dtype, [&]<class T>(T) {
      if constexpr (kIsFloat<T>) f(LogSumTypes<T>{});
    });
  }
};

}  // namespace

void scan_log_sums(Context& context, const Scan& scan) {
  scan::scan_by_best_method(context, scan, LogSums{});
}

}  // namespace gpuops::cumulative
