// The inverse, the counts and the first positions, for the two tables. Both know each key's rank by then.
//
// One read of the keys looks up their ranks. Counts and first positions are updated with atomics, behind a
// cache of hot ranks.
#pragma once

#include "device/atomic.cuh"
#include "device/block/hot_keys.cuh"
#include "unique/cuda/shares.cuh"
#include "unique/steps.h"

namespace gpuops::unique {

// Ranks and the words of a direct table are dense, so up to this many of them never collide.
constexpr int kHotSlots = 4096;
using HotNumbers = HotKeys<SlotChoice::kByLowBits>;

struct HotTallies {
  uint32_t keys[kHotSlots], counts[kHotSlots], firsts[kHotSlots];
};

// This bit of a slot or a rank marks the occurrence that inserted its key into the hash table. A count starts
// with that occurrence, so a key that occurs once costs no atomic, and takes no hot slot from a frequent one.
constexpr uint32_t kInserted = 1u << 31;

// `Ranks` has an array `source` with an element for each key, and `on_device()` maps an element to its rank.
template <class Ranks>
GPUOPS_SHARES_KERNEL void tally_kernel(Shares shares, Needed needed, Ranks ranks, Results results) {
  if (!*needed) return;
  HotTallies& own = *dynamic_shared<HotTallies>();
  const HotNumbers hot(own.keys, kHotSlots);
  const uint32_t rows = results.counts || results.index ? min(results.size, UINT32_MAX) : 0;
  if (rows) {
    hot.clear();
    for (int slot = threadIdx.x; slot < kHotSlots; slot += Shares::kThreads)
      own.counts[slot] = 0, own.firsts[slot] = UINT32_MAX;
  }
  __syncthreads();

  const auto add = [&](uint32_t rank, uint32_t count, uint32_t first) {
    if (results.counts && count) atomic_add(results.counts + rank, count);
    if (results.index)
      atomicMin(reinterpret_cast<unsigned long long*>(results.index + rank), shares.first() + first);
  };
  shares.for_each([&](int64_t position) { return ranks.source[position]; }, ranks.on_device(),
                  [&](uint32_t offset, uint32_t marked_rank) {
                    const uint32_t rank = marked_rank & ~kInserted, count = rank == marked_rank;
                    if (results.inverse) __stcs(results.inverse + shares.first() + offset, int64_t(rank));
                    if (rank >= rows) return;
                    const int slot = count ? hot.slot_of(rank) : kNoSlot;
                    if (slot == kNoSlot) return add(rank, count, offset);
                    if (results.counts) atomicAdd(own.counts + slot, 1);
                    if (results.index) atomicMin(own.firsts + slot, offset);
                  });
  __syncthreads();
  if (rows) hot.for_each([&](int slot, uint32_t rank) { add(rank, own.counts[slot], own.firsts[slot]); });
}

template <class Ranks>
void tally(Context& context, int64_t length, Needed needed, const Ranks& ranks, const Results& results) {
  const Shares shares(length);
  if (results.has_tallies())
    launch<tally_kernel<Ranks>>(context, shares.shape(sizeof(HotTallies)), shares, needed, ranks, results);
}

// Writes a distinct key, and the values that its count and its first position start from.
template <class Bits>
__device__ void start_row(const Results& results, int64_t rank, const RankingPlan& plan,
                          const TypedKeys<Bits>& keys, Register<Bits> distance, int64_t count = 0) {
  if (rank >= results.size) return;
  if (results.values) static_cast<Bits*>(results.values)[rank] = plan.key_at(keys, distance);
  if (results.counts) results.counts[rank] = count;
  if (results.index) results.index[rank] = INT64_MAX;
}

}  // namespace gpuops::unique
