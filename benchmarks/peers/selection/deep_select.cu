// DeepSelect's top-k by a block for each row, as SGLang ships it. Each setting takes long to compile, so only
// those that SGLang chooses for the benchmark's shapes are here.
#include <cuda_kernels/config.h>

#include <cuda_kernels/v3/topk_select.cuh>
#include <cuda_kernels/v3_fp32/topk_select.cuh>

#include "job.cuh"

// Values and int32 indices, in no order.
template <class T, int kMostKept, int kThreads, int kBlocksOnMultiprocessor, int kRound, int kBuffers>
using Unsorted = TopkSelectConfig<T, int, false, false, true, kMostKept, kThreads, kBlocksOnMultiprocessor,
                                  kRound, /*reconstruct_threshold=*/4096, kBuffers>;

using Launcher = void (*)(const TopkSelectArgs&);

static Launcher launcher_for(const Job& job) {
  if (job.is_bfloat16) {
    const int multiprocessors = device_attribute(cudaDevAttrMultiProcessorCount);
    if (job.k > 512 || job.rows <= multiprocessors || job.rows > 2 * multiprocessors) return nullptr;
    return topk_select_bf16_normal::run_topk_select_kernel<Unsorted<nv_bfloat16, 512, 256, 2, 4096, 4>>;
  }
  if (job.k <= 512) return topk_select_fp32::run_topk_select_kernel<Unsorted<float, 512, 512, 1, 8192, 3>>;
  if (job.k <= 1024 || job.k > 4096) return nullptr;
  return topk_select_fp32::run_topk_select_kernel<Unsorted<float, 4096, 256, 1, 4096, 3>>;
}

static cudaError_t run(Job& job) try {
  constexpr int kRowAlignment = 128;
  const int width = job.is_bfloat16 ? 2 : 4;
  const Launcher launch = launcher_for(job);
  if (!launch || job.length > kLongestRowOfABlock || job.length * width % kRowAlignment != 0 ||
      job.k * width % OUTPUT_STRIDE_ALIGNMENT_REQUIREMENT != 0)
    return kDoesNotApply;
  if (!job.scratch) return cudaSuccess;

  TopkSelectArgs args{};
  args.input = job.input, args.batch_size = job.rows, args.stride_input_batch = args.vocab_size = job.length;
  args.output_value = job.values, args.output_index = job.indices, args.return_value = true;
  args.stride_output_value_batch = args.stride_output_index_batch = args.topk = job.k;
  args.shared_memory_size_per_sm = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  args.stream = job.stream;
  launch(args);
  return cudaSuccess;
} catch (const std::exception&) {
  return cudaErrorInvalidConfiguration;
}
