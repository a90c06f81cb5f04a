// CUB's DeviceTopK, of one row.
#include <cub/device/device_topk.cuh>
#include <cuda/iterator>

#include "job.cuh"

namespace execution = cuda::execution;

static cudaError_t run(Job& job) {
  if (job.rows != 1 || job.is_bfloat16) return kDoesNotApply;
  const auto any_order =
      execution::require(execution::determinism::not_guaranteed, execution::output_ordering::unsorted);
  return cub::DeviceTopK::MaxPairs(job.scratch, job.scratch_bytes, static_cast<const float*>(job.input),
                                   static_cast<float*>(job.values), cuda::make_counting_iterator(0),
                                   job.indices, job.length, job.k,
                                   cuda::std::execution::env{any_order, cuda::stream_ref{job.stream}});
}
