// One read of the keys finds their extremes, and sketches how many are distinct. The last block makes the
// plan.
#include "device/atomic.cuh"
#include "device/block/reduce.cuh"
#include "unique/shares.cuh"
#include "unique/unique.h"

namespace gpuops::unique {
namespace {

static_assert(Shares::kThreads >= Survey::kBins);

template <class Bits>
GPUOPS_SHARES_KERNEL void survey_kernel(Shares shares, KeysOf<Bits> keys, Limits limits, Needed must_sort,
                                        Survey* survey, Plan* plan, Mailbox<Plan>* for_host) {
  using Word = Register<Bits>;
  __shared__ uint32_t sketch[Survey::kBins];
  const bool has_bin = threadIdx.x < Survey::kBins;
  if (has_bin) sketch[threadIdx.x] = 0;
  __syncthreads();

  Word least = ~Word(0), greatest = 0;
  uint32_t first_zero = UINT32_MAX, first_nan = UINT32_MAX;
  shares.for_each([&](int64_t position) { return keys.data[position]; }, keys.order,
                  [&](uint32_t offset, Word place) {
                    least = min(least, place), greatest = max(greatest, place);
                    if (place == keys.order.sign) first_zero = min(first_zero, offset);
                    if (place == keys.kPlaceOfNan) first_nan = min(first_nan, offset);
                    if constexpr (sizeof(Bits) > 2) {
                      const uint32_t hashed = hash(place);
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
  *plan = make_plan(*survey, gaps, limits, keys.is_nan_alone, must_sort && *must_sort);
  if (for_host) for_host->post(*plan);
}

__global__ void post_kernel(const Plan* plan, Mailbox<Plan>* mailbox) { mailbox->post(*plan); }

}  // namespace

int64_t tuning::scaled_to_l2(int64_t measured) {
  return measured * current_device().l2_bytes / kMeasuredL2Bytes;
}

void clear_bytes(Context& context, char* data, int64_t bytes) { clear(context, data, bytes); }

Plan* survey(Context& context, const Keys& keys, const Limits& limits, Needed must_sort,
             Mailbox<Plan>* for_host) {
  Survey* survey = cleared_scratch<Survey>(context, 1);
  Plan* plan = context.scratch<Plan>(1);
  const Shares shares(keys.length);
  // A smaller L2 holds a smaller sparse table.
  Limits in_l2 = limits;
  in_l2.slots =
      min<int64_t>(limits.slots, max(tuning::scaled_to_l2(tuning::kMostSparseSlots), 2 * limits.distinct));
  visit_width(width_of(keys.dtype), [&]<class Bits>(Bits) {
    launch<survey_kernel<Bits>>(context, shares.shape(), shares, KeysOf<Bits>(keys), in_l2, must_sort, survey,
                                plan, for_host);
  });
  return plan;
}

void post_plan(Context& context, const Plan* plan, Mailbox<Plan>* mailbox) {
  launch<post_kernel>(context, {1, 1}, plan, mailbox);
}

}  // namespace gpuops::unique
