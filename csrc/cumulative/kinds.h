// The kinds of prefix scan. Each backend compiles each kind in a source of its own, so that they compile side
// by side.
#pragma once

#include "cumulative/api.h"

namespace gpuops::cumulative {

void scan_products(Context&, const Scan&);
void scan_extremes(Context&, const Scan&, bool is_min);
void scan_log_sums(Context&, const Scan&);

inline void scan_with(Context& context, const Scan& scan, Op op) {
  if (op == Op::kProduct) return scan_products(context, scan);
  if (op == Op::kLogSumExp) return scan_log_sums(context, scan);
  scan_extremes(context, scan, op == Op::kMin);
}

}  // namespace gpuops::cumulative
