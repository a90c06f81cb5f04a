// The hash table, for many copies of few enough keys. It stays in L2, so the keys are only read in order.
//
// One read inserts the keys, and notes the slot of each. The occupied slots are collected and sorted, which
// gives each slot its rank. A read of the noted slots then gives each key its rank, with no probing.
#include "device/grid/hash_table.cuh"
#include "device/warp/reduce.cuh"
#include "unique/cuda/tally.cuh"

namespace gpuops::unique {
namespace {

template <class Word>
GPUOPS_SHARES_KERNEL void insert_kernel(Shares shares, TypedKeys<Word> keys, RankingPlan* shared_plan,
                                        HashedKeys table) {
  const RankingPlan plan = *shared_plan;
  const HashTable<Word> set{static_cast<Word*>(table.slots), plan.slots};
  const auto start_probe = [&](Word key) { return set.start_probe(keys.order(key) - plan.least); };
  // The probes of a batch finish one after another, since taking them in step loses on small tables.
  const auto finish_probe = [&](uint32_t offset, typename HashTable<Word>::Probe probe) {
    const bool saw_empty_table = offset < Shares::kBatch * Shares::kThreads;
    if (saw_empty_table) set.refresh(probe);
    const auto note_slot = [&](uint32_t slot, bool is_new) {
      if (table.slot_of_key) __stcs(table.slot_of_key + shares.first() + offset, slot | is_new * kInserted);
    };
    set.insert(probe, note_slot, [&] { shared_plan->give_up_hashing(); });
  };
  // The flag is read a batch ahead, so that nothing waits for it.
  uint32_t is_hashed = plan.is_hashed;
  const auto goes_on = [&] {
    const bool was_hashed = __all_sync(kAllLanes, is_hashed);
    is_hashed = load_relaxed(reinterpret_cast<const uint32_t*>(&shared_plan->is_hashed));
    return was_hashed;
  };
  shares.for_each([&](int64_t position) { return __ldcs(keys.data + position); }, start_probe, finish_probe,
                  goes_on);
}

// A warp lists the keys of this many slots for each lane, with one atomic.
constexpr int kSlotsPerLane = 16;

template <class Word>
__global__ void collect_kernel(RankingPlan* plan, HashedKeys table) {
  if (!shuffle(plan->is_hashed, 0)) return;
  const uint32_t slots = plan->slots;
  for (int64_t first = (grid_thread_index() - lane_index()) * kSlotsPerLane; first < slots;
       first += grid_thread_count() * kSlotsPerLane) {
    Word held[kSlotsPerLane];
    uint32_t count = 0;
#pragma unroll
    for (int k = 0; k < kSlotsPerLane; ++k) {
      const uint32_t slot = first + k * kWarpSize + lane_index();
      held[k] = slot < slots ? static_cast<const Word*>(table.slots)[slot] : 0;
      count += held[k] != 0;
    }
    const uint32_t total = warp_sum(count);
    uint32_t next = shuffle(lane_index() == 0 ? atomicAdd(&plan->distinct, total) : 0, 0);
    if (next + total > table.capacity) return plan->give_up_hashing();
#pragma unroll
    for (int k = 0; k < kSlotsPerLane; ++k) {
      const uint32_t lanes = __ballot_sync(kAllLanes, held[k] != 0);
      const uint32_t own = next + __popc(lanes & lanes_below());
      if (held[k]) static_cast<Word*>(table.distinct)[own] = held[k];
      if (held[k] && table.slot_of_distinct)
        table.slot_of_distinct[own] = first + k * kWarpSize + lane_index();
      next += __popc(lanes);
    }
  }
}

template <class Word>
__global__ void rank_kernel(TypedKeys<Word> keys, const RankingPlan* on_device, HashedKeys table,
                            const Word* sorted, Order order, int64_t length, Results results) {
  const RankingPlan plan = *on_device;
  if (!plan.is_hashed) return;
  if (grid_thread_index() == 0) *results.count = plan.distinct;
  for (int64_t rank = grid_thread_index(); rank < plan.distinct; rank += grid_thread_count()) {
    const int64_t position = length - plan.distinct + rank;
    const Word distance = sorted[position];
    if (table.ranks) table.ranks[distance ? table.slot_of_distinct[order[position]] : plan.slots] = rank;
    start_row(results, rank, plan, keys, distance, distance != 0);  // No occurrence inserted the least key.
  }
}

struct HashedRanks {
  const uint32_t *source, *ranks;

  __device__ auto on_device() const {
    return [this](uint32_t slot) { return ranks[slot & ~kInserted] | slot & kInserted; };
  }
};

}  // namespace

void fill_table(Context& context, const FlatKeys& untyped, RankingPlan* plan, const HashedKeys& table) {
  const Shares shares(untyped.length);
  visit_hashed(untyped, [&]<class Word>(const TypedKeys<Word>& keys) {
    launch<insert_kernel<Word>>(context, shares.shape(), shares, keys, plan, table);
    launch<collect_kernel<Word>>(context, grid_stride_shape(ceil_div(table.most_slots, kSlotsPerLane)), plan,
                                 table);
  });
}

void write_hashed(Context& context, const FlatKeys& untyped, const RankingPlan* plan, const HashedKeys& table,
                  const SortedKeys& distances, const Results& results) {
  const int64_t length = distances.keys.length;
  if (table.ranks) ready_for_scatter(context, table.ranks, table.most_slots);
  visit_hashed(untyped, [&]<class Word>(const TypedKeys<Word>& keys) {
    launch<rank_kernel<Word>>(context, grid_stride_shape(length), keys, plan, table,
                              static_cast<const Word*>(distances.keys.data), distances.order, length,
                              results);
  });
  tally(context, untyped.length, &plan->is_hashed, HashedRanks{table.slot_of_key, table.ranks}, results);
}

}  // namespace gpuops::unique
