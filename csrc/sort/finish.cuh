// Sorts by all the low digits at once, on chip, after sweeps have sorted by the high ones.
//
// Keys that agree in the swept digits form a group, and the groups are in order. So a row is cut into tiles
// of whole groups, and each is left to a block. That takes one read and one write, however many digits
// remain. It pays if the groups are small and their keys well spread, which is estimated from the digit
// counts and checked on a sample. A wrong estimate costs only time: a block can sort any tile.
#pragma once

#include <cmath>

#include "core/search.h"
#include "device/warp/reduce.cuh"
#include "sort/finish_by_buckets.cuh"

namespace gpuops::sort {

constexpr int kEstimateThreads = 256;

// By a warp. Going down from the top digit, it estimates the largest group as if digits were independent.
// Sweeps must go on until that fits a tile. The digits that spread a tile's keys over its buckets must be
// even, or sweeps must do all.
__device__ __forceinline__ int estimate_sweeps(const Schedule& schedule, int64_t row, float length) {
  float group = length;
  int to_sweep = 0;
  for (int pass = schedule.passes - 1; pass >= 0 && group > tuning::kMostExpectedInBucket; --pass) {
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
    const bool is_repeated = !is_swept && copies > tuning::kMostExpectedInBucket;
    to_sweep = is_uneven || is_repeated ? schedule.passes : min(to_sweep + is_swept, schedule.passes);
  }
  return max(to_sweep, 1);
}

// By a warp.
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
// estimated. Then too many pairs of a sample fall into one group.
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

  // By a block. Pairs that share the next digit too would crowd the finish's buckets, and count thrice.
  template <class Word>
  __device__ bool are_too_many(Word place, int low_digits) const {
    __shared__ Word places[kEstimateThreads];
    places[threadIdx.x] = place;
    __syncthreads();
    Word nearest = ~Word(0);
#pragma unroll 8
    for (int i = 1; i <= reach; ++i)
      nearest = min(nearest, place ^ places[(threadIdx.x + i) % kEstimateThreads]);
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
                                                                    Verdict* verdict) {
  await_earlier_kernels();
  const int64_t row = blockIdx.x / coincidences.blocks_per_row;
  const Register<Key> place =
      field(static_cast<const Key*>(keys.input)[keys.rows.start(row) + draw_index(keys.rows)]);
  if (!verdict->is_for_block(kSweeps)) return;
  int to_sweep = estimate_sweeps(schedule, row, keys.rows.length);
  if (to_sweep < schedule.passes && coincidences.are_too_many(place, schedule.passes - to_sweep))
    to_sweep = schedule.passes;
  const bool is_sampling_quicker = schedule.sweeps_with(to_sweep) >= sample_sort_sweeps &&
                                   !is_skewed_throughout(schedule, row, keys.rows.length);
  if (threadIdx.x != 0) return;
  atomicMax(schedule.to_sweep, to_sweep);
  if (is_sampling_quicker) verdict->open(kSampleSort);
}

template <class Key, class Value>
struct Finish {
  // The group of the key at a multiple of kFinishPitch. A tile reaches from one's begin to the next's.
  struct Cut {
    int64_t begin, end;
  };

  SortBuffers<Key, Value> buffers;
  BitField<Key> field;
  Schedule schedule;
  int64_t cuts_per_row;
  Cut* cuts;
  bool tries_buckets;

  GPUOPS_HD int64_t cut_count() const { return buffers.rows.count * cuts_per_row; }

  // The bits of a place that are still to be sorted by, or 0 if the sweeps have done all.
  __device__ Register<Key> low_bits() const {
    const uint64_t left = *schedule.is_skipped ? 0 : schedule.left_to_finish();
    return left ? ~uint64_t(0) >> (__clzll(left) - (kDigitBits - 1)) : 0;
  }
};

// Two threads for each cut, which gallop away from it in opposite directions.
template <class Key, class Value>
__global__ void cut_kernel(const __grid_constant__ Finish<Key, Value> finish) {
  await_earlier_kernels();
  const Register<Key> low_bits = finish.low_bits();
  if (low_bits == 0) return;
  for (int64_t i = grid_thread_index(); i < 2 * finish.cut_count(); i += grid_thread_count()) {
    const int64_t cut = i / 2, in_row = cut % finish.cuts_per_row * tuning::kFinishPitch;
    const int64_t at = finish.buffers.rows.start(cut / finish.cuts_per_row) + in_row;
    const int64_t direction = i % 2 ? 1 : -1, room = i % 2 ? finish.buffers.rows.length - 1 - in_row : in_row;
    const Key* keys = finish.buffers.keys.spare + at;
    const auto is_in_group = [&, place = finish.field(*keys)](int64_t distance) {
      return distance <= room && (finish.field(keys[direction * distance]) ^ place) <= low_bits;
    };
    const int64_t reach = galloping_search(is_in_group) - 1;
    (i % 2 ? finish.cuts[cut].end : finish.cuts[cut].begin) = at + direction * reach + i % 2;
  }
}

template <class Key, class Value>
__global__ __launch_bounds__(tuning::kFinishTile.threads,
                             2) void finish_kernel(const __grid_constant__ Finish<Key, Value> finish) {
  await_earlier_kernels();
  const Register<Key> low_bits = finish.low_bits();
  if (low_bits == 0) return;
  for (int64_t cut = blockIdx.x; cut < finish.cut_count(); cut += gridDim.x) {
    const int64_t end =
        cut + 1 < finish.cut_count() ? finish.cuts[cut + 1].begin : finish.buffers.rows.elements();
    if (const int64_t next = cut + gridDim.x; threadIdx.x == 0 && next + 1 < finish.cut_count()) {
      const int64_t begin = finish.cuts[next].begin;
      prefetch_to_l2(finish.buffers.keys.spare + begin,
                     min(finish.cuts[next + 1].begin - begin, tuning::kFinishTile.size()));
    }
    // Only a tile's first group can be long. If the two do not fit together, it goes alone.
    auto [begin, split] = finish.cuts[cut];
    if (end - begin <= tuning::kFinishTile.size()) split = end;
    for (; begin < end; begin = split, split = end)
      FinishTile<Key, Value>(finish.buffers, finish.field, begin, split - begin)
          .sort(low_bits, finish.tries_buckets);
  }
}

// Narrower items sweep about as fast as they finish.
template <class Key, class Value>
constexpr bool kCanFinish = sizeof(Key) >= 4 && sizeof(Key) + kValueBytes<Value> >= 8;

enum class Finishing { kNever, kIfEven, kAlways };

template <class Key, class Value>
Finishing choose_finishing(const Keys& keys, bool is_of_use) {
  if (is_of_use && kCanFinish<Key, Value> && keys.bits() > tuning::kLeastFinishedDigits * kDigitBits &&
      sizeof(typename FinishTile<Key, Value>::Storage) + kSharedAlignment <=
          current_device().shared_per_block) {
    if (prefers("sort.low_digits.finished_if_even", keys.rows.elements() >= tuning::kLeastKeysToFinish))
      return Finishing::kIfEven;
    // With no estimate, all but the top digit are left to the finish.
    if (keys.rows.length <= INT32_MAX && prefers("sort.low_digits.finished", false))
      return Finishing::kAlways;
  }
  settle_for("sort.low_digits.swept");
  return Finishing::kNever;
}

template <class Key>
void estimate(Context& context, const Keys& keys, const Schedule& schedule, uint32_t* cleared,
              int sample_sort_sweeps, Verdict* verdict) {
  const Coincidences coincidences(keys.rows, cleared);
  launch<estimate_kernel<Key>>(context,
                               dependent({keys.rows.count * coincidences.blocks_per_row, kEstimateThreads}),
                               keys, keys.field<Key>(), schedule, coincidences, sample_sort_sweeps, verdict);
}

template <class Key, class Value>
void finish(Context& context, const Keys& keys, const SortBuffers<Key, Value>& buffers,
            const Schedule& schedule) {
  if constexpr (kCanFinish<Key, Value>) {
    using Job = Finish<Key, Value>;
    const int64_t cuts_per_row = ceil_div(keys.rows.length, tuning::kFinishPitch),
                  cuts = keys.rows.count * cuts_per_row;
    const bool tries_buckets = prefers("sort.finish.by_buckets", true);
    if (!tries_buckets) settle_for("sort.finish.by_digits");
    const Job job{
        buffers,      keys.field<Key>(), schedule, cuts_per_row, context.scratch<typename Job::Cut>(cuts),
        tries_buckets};
    launch<cut_kernel<Key, Value>>(context, dependent(grid_stride_shape(2 * cuts, 64)), job);
    const int64_t blocks =
        min(cuts, tuning::kFinishBlocksPerMultiprocessor * current_device().multiprocessors);
    launch<finish_kernel<Key, Value>>(
        context,
        dependent({blocks, tuning::kFinishTile.threads, sizeof(typename FinishTile<Key, Value>::Storage)}),
        job);
  }
}

}  // namespace gpuops::sort
