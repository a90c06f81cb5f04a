// FlashInfer's top-p, from probabilities to rescaled probabilities. Variant 1 sums them as integers.
#include <flashinfer/air_top_p.cuh>

#include "job.cuh"

namespace air = flashinfer::sampling::air_top_p;

static cudaError_t run(Job& job) {
  if (job.is_bfloat16 || job.length < air::NUM_BUCKETS) return kDoesNotApply;
  if (!job.scratch) {
    // A row has a counter, a mass and a count for each bucket, and two buffers. The five arrays are padded.
    constexpr size_t kPadding = 5 * 256;
    const size_t buckets = air::NUM_BUCKETS * (sizeof(uint64_t) + sizeof(int));
    const size_t buffers = 2 * sizeof(float) * air::calcBufLen<float>(job.length);
    job.scratch_bytes = job.rows * (sizeof(air::Counter<float>) + buckets + buffers) + kPadding;
    return cudaSuccess;
  }

  const auto top_p = job.variant ? air::AirTopPRenormProb<true, float> : air::AirTopPRenormProb<false, float>;
  return top_p(static_cast<float*>(job.input), static_cast<float*>(job.values), nullptr, job.rows, job.p,
               job.length, job.scratch, job.stream);
}
