// Collects the start of a row's order in shared memory: at least its first k records, and not many more.
//
// A sample gives a threshold, and one read of the row keeps what passes it. A cluster does that as a sample
// sort would. Every block draws the same sample, and so finds the same thresholds with no exchange:
//
//   1. Each block collects the candidates of its own part of the row.
//   2. After a barrier, each of the first few blocks reads the candidates of all. It gathers those in its own
//      share of the order, and counts those that come before, which gives it the rank of its first.
//
// Those blocks then finish their shares without each other. The size of the cluster is a power of two, and at
// most the number of a block's warps. All threads of the cluster call each function here together.
#pragma once

#include "select/cuda/float_sample.cuh"
#include "select/cuda/float_stream.cuh"
#include "select/cuda/sort_candidates.cuh"

namespace gpuops::select {

// Collects the candidates of a part of any dtype and strides. A radix select finds the threshold in a sample,
// or with `is_sure` in the row itself, which cannot mislead.
template <class Word>
__device__ __noinline__ void collect_after_search(const Row<Word> row, const Row<Word> part, uint32_t k,
                                                  bool is_sure, const BlockConfig& config) {
  const Record<Word> last =
      is_sure ? narrow<Word>(Team(), Pool<Word>{row}, {}, k - 1, config.capacity - k + 1).bracket.high
              : high_threshold<Word>(Team(), draw_sample(row, config), config.samples,
                                     config.ranks_of_first(k, row.size()));
  auto& thresholds = Thresholds<Word>::of_block();
  if (threadIdx.x == 0) thresholds.last = last, thresholds.are_raw = false;
  __syncthreads();  // The cluster's light barrier follows too, but racecheck does not always count it.
  append_passing(part, config.candidates<Word>(), config.capacity,
                 [=](Record<Word> record) { return record <= last; });
}

// Collects the candidates of the block's part. It touches global memory only after it has awaited the earlier
// kernels, so that all before that overlaps their end.
template <class Word>
__device__ __forceinline__ void collect_part(const Row<Word>& row, const Row<Word>& part, uint32_t k,
                                             const BlockConfig& config) {
  const bool is_sampled = row.size() > config.capacity, is_first = cluster_rank() == 0;
  auto& thresholds = Thresholds<Word>::of_block();
  if (threadIdx.x == 0) {
    candidate_count() = is_first && !is_sampled ? row.size() : 0;
    // Unless a sample of floats divides the candidates, the first block of a cluster finishes them all.
    thresholds = {Bracket<Word>{}.high, is_first ? Bracket<Word>{} : Bracket<Word>{kHidden<Word>, 0}};
  }
  if constexpr (sizeof(Word) == 4) {
    if (is_sampled && row.input().has_plain_floats) {
      FloatSample sample(row, k, config);
      FloatStream stream(part);
      __syncthreads();
      await_earlier_kernels();
      sample.start(), stream.start();
      const bool is_tight = sample.set_thresholds();
      const FloatBounds bounds(row.input(), thresholds.last);
      if (is_tight && bounds.exist(row.input())) [[likely]] {
        if (threadIdx.x == 0) thresholds.are_raw = true;
        return stream.collect(bounds, config.candidates<Word>(), config.capacity);
      }
    }
  }
  await_earlier_kernels();
  if (is_sampled) {
    collect_after_search(row, part, k, false, config);
  } else if (is_first) {
    collect_all(row, config.candidates<Word>(), [](Record<Word>) {});
  }
}

// Offers the candidates of all the cluster's blocks to this one's gatherer. The warps take the blocks in
// turn.
template <class Word>
__device__ __forceinline__ void read_cluster(const Input<Word>& input, Gatherer<Word>& gatherer,
                                             const BlockConfig& config) {
  constexpr int kInFlight = 4;
  const uint32_t block_bits = __ffs(cluster_size()) - 1, block = warp_index() & (cluster_size() - 1);
  const uint32_t thread = (warp_index() >> block_bits) * kWarpSize + lane_index(),
                 step = blockDim.x >> block_bits;
  const Record<Word>* source = in_block(config.candidates<Word>(), block);
  const uint32_t count = *in_block(&candidate_count(), block), stored = count > config.capacity ? 0 : count;
  if (thread == 0) gatherer.add_to_total(count);
  const Thresholds<Word> thresholds = Thresholds<Word>::of_block();
#pragma unroll 1
  for (uint32_t first = thread; first < stored; first += kInFlight * step) {
    Record<Word> found[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) found[i] = first + i * step < stored ? source[first + i * step] : 0;
#pragma unroll
    for (int i = 0; i < kInFlight && first + i * step < stored; ++i)
      gatherer.offer(thresholds.record_from(found[i], input), thresholds.share, config);
  }
}

// Returns this block's share of the first records. `part` is what it reads of `row`. k is at most the
// capacity and the size of the row, which is below 2^31.
template <class Word>
__device__ __forceinline__ Gathered<Word> gather_first(const Row<Word>& row, const Row<Word>& part,
                                                       uint32_t k, const BlockConfig& config) {
  Gatherer<Word> gatherer;
  collect_part(row, part, k, config);
  const auto is_sound = [&](uint32_t total) { return total >= k && total <= config.capacity; };
  // A stream passes ties up to the end of a vector.
  const auto last = [&] {
    const Record<Word> asked = Thresholds<Word>::of_block().last;
    return record_of<Word>(key_of(asked), min(index_of(asked), row.input().length) + kVectorBytes);
  };
  // The next kernel's blocks may start now. Any sooner, they would crowd the multiprocessors that are still
  // free.
  await_turn_in_chain();

  if (cluster_size() == 1) {
    __syncthreads();
  } else {
    offer_shared_to_cluster(), await_cluster();
    const bool finishes = cluster_rank() >> config.finisher_bits == 0;
    if (finishes) read_cluster(row.input(), gatherer, config);
    // A block's shared memory must last until the others have read it.
    arrive_after_reading();
    const Gathered<Word> share = finishes ? gatherer.finish_share(config, last()) : Gathered<Word>{};
    await_cluster();
    if (!finishes || is_sound(gatherer.total())) [[likely]]
      return share;
    if (cluster_rank() > 0) return {};
  }

  if (cluster_size() > 1 || !is_sound(candidate_count())) [[unlikely]] {
    // The sample has misled, so one block reads the whole row again.
    __syncthreads();
    if (threadIdx.x == 0) candidate_count() = 0;
    gatherer = {};
    collect_after_search(row, row, k, true, config);
    __syncthreads();
  }
  Record<Word>* candidates = config.candidates<Word>();
  const uint32_t count = candidate_count();
  const Thresholds<Word> thresholds = Thresholds<Word>::of_block();
#pragma unroll 1
  for (uint32_t i = threadIdx.x; i < count; i += blockDim.x)
    candidates[i] = gatherer.see(thresholds.record_from(candidates[i], row.input()));
  return gatherer.finish(candidates, count, last());
}

}  // namespace gpuops::select
