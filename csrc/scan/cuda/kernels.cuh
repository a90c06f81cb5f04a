// All the GPU's methods, for a source that calls scan_by_best_method with a Kind of its own.
#pragma once

#include "scan/cuda/columns.cuh"
#include "scan/cuda/long_rows.cuh"
#include "scan/cuda/short_columns.cuh"
#include "scan/cuda/short_rows.cuh"
#include "scan/cuda/tiny_rows.cuh"
