// SGLang's topk_v2, which writes indices and no values. Variant 0 is its entry for decoding, which may give a
// row to a cluster of blocks. Variant 1 is its entry for prefill, which gives each row to one block.

// SGLang asks the GPU how many clusters of 8 and of 16 blocks it holds. These suit a GPU of 132 SMs.
#define SGL_TOPK_V2_MAX_C8_OCC2 30
#define SGL_TOPK_V2_MAX_C16_OCC1 7

#include <topk_v2.cuh>
#include <vector>

#include "job.cuh"

// SGLang's launches ask TVM for their stream.
static cudaStream_t current_stream;
extern "C" TVMFFIStreamHandle TVMFFIEnvGetStream(int32_t, int32_t) { return current_stream; }

// A server has these before it has the scores, so they are not timed.
struct Tables {
  int *lengths, *offsets;
  sglang::PlanItem* plan;

  explicit Tables(const Job& job)
      : lengths(job.tables),
        offsets(lengths + job.rows),
        plan(reinterpret_cast<sglang::PlanItem*>(offsets + job.rows)) {}

  cudaError_t fill_in(const Job& job) const {
    const std::vector<int> on_host(job.rows, job.length);
    cudaMemcpy(lengths, on_host.data(), job.rows * sizeof(int), cudaMemcpyHostToDevice);
    sglang::topk_plan_cluster<<<1, sglang::kBlockSize>>>(reinterpret_cast<uint32_t*>(lengths), plan, job.rows,
                                                         /*static_cluster_threshold=*/-1);
    return cudaDeviceSynchronize();
  }
};

// SGLang has this entry only for float32.
static void select_for_decoding(const Job& job, const Tables& tables, DLDevice device) {
#ifndef SGL_TOPK_SCORE_BF16
  using Kernel = sglang::TopKKernel</*kUsePDL=*/true>;
  sglang::TopKPagedParams params{};
  params.scores = static_cast<const float*>(job.input), params.score_stride = job.length;
  params.seq_lens = tables.lengths, params.metadata = tables.plan, params.batch_size = job.rows;
  params.page_indices = job.indices, params.out_stride = params.out_cols = params.topk = job.k;
  params.static_cluster_floor = Kernel::get_static_cluster_floor(job.rows);
  Kernel::launch<sglang::TopKMode::INDICES>(params, job.length, device);
#endif
}

static void select_for_prefill(const Job& job, const Tables& tables, DLDevice device) {
  sglang::TopKRaggedParams params{};
  params.scores = static_cast<sglang::score_t*>(job.input), params.score_stride = job.length;
  params.seq_lens = tables.lengths, params.out_offsets = tables.offsets;
  params.topk_indices = job.indices, params.topk = job.k;
  sglang::host::LaunchKernel(job.rows, sglang::kBlockSize, device)
      .enable_pdl()
      .launch(sglang::topk_ragged_kernel</*kPDL=*/true>, params);
}

static cudaError_t run(Job& job) try {
  constexpr bool kIsBFloat16 = sizeof(sglang::score_t) == 2;
  if (job.is_bfloat16 != kIsBFloat16 || (kIsBFloat16 && job.variant == 0) || job.k > int(sglang::kMaxTopK) ||
      job.length * sizeof(sglang::score_t) % 16 != 0 || job.length > kLongestRowOfABlock)
    return kDoesNotApply;
  const Tables tables(job);
  if (!job.scratch) return tables.fill_in(job);

  DLDevice device{kDLCUDA, 0};
  cudaGetDevice(&device.device_id);
  current_stream = job.stream;
  (job.variant == 0 ? select_for_decoding : select_for_prefill)(job, tables, device);
  return cudaSuccess;
} catch (const std::exception&) {
  return cudaErrorInvalidConfiguration;
}
