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

// The sum `exp(reference) * (1 + rest)`, for float64. Those results are as wide as the sum, so they would
// show the drift of a term that repeats and rounds the same way each time, such as the zeros after a ReLU.
// The GPU needs no such sum, since it combines the terms of a line in a tree.
struct CompensatedLogSum {
  double reference, rest;
  double lost;  // What the last addition to `rest` rounded away, as in Kahan's summation.
};

struct CompensatedLogAddExp {
  template <class Sum>
  static constexpr Sum identity() {
    return {Maximum::identity<double>(), 0, 0};
  }

  GPUOPS_HD CompensatedLogSum operator()(CompensatedLogSum kept, CompensatedLogSum added) const {
    // The difference of two equal infinities would be NaN.
    double distance = kept.reference == added.reference ? 0 : kept.reference - added.reference;
    // A new reference rounds the whole sum, so a line that rises slowly keeps the old one for a while.
    if (distance < -1) std::swap(kept, added), distance = -distance;
    const double term = (1 + added.rest) * Math::ratio(distance, 0) + kept.lost, rest = kept.rest + term;
    return {kept.reference, rest, term - (rest - kept.rest)};
  }
};

template <>
struct LogSumTypes<double> : scan::BasicTypes<CompensatedLogAddExp, double, double, CompensatedLogSum> {
  static CompensatedLogSum lift(double element) { return {element, 0, 0}; }
  static double lower(CompensatedLogSum sum) { return sum.reference + Math::log1p(sum.rest); }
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
