// The survey of plan.h. Each block surveys its share, and merges that into global memory with atomic maxima.
// The last block to finish makes the plan.
#include "device/atomic.cuh"
#include "device/block/reduce.cuh"
#include "unique/cuda/shares.cuh"
#include "unique/steps.h"

namespace gpuops::unique {
namespace {

static_assert(Shares::kThreads >= Survey::kBins);

template <class Bits>
GPUOPS_SHARES_KERNEL void survey_kernel(Shares shares, TypedKeys<Bits> keys, Limits limits, Needed must_sort,
                                        Survey* survey, RankingPlan* plan, Mailbox<RankingPlan>* for_host) {
  using Word = Register<Bits>;
  __shared__ uint32_t sketch[Survey::kBins];
  const bool has_bin = threadIdx.x < Survey::kBins;
  if (has_bin) sketch[threadIdx.x] = 0;
  __syncthreads();

  Word least = ~Word(0), greatest = 0;
  uint32_t first_zero = UINT32_MAX, first_nan = UINT32_MAX;
  shares.for_each([&](int64_t position) { return keys.data[position]; }, keys.order,
                  [&](uint32_t offset, Word ordered) {
                    least = min(least, ordered), greatest = max(greatest, ordered);
                    if (ordered == keys.order.sign) first_zero = min(first_zero, offset);
                    if (ordered == keys.kOrderedNan) first_nan = min(first_nan, offset);
                    if constexpr (sizeof(Bits) > 2) {
                      const uint32_t hashed = hash(ordered);
                      uint32_t* bin = sketch + hashed % Survey::kBins;
                      if (hashed > *static_cast<volatile uint32_t*>(bin)) atomicMax(bin, hashed);
                    }
                  });

  using Leasts = Vec<uint64_t, kLeasts>;
  const auto position_of = [&](uint32_t offset) {
    return offset == UINT32_MAX ? UINT64_MAX : shares.first() + offset;
  };
  const Leasts own{least, ~uint64_t(greatest), position_of(first_zero), position_of(first_nan)};
  const Leasts leasts = block_reduce(own, Minimum{});
#pragma unroll
  for (int i = 0; i < kLeasts; ++i) {
    if (threadIdx.x == i * kWarpSize) atomic_max(survey->inverted + i, ~leasts[i]);
  }
  if (has_bin) atomicMax(survey->sketch + threadIdx.x, sketch[threadIdx.x]);
  __threadfence();
  __syncthreads();
  if (!__syncthreads_or(threadIdx.x == 0 && atomicAdd(&survey->blocks_done, 1) == gridDim.x - 1)) return;

  __threadfence();
  const float gap = has_bin ? Survey::gap_to_top(load_relaxed(survey->sketch + threadIdx.x)) : 0;
  const float gaps = block_reduce(gap, Add{});
  if (threadIdx.x != 0) return;
  *plan = plan_from(*survey, gaps, limits, keys.is_nan_alone, must_sort && *must_sort);
  if (for_host) for_host->post(*plan);
}

__global__ void post_kernel(const RankingPlan* plan, Mailbox<RankingPlan>* mailbox) { mailbox->post(*plan); }

}  // namespace

void clear_bytes(Context& context, void* data, int64_t bytes) {
  clear(context, static_cast<char*>(data), bytes);
}

RankingPlan* survey(Context& context, const FlatKeys& keys, const Limits& limits, Needed must_sort,
                    Mailbox<RankingPlan>* for_host) {
  Survey* survey = cleared_scratch<Survey>(context, 1);
  RankingPlan* plan = context.scratch<RankingPlan>(1);
  const Shares shares(keys.length);
  // A smaller L2 holds a smaller sparse table.
  Limits in_l2 = limits;
  in_l2.slots =
      min<int64_t>(limits.slots, max(tuning::scaled_to_l2(tuning::kMostSparseSlots), 2 * limits.distinct));
  visit_width(width_of(keys.dtype), [&]<class Bits>(Bits) {
    launch<survey_kernel<Bits>>(context, shares.shape(), shares, TypedKeys<Bits>(keys), in_l2, must_sort,
                                survey, plan, for_host);
  });
  return plan;
}

void post_plan(Context& context, const RankingPlan* plan, Mailbox<RankingPlan>* mailbox) {
  launch<post_kernel>(context, {1, 1}, plan, mailbox);
}

}  // namespace gpuops::unique
