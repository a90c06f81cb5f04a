#include "sort/cuda/long_rows.cuh"

template struct gpuops::sort::LongRows<uint32_t>;
