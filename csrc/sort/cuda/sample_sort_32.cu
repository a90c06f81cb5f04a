#include "sort/cuda/sample_sort.cuh"

template struct gpuops::sort::BucketMethods<uint32_t>;
