// The *finish* sorts by all the low digits at once, on chip, after sweeps have sorted by the high ones.
//
// Keys that agree in the swept digits form a *group*, and the groups are already in order. So one kernel cuts
// each row into tiles of whole groups, and in a second, a block sorts each tile. That takes one read and one
// write, however many digits remain. It pays if the groups are small and their keys well spread, which
// estimate.cuh judges. A wrong estimate costs only time, since a block can sort any tile.
#pragma once

#include "core/search.h"
#include "sort/cuda/finish_by_buckets.cuh"

namespace gpuops::sort {

template <class Key, class Value>
struct Finish {
  // A row is cut at the group of each key whose position is a multiple of kFinishPitch. A tile reaches from
  // the beginning of one such group to the beginning of the next.
  struct Group {
    int64_t begin, end;
  };

  SortBuffers<Key, Value> buffers;
  BitField<Key> field;
  Schedule schedule;
  int64_t cuts_per_row;
  Group* cuts;
  bool tries_buckets;

  GPUOPS_HD int64_t cut_count() const { return buffers.rows.count * cuts_per_row; }

  // Returns the bits of an ordered key that are still to be sorted by, or 0 if the sweeps have done all.
  __device__ Register<Key> low_bits() const {
    const uint64_t left = *schedule.is_skipped ? 0 : schedule.left_to_finish();
    return left ? ~uint64_t(0) >> (__clzll(left) - (kDigitBits - 1)) : 0;
  }
};

// Each cut has two threads, which gallop away from it in opposite directions.
template <class Key, class Value>
__global__ void cut_kernel(const __grid_constant__ Finish<Key, Value> finish) {
  await_earlier_kernels();
  const Register<Key> low_bits = finish.low_bits();
  if (low_bits == 0) return;
  for (int64_t i = grid_thread_index(); i < 2 * finish.cut_count(); i += grid_thread_count()) {
    const int64_t cut = i / 2, in_row = cut % finish.cuts_per_row * tuning::kFinishPitch;
    const int64_t at = finish.buffers.rows.start(cut / finish.cuts_per_row) + in_row;
    const int64_t direction = i % 2 ? 1 : -1,
                  farthest = i % 2 ? finish.buffers.rows.length - 1 - in_row : in_row;
    const Key* keys = finish.buffers.keys.spare + at;
    const auto is_in_group = [&, ordered = finish.field(*keys)](int64_t distance) {
      return distance <= farthest && (finish.field(keys[direction * distance]) ^ ordered) <= low_bits;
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

// With fewer bytes to move, a finish would gain nothing over the sweeps that it replaces.
template <class Key, class Value>
constexpr bool kCanFinish = sizeof(Key) >= 4 && sizeof(Key) + kValueBytes<Value> >= 8;

template <class Key, class Value>
void finish(Context& context, const Keys& keys, const SortBuffers<Key, Value>& buffers,
            const Schedule& schedule, bool tries_buckets) {
  if constexpr (kCanFinish<Key, Value>) {
    using Job = Finish<Key, Value>;
    const int64_t cuts_per_row = ceil_div(keys.rows.length, tuning::kFinishPitch),
                  cuts = keys.rows.count * cuts_per_row;
    const Job job{
        buffers,      keys.field<Key>(), schedule, cuts_per_row, context.scratch<typename Job::Group>(cuts),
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
