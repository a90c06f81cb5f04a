// FlashInfer's sampling, and its softmax. A draw writes one token for each row to `indices`.
#include <flashinfer/math.cuh>
#include <flashinfer/utils.cuh>

// FlashInfer compiles each kernel for five widths of load. Rows of float32 whose length is odd or a multiple
// of four need these two.
#undef DISPATCH_ALIGNED_VEC_SIZE
#define DISPATCH_ALIGNED_VEC_SIZE(width, WIDTH, ...) \
  if (width == 4) {                                  \
    constexpr size_t WIDTH = 4;                      \
    __VA_ARGS__                                      \
  } else {                                           \
    constexpr size_t WIDTH = 1;                      \
    __VA_ARGS__                                      \
  }

#include <flashinfer/sampling.cuh>

#include "job.cuh"

namespace sampling = flashinfer::sampling;

// The variants, as __init__.py numbers them.
enum Step { kSoftmax, kDrawFromLogits, kDrawByTopP };

static cudaError_t run(Job& job) {
  if (job.is_bfloat16) return kDoesNotApply;
  if (!job.scratch) return job.scratch_bytes = job.rows * sizeof(bool), cudaSuccess;

  // A draw by rejection takes a random number of rounds, so each call gets other numbers.
  static uint64_t seed = 0;
  float* input = static_cast<float*>(job.input);
  if (job.variant == kSoftmax) {
    return sampling::OnlineSoftmax<float>(input, static_cast<float*>(job.values), job.rows, job.length,
                                          nullptr,
                                          /*temperature_val=*/1, nullptr, 0, /*enable_pdl=*/true, job.stream);
  }
  if (job.variant == kDrawFromLogits) {
    return sampling::SamplingFromLogits<float, int>(input, job.indices, nullptr, job.rows, job.length,
                                                    /*deterministic=*/false, nullptr, ++seed, nullptr, 0,
                                                    job.stream);
  }
  return sampling::TopPSamplingFromProb<float, int>(
      input, job.indices, static_cast<bool*>(job.scratch), nullptr, nullptr, job.rows, job.p, job.length,
      /*deterministic=*/false, nullptr, ++seed, nullptr, 0, job.stream);
}
