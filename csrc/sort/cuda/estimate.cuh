// Estimates on the device how many top digits the radix sort must sweep before finish.cuh can take over, and
// whether the sample sort would be quicker than both.
//
// The estimate comes from the counts of the digits, as if digits were independent of each other. A sample of
// the keys then checks that they are independent enough. Only the speed of the sort depends on the answer.
#pragma once

#include <cmath>

#include "device/warp/reduce.cuh"
#include "sort/cuda/route.cuh"

namespace gpuops::sort {

constexpr int kEstimateThreads = 256;

// All lanes of a warp call this. Going down from the top digit, it estimates the largest group of keys that
// agree so far, and counts sweeps until that group fits a tile of the finish. The next digits spread a tile's
// keys over its bins. If those digits are uneven, or keys have many copies, all digits must be swept.
__device__ __forceinline__ int estimate_sweeps(const Schedule& schedule, int64_t row, float length) {
  float group = length;
  int to_sweep = 0;
  for (int pass = schedule.passes - 1; pass >= 0 && group > tuning::kMostExpectedInBin; --pass) {
    // Equal keys fall on one count together. So the squared differences between neighbouring counts, to which
    // a smooth distribution hardly adds, estimate how many copies there are of a key.
    float most = 0, squares = 0;
    for (int digit = 2 * lane_index(); digit < kRadix; digit += 2 * kWarpSize) {
      const float a = schedule.of(row, pass)[digit], b = schedule.of(row, pass)[digit + 1];
      most = fmaxf(most, fmaxf(a, b));
      squares += (a - b) * (a - b);
    }
    const float share = warp_max(most) / length;
    const float copies = warp_sum(squares) / length;
    const bool is_swept = group > tuning::kLargestExpectedGroup;
    group *= share;
    const bool is_uneven = share > tuning::kGreatestEvenShare && group < 2 * tuning::kFinishTile.size();
    const bool is_repeated = !is_swept && copies > tuning::kMostExpectedInBin;
    to_sweep = is_uneven || is_repeated ? schedule.passes : min(to_sweep + is_swept, schedule.passes);
  }
  return max(to_sweep, 1);
}

// All lanes of a warp call this. It returns whether one value takes a large share of most digits.
__device__ __forceinline__ bool is_skewed_throughout(const Schedule& schedule, int64_t row, float length) {
  int skewed = 0;
  for (int pass = 0; pass < schedule.passes; ++pass) {
    float most = 0;
    for (int digit = lane_index(); digit < kRadix; digit += kWarpSize)
      most = fmaxf(most, schedule.of(row, pass)[digit]);
    skewed += __any_sync(kAllLanes, most > tuning::kLeastSkewedShare * length);
  }
  return 2 * skewed > schedule.passes;
}

// Digits that go together, as the top ones do in small integers of both signs, make groups far larger than
// estimated. Then too many pairs of a sample fall into one group, and this counts such pairs.
struct Coincidences {
  uint32_t* count;
  uint32_t most;
  int blocks_per_row, reach;  // A key is compared with the next `reach` of its block.

  Coincidences(const EvenRows& rows, uint32_t* cleared) : count(cleared) {
    const double chance = min(tuning::kLargestSampledGroup / rows.length, 1.0);
    reach = clamp(0.25 / chance, 1.0, kEstimateThreads / 2.0);  // A key counts once, however many it meets.
    const double per_block = kEstimateThreads * (1 - std::pow(1 - chance, reach));
    blocks_per_row = max(tuning::kCoincidencesOfRow / per_block, 1.0);
    most = min<double>(per_block * blocks_per_row * rows.count, UINT32_MAX);
  }

  // All threads of the block call this, each with one ordered key, and only thread 0 may get true. Pairs that
  // share the next digit too would crowd the bins of the finish, and so count three times.
  template <class Word>
  __device__ bool are_too_many(Word ordered, int low_digits) const {
    __shared__ Word sample[kEstimateThreads];
    sample[threadIdx.x] = ordered;
    __syncthreads();
    Word nearest = ~Word(0);
#pragma unroll 8
    for (int i = 1; i <= reach; ++i)
      nearest = min(nearest, ordered ^ sample[(threadIdx.x + i) % kEstimateThreads]);
    const auto sharing = [&](int digits) { return __syncthreads_count(nearest >> digits * kDigitBits == 0); };
    const uint32_t found = sharing(low_digits) + 2 * sharing(low_digits - 1);
    return threadIdx.x == 0 && atomicAdd(count, found) + found > most;
  }
};

template <class Key>
__global__ __launch_bounds__(kEstimateThreads) void estimate_kernel(Keys keys, BitField<Key> field,
                                                                    Schedule schedule,
                                                                    Coincidences coincidences,
                                                                    int sample_sort_sweeps,
                                                                    DeviceChoice* choice) {
  await_earlier_kernels();
  const int64_t row = blockIdx.x / coincidences.blocks_per_row;
  const Register<Key> ordered =
      field(static_cast<const Key*>(keys.input)[keys.rows.start(row) + draw_index(keys.rows)]);
  if (!choice->is_for_block(kRadixSort)) return;
  int to_sweep = estimate_sweeps(schedule, row, keys.rows.length);
  if (to_sweep < schedule.passes && coincidences.are_too_many(ordered, schedule.passes - to_sweep))
    to_sweep = schedule.passes;
  const bool is_sampling_quicker = schedule.sweeps_with(to_sweep) >= sample_sort_sweeps &&
                                   !is_skewed_throughout(schedule, row, keys.rows.length);
  if (threadIdx.x != 0) return;
  atomicMax(schedule.to_sweep, to_sweep);
  if (is_sampling_quicker) choice->allow(kSampleSort);
}

template <class Key>
void estimate(Context& context, const Keys& keys, const Schedule& schedule, uint32_t* cleared,
              int sample_sort_sweeps, DeviceChoice* choice) {
  const Coincidences coincidences(keys.rows, cleared);
  launch<estimate_kernel<Key>>(context,
                               dependent({keys.rows.count * coincidences.blocks_per_row, kEstimateThreads}),
                               keys, keys.field<Key>(), schedule, coincidences, sample_sort_sweeps, choice);
}

}  // namespace gpuops::sort
