// CUB's DeviceBatchedTopK.
#define CUB_DISABLE_TOPK_UNSUPPORTED_ARCH_ASSERT  // Without clusters, long rows then do not apply.

#include <cub/device/device_batched_topk.cuh>
#include <cuda/argument>
#include <cuda/iterator>

#include "job.cuh"

namespace execution = cuda::execution;

template <class T>
auto rows_of(T* matrix, int64_t length) {
  return cuda::make_strided_iterator(cuda::make_counting_iterator(matrix), length);
}

// CUB chooses its kernel by the bounds that it has at compile time, and is quickest when they are tight.
template <int kLongest, int kMostKept, class T>
cudaError_t select_within(Job& job, const T* input, T* values) {
  if (job.length > kLongest || job.k > kMostKept) return kDoesNotApply;
  const auto any_order =
      execution::require(execution::determinism::not_guaranteed, execution::tie_break::unspecified,
                         execution::output_ordering::unsorted);
  return cub::DeviceBatchedTopK::MaxPairs(
      job.scratch, job.scratch_bytes, rows_of(input, job.length), rows_of(values, job.k),
      cuda::make_constant_iterator(cuda::make_counting_iterator(0)), rows_of(job.indices, job.k),
      cuda::args::immediate{job.length, cuda::args::bounds<1, kLongest>()},
      cuda::args::immediate{job.k, cuda::args::bounds<1, kMostKept>()},
      cuda::args::immediate{int64_t(job.rows)},
      cuda::std::execution::env{any_order, cuda::stream_ref{job.stream}});
}

static cudaError_t run(Job& job) {
  return with_typed_pointers(job, [&](auto* input, auto* values) {
    return job.length <= 256 ? select_within<256, 8>(job, input, values)
                             : select_within<131072, 2048>(job, input, values);
  });
}
