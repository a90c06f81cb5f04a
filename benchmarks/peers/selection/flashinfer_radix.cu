// FlashInfer's radix select: a group of blocks holds a row in shared memory.
#include <flashinfer/math.cuh>  // topk.cuh needs it, and does not include it.
#include <flashinfer/topk.cuh>

#include "job.cuh"

namespace sampling = flashinfer::sampling;

// One for each group. They must start as zeros, and the kernel leaves them so.
constexpr int kMostGroups = 512;
__device__ sampling::RadixRowState row_states[kMostGroups];

static cudaError_t run(Job& job) {
  // A group's blocks wait for each other, so the kernel hangs unless all of them fit on the GPU at once.
  const size_t multiprocessors = device_attribute(cudaDevAttrMultiProcessorCount);
  const size_t all_shared = multiprocessors * device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  if (job.length * sizeof(float) > all_shared / 2 || multiprocessors > kMostGroups) return kDoesNotApply;
  if (!job.scratch) return cudaSuccess;

  static void* states = nullptr;  // Found by the first call, which is never captured in a graph.
  if (const cudaError_t error = states ? cudaSuccess : cudaGetSymbolAddress(&states, row_states))
    return error;
  return with_typed_pointers(job, [&](auto* input, auto* values) {
    return sampling::RadixTopKMultiCTA(input, job.indices, values, static_cast<int*>(nullptr), job.rows,
                                       job.k, job.length, static_cast<sampling::RadixRowState*>(states),
                                       /*deterministic=*/false, job.stream);
  });
}
