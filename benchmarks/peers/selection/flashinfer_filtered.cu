// FlashInfer's filtered top-k: a block counts a row coarsely, then refines the bin that holds the threshold.
#include <flashinfer/math.cuh>  // topk.cuh needs it, and does not include it.
#include <flashinfer/topk.cuh>

#include "job.cuh"

namespace sampling = flashinfer::sampling;

static cudaError_t run(Job& job) {
  if (job.k > int(sampling::FILTERED_TOPK_MAX_K) || job.length > kLongestRowOfABlock ||
      !sampling::CanImplementFilteredTopK())
    return kDoesNotApply;
  if (!job.scratch) return cudaSuccess;

  return with_typed_pointers(job, [&](auto* input, auto* values) {
    return sampling::FilteredTopK(input, job.indices, values, static_cast<const int*>(nullptr), job.rows,
                                  job.k, job.length, /*deterministic=*/false, sampling::TopKTieBreak::None,
                                  job.stream);
  });
}
