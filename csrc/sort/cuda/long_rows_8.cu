#include "sort/cuda/long_rows.cuh"

template struct gpuops::sort::LongRows<uint8_t>;
