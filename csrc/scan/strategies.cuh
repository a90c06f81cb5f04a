// The GPU's four ways to add up: one for each kind of shape.
#pragma once

#include "device/launch.cuh"
#include "device/warp.cuh"
#include "scan/scan.h"
#include "scan/tuning.h"

namespace gpuops::scan {

void add_up_long_rows(Context&, const Sums&);
void add_up_short_rows(Context&, const Sums&);
void add_up_tiny_rows(Context&, const Sums&);
void add_up_columns(Context&, const Sums&);

}  // namespace gpuops::scan
