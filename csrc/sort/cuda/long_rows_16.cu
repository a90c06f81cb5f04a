#include "sort/cuda/long_rows.cuh"

template struct gpuops::sort::LongRows<uint16_t>;
