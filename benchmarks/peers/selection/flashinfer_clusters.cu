// FlashInfer's top-k by a cluster of blocks for each row. The variant is the number of blocks.
#include <flashinfer/fast_topk_clusters_exact.cuh>

#include "job.cuh"

namespace sampling = flashinfer::sampling;

static cudaError_t run(Job& job) {
  constexpr int kShortestSharedRow = 8192, kMostKept = 4096, kCandidateBytes = 16, kReservedBytes = 1024;
  const int blocks = job.variant;
  // It loads four items at a time, and would fault on a row that is not aligned to them.
  if (job.length % 4 != 0 || job.length > kLongestRowOfABlock || job.k > kMostKept ||
      (blocks > 1 && job.length < kShortestSharedRow))
    return kDoesNotApply;
  if (!job.scratch) {
    job.scratch_bytes = size_t(job.rows) * job.length * kCandidateBytes;
    return cudaSuccess;
  }

  // As in FlashInfer, candidates get the shared memory that is left when two blocks share a multiprocessor.
  const int shared = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) / 2 - kReservedBytes;
  const int candidates = (shared - sampling::get_shared_mem_bytes(job.k, 0)) / kCandidateBytes;
  return with_typed_pointers(job, [&](auto* input, auto* values) {
    sampling::launch_fast_topk_clusters_exact(
        input, job.indices, values, job.length, /*pre_hist=*/nullptr, static_cast<int*>(job.scratch),
        /*overflow_stride=*/job.length / blocks, job.rows, /*logit_stride=*/job.length,
        /*indices_stride=*/job.k, candidates, blocks, /*pdl_enabled=*/false, job.k, job.stream);
    return cudaSuccess;
  });
}
