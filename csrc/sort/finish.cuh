// Sorts by all the low digits at once, on chip, after sweeps have sorted by the high ones.
//
// Keys that agree in the swept digits form a group, and the groups are in order. So a row is cut into windows
// of whole groups, and each is left to a block. That takes one read and one write, however many digits
// remain. It pays if the groups are small and their keys well spread, which is judged from the census. A
// wrong judgement costs only time: window.cuh sorts any window.
#pragma once

#include "sort/route.cuh"
#include "sort/window.cuh"

namespace gpuops::sort {

constexpr int kJudgeThreads = 256;

// A warp for each row. Going down from the top digit, it estimates the largest group as if digits were
// independent. Sweeps must go on until that fits a window. The digits that spread a window's keys over its
// buckets must be even, or sweeps must do all.
static __global__ __launch_bounds__(kJudgeThreads) void judge_kernel(Census census, int64_t rows,
                                                                     float length) {
  const int64_t row = grid_thread_index() / kWarpSize;
  if (row >= rows) return;
  float group = length;
  int to_sweep = 0;
  for (int pass = census.passes - 1; pass >= 0 && group > tuning::kMostExpectedInBucket; --pass) {
    // Equal keys fall on one count together. So the squared differences between neighbouring counts, to which
    // a smooth distribution hardly adds, estimate how many copies there are of a key.
    float most = 0, squares = 0;
    for (int digit = 2 * lane_index(); digit < kRadix; digit += 2 * kWarpSize) {
      const float a = census.counts_of(row, pass)[digit], b = census.counts_of(row, pass)[digit + 1];
      most = fmaxf(most, fmaxf(a, b));
      squares += (a - b) * (a - b);
    }
    const float share = warp_reduce(most, [](float a, float b) { return fmaxf(a, b); }) / length;
    const float copies = warp_sum(squares) / length;
    const bool is_swept = group > tuning::kLargestExpectedGroup;
    group *= share;
    const bool is_uneven = share > tuning::kGreatestEvenShare && group < 2 * tuning::kWindow.size();
    const bool is_repeated = !is_swept && copies > tuning::kMostExpectedInBucket;
    to_sweep = is_uneven || is_repeated ? census.passes : min(to_sweep + is_swept, census.passes);
  }
  if (lane_index() == 0) atomicMax(census.to_sweep, to_sweep);
}

template <class Key, class Value>
struct Finish {
  // The group of the key at a multiple of kWindowPitch. A window reaches from one's begin to the next's.
  struct Cut {
    int64_t begin, end;
  };

  Cargo<Key, Value> cargo;
  BitField<Key> field;
  Census census;
  int64_t cuts_per_row;
  Cut* cuts;

  GPUOPS_HD int64_t cut_count() const { return cargo.rows * cuts_per_row; }

  // The bits of a place that are still to be sorted by, or 0 if the sweeps have done all.
  __device__ Register<Key> low_bits() const {
    const uint64_t left = census.left_to_finish();
    return left ? ~uint64_t(0) >> (__clzll(left) - (kDigitBits - 1)) : 0;
  }
};

// Two threads for each cut, which gallop away from it in opposite directions.
template <class Key, class Value>
__global__ void cut_kernel(const __grid_constant__ Finish<Key, Value> finish) {
  const Register<Key> low_bits = finish.low_bits();
  if (low_bits == 0) return;
  for (int64_t i = grid_thread_index(); i < 2 * finish.cut_count(); i += grid_thread_count()) {
    const int64_t cut = i / 2, in_row = cut % finish.cuts_per_row * tuning::kWindowPitch;
    const int64_t at = cut / finish.cuts_per_row * finish.cargo.length + in_row;
    const int64_t direction = i % 2 ? 1 : -1, room = i % 2 ? finish.cargo.length - 1 - in_row : in_row;
    const Key* keys = finish.cargo.keys.spare + at;
    const auto is_in_group = [&, place = finish.field(*keys)](int64_t distance) {
      return distance <= room && (finish.field(keys[direction * distance]) ^ place) <= low_bits;
    };
    int64_t reach = 0, step = 1;
    while (is_in_group(step)) step *= 16;
    while (step /= 2) reach += is_in_group(reach + step) ? step : 0;
    (i % 2 ? finish.cuts[cut].end : finish.cuts[cut].begin) = at + direction * reach + i % 2;
  }
}

template <class Key, class Value>
__global__ __launch_bounds__(tuning::kWindow.threads,
                             2) void finish_kernel(const __grid_constant__ Finish<Key, Value> finish) {
  const Register<Key> low_bits = finish.low_bits();
  if (low_bits == 0) return;
  for (int64_t cut = blockIdx.x; cut < finish.cut_count(); cut += gridDim.x) {
    const int64_t end =
        cut + 1 < finish.cut_count() ? finish.cuts[cut + 1].begin : finish.cargo.rows * finish.cargo.length;
    if (const int64_t next = cut + gridDim.x; threadIdx.x == 0 && next + 1 < finish.cut_count()) {
      const int64_t begin = finish.cuts[next].begin;
      prefetch_to_l2(finish.cargo.keys.spare + begin,
                     min(finish.cuts[next + 1].begin - begin, tuning::kWindow.size()));
    }
    // Only a window's first group can be long. If the two do not fit together, it goes alone.
    auto [begin, split] = finish.cuts[cut];
    if (end - begin <= tuning::kWindow.size()) split = end;
    for (; begin < end; begin = split, split = end)
      Window<Key, Value>(finish.cargo, finish.field, begin, split - begin).sort(low_bits);
  }
}

// Narrower items sweep about as fast as they finish.
template <class Key, class Value>
constexpr bool kCanFinish = sizeof(Key) >= 4 && sizeof(Key) + kValueBytes<Value> >= 8;

template <class Key, class Value>
bool may_finish(const Keys& keys) {
  return kCanFinish<Key, Value> && keys.rows * keys.length >= tuning::kLeastKeysToFinish &&
         keys.bits() > tuning::kLeastFinishedDigits * kDigitBits &&
         sizeof(typename Window<Key, Value>::Storage) + kSharedAlignment <= current_device().shared_per_block;
}

inline void judge(Context& context, const Keys& keys, const Census& census) {
  launch<judge_kernel>(context, {ceil_div(keys.rows * kWarpSize, kJudgeThreads), kJudgeThreads}, census,
                       keys.rows, float(keys.length));
}

template <class Key, class Value>
void finish(Context& context, const Keys& keys, const Cargo<Key, Value>& cargo, const Census& census) {
  if constexpr (kCanFinish<Key, Value>) {
    using Job = Finish<Key, Value>;
    const int64_t cuts_per_row = ceil_div(keys.length, tuning::kWindowPitch), cuts = keys.rows * cuts_per_row;
    const Job job{cargo, BitField<Key>(keys), census, cuts_per_row, context.scratch<typename Job::Cut>(cuts)};
    launch<cut_kernel<Key, Value>>(context, grid_stride_shape(2 * cuts, 64), job);
    const int64_t blocks =
        min(cuts, tuning::kWindowBlocksPerMultiprocessor * current_device().multiprocessors);
    launch<finish_kernel<Key, Value>>(
        context, {blocks, tuning::kWindow.threads, sizeof(typename Window<Key, Value>::Storage)}, job);
  }
}

}  // namespace gpuops::sort
