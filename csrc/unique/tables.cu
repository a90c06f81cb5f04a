// The direct table and the hash table. Both stay in L2, so that the keys are only ever read in order.
#include "device/atomic.cuh"
#include "device/warp/reduce.cuh"
#include "unique/marks.cuh"
#include "unique/shares.cuh"

namespace gpuops::unique {
namespace {

// Slots for a block's own copies of words in global memory. Each belongs to the first number that reaches it,
// which a frequent key's most likely is, so that its atomics stay on the chip.
struct HotSlots {
  static constexpr int kSlots = 4096;
  static constexpr uint32_t kFree = UINT32_MAX;

  uint32_t owners[kSlots];

  __device__ bool claims(uint32_t number) {
    uint32_t owner = *static_cast<volatile uint32_t*>(owners + number % kSlots);
    if (owner == kFree) owner = atomicCAS(owners + number % kSlots, kFree, number);
    return owner == number || owner == kFree;
  }
};

struct HotRanks : HotSlots {
  uint32_t counts[kSlots], firsts[kSlots];
};

struct HotMarks : HotSlots {
  uint32_t words[kSlots];
};

// Marks the slot or rank of the key that put itself into the hash table. Its count starts with it, so a key
// that occurs once costs no atomic, and takes no hot slot from a frequent one.
constexpr uint32_t kFounder = 1u << 31;

// Fills in the inverse, the counts and the first positions, given each key's rank.
template <class Ranks>
GPUOPS_SHARES_KERNEL void tally_kernel(Shares shares, Needed needed, Ranks ranks, Results results) {
  if (!*needed) return;
  HotRanks& hot = *dynamic_shared<HotRanks>();
  const uint32_t rows = results.counts || results.index ? min(results.size, UINT32_MAX) : 0;
  for (int slot = threadIdx.x; rows && slot < hot.kSlots; slot += Shares::kThreads)
    hot.owners[slot] = hot.firsts[slot] = hot.kFree, hot.counts[slot] = 0;
  __syncthreads();

  const auto add = [&](uint32_t rank, uint32_t count, uint32_t first) {
    if (results.counts && count) atomic_add(results.counts + rank, count);
    if (results.index)
      atomicMin(reinterpret_cast<unsigned long long*>(results.index + rank), shares.first() + first);
  };
  shares.for_each([&](int64_t position) { return ranks.source[position]; }, ranks.on_device(),
                  [&](uint32_t offset, uint32_t marked_rank) {
                    const uint32_t rank = marked_rank & ~kFounder, count = rank == marked_rank;
                    if (results.inverse) __stcs(results.inverse + shares.first() + offset, int64_t(rank));
                    if (rank >= rows) return;
                    if (count == 0 || !hot.claims(rank)) return add(rank, count, offset);
                    if (results.counts) atomicAdd(hot.counts + rank % hot.kSlots, 1);
                    if (results.index) atomicMin(hot.firsts + rank % hot.kSlots, offset);
                  });
  __syncthreads();
  for (int slot = threadIdx.x; rows && slot < hot.kSlots; slot += Shares::kThreads) {
    if (hot.owners[slot] != hot.kFree) add(hot.owners[slot], hot.counts[slot], hot.firsts[slot]);
  }
}

template <class Ranks>
void tally(Context& context, int64_t length, Needed needed, const Ranks& ranks, const Results& results) {
  const Shares shares(length);
  if (results.has_tallies())
    launch<tally_kernel<Ranks>>(context, shares.shape(sizeof(HotRanks)), shares, needed, ranks, results);
}

// Writes a distinct key, and readies its tallies.
template <class Bits>
__device__ void start_row(const Results& results, int64_t rank, const Plan& plan, const KeysOf<Bits>& keys,
                          Register<Bits> distance, int64_t count = 0) {
  if (rank >= results.size) return;
  if (results.values) static_cast<Bits*>(results.values)[rank] = plan.key_at(keys, distance);
  if (results.counts) results.counts[rank] = count;
  if (results.index) results.index[rank] = INT64_MAX;
}

// The direct table.

template <class Bits>
GPUOPS_SHARES_KERNEL void mark_kernel(Shares shares, KeysOf<Bits> keys, const Plan* plan, uint32_t* words) {
  if (!plan->is_direct) return;
  __shared__ HotMarks hot;
  for (int slot = threadIdx.x; slot < hot.kSlots; slot += Shares::kThreads)
    hot.owners[slot] = hot.kFree, hot.words[slot] = 0;
  __syncthreads();
  const Register<Bits> least = plan->least;
  struct Seen {
    uint32_t distance, word;
  };
  shares.for_each([&](int64_t position) { return keys.data[position]; },
                  [&](Bits key) {
                    const uint32_t distance = keys.order(key) - least;
                    return Seen{distance, words[distance / 32]};
                  },
                  [&](uint32_t, Seen seen) {
                    const uint32_t number = seen.distance / 32, bit = 1u << seen.distance % 32;
                    if (seen.word & bit) return;
                    if (!hot.claims(number)) return void(atomicOr(words + number, bit));
                    uint32_t* own = hot.words + number % hot.kSlots;
                    if (!(*static_cast<volatile uint32_t*>(own) & bit)) atomicOr(own, bit);
                  });
  __syncthreads();
  for (int slot = threadIdx.x; slot < hot.kSlots; slot += Shares::kThreads) {
    if (hot.words[slot]) atomicOr(words + hot.owners[slot], hot.words[slot]);
  }
}

template <class Bits>
__global__ __launch_bounds__(MarkGroup::kThreads) void present_kernel(KeysOf<Bits> keys,
                                                                      const Plan* on_device, Marks marks,
                                                                      RankedWord* ranked, Results results) {
  __shared__ MarkGroup own;
  __shared__ uint16_t offsets[Marks::kGroupSize];
  const Plan plan = *on_device;
  for (int64_t group = blockIdx.x; plan.is_direct && group * Marks::kGroupSize < plan.range;
       group += gridDim.x) {
    const int64_t start = marks.starts[group];
    const int count = own.load(marks, group);
    if (ranked && threadIdx.x < Marks::kGroupWords) {
      const RankedWord word = own.words[threadIdx.x];
      ranked[group * Marks::kGroupWords + threadIdx.x] = {word.marks, uint32_t(start + word.before)};
    }
    if (count > 0) own.list(offsets);
    for (int i = threadIdx.x; i < count; i += MarkGroup::kThreads)
      start_row(results, start + i, plan, keys, group * Marks::kGroupSize + offsets[i]);
  }
}

template <class Bits>
struct DirectRanks {
  const Bits* source;
  KeyOrder<Bits> order;
  const Plan* plan;
  const RankedWord* ranked;

  __device__ auto on_device() const {
    return [this, least = Register<Bits>(plan->least)](Bits key) {
      const uint32_t distance = order(key) - least;
      return RankedWord(ranked[distance / 32]).rank_of(distance % 32);
    };
  }
};

// The hash table, with linear probing. A slot is written once, so what a cache holds of it is free or right.

template <class Word>
GPUOPS_SHARES_KERNEL void insert_kernel(Shares shares, KeysOf<Word> keys, Plan* shared_plan,
                                        HashTable table) {
  const Plan plan = *shared_plan;
  Word* slots = static_cast<Word*>(table.slots);
  struct Probe {
    Word distance, held;
    uint32_t slot;
  };
  const auto start_probe = [&](Word key) {
    const Word distance = keys.order(key) - plan.least;
    const uint32_t slot = distance ? plan.first_slot(hash(distance)) : plan.slots;
    return Probe{distance, distance ? slots[slot] : 0, slot};
  };
  // One probe after another, since taking a batch's in step loses on small tables.
  const auto finish_probe = [&](uint32_t offset, Probe probe) {
    // The first batch saw an empty table. Without a second look, every warp would claim each frequent key.
    if (offset < Shares::kBatch * Shares::kThreads && probe.held == 0 && probe.distance != 0)
      probe.held = load_relaxed(slots + probe.slot);
    bool is_founder = false;
    for (int steps = 0; probe.held != probe.distance;) {
      // All lanes walk to a free slot before any claims one, so that the warp waits for one atomic.
      const uint32_t walking = __activemask();
      while (probe.held != 0 && probe.held != probe.distance && ++steps < kLongestProbe)
        probe.held = slots[probe.slot = plan.next_slot(probe.slot)];
      __syncwarp(walking);
      if (steps == kLongestProbe) return shared_plan->give_up_hashing();
      if (probe.held != 0) break;
      const Peers peers(probe.slot);
      if (peers.is_leader()) {
        const Word before =
            atomicCAS(reinterpret_cast<AtomicWord<Word>*>(slots + probe.slot), 0, probe.distance);
        is_founder = before == 0;
        probe.held = is_founder ? probe.distance : before;
      }
      probe.held = __shfl_sync(peers.lanes, probe.held, peers.leader());
    }
    if (table.slot_of_key)
      __stcs(table.slot_of_key + shares.first() + offset, probe.slot | is_founder * kFounder);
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

// A warp lists the keys in a stretch of slots, with one atomic.
constexpr int kSlotsPerLane = 16;

template <class Word>
__global__ void collect_kernel(Plan* plan, HashTable table) {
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
      if (held[k]) static_cast<Word*>(table.found)[own] = held[k];
      if (held[k] && table.slot_of_found) table.slot_of_found[own] = first + k * kWarpSize + lane_index();
      next += __popc(lanes);
    }
  }
}

template <class Word>
__global__ void rank_kernel(KeysOf<Word> keys, const Plan* on_device, HashTable table, const Word* sorted,
                            Order order, int64_t length, Results results) {
  const Plan plan = *on_device;
  if (!plan.is_hashed) return;
  if (grid_thread_index() == 0) *results.count = plan.distinct;
  for (int64_t rank = grid_thread_index(); rank < plan.distinct; rank += grid_thread_count()) {
    const int64_t place = length - plan.distinct + rank;
    const Word distance = sorted[place];
    if (table.ranks) table.ranks[distance ? table.slot_of_found[order[place]] : plan.slots] = rank;
    start_row(results, rank, plan, keys, distance, distance != 0);  // The least key has no founder.
  }
}

struct HashedRanks {
  const uint32_t *source, *ranks;

  __device__ auto on_device() const {
    return [this](uint32_t slot) { return ranks[slot & ~kFounder] | slot & kFounder; };
  }
};

}  // namespace

void mark_present(Context& context, const Keys& keys, const Plan* plan, const Marks& marks) {
  const Shares shares(keys.length);
  visit_width(width_of(keys.dtype), [&]<class Bits>(Bits) {
    launch<mark_kernel<Bits>>(context, shares.shape(), shares, KeysOf<Bits>(keys), plan, marks.words);
  });
}

void write_present(Context& context, const Keys& untyped, const Plan* plan, const Marks& marks,
                   const Results& results) {
  RankedWord* ranked =
      results.has_tallies() ? context.scratch<RankedWord>(marks.groups * Marks::kGroupWords) : nullptr;
  visit_width(width_of(untyped.dtype), [&]<class Bits>(Bits) {
    const KeysOf<Bits> keys(untyped);
    launch<present_kernel<Bits>>(context, MarkGroup::shape(marks), keys, plan, marks, ranked, results);
    tally(context, keys.length, &plan->is_direct, DirectRanks<Bits>{keys.data, keys.order, plan, ranked},
          results);
  });
}

void fill_table(Context& context, const Keys& untyped, Plan* plan, const HashTable& table) {
  const Shares shares(untyped.length);
  visit_hashed(untyped, [&]<class Word>(const KeysOf<Word>& keys) {
    launch<insert_kernel<Word>>(context, shares.shape(), shares, keys, plan, table);
    launch<collect_kernel<Word>>(context, grid_stride_shape(ceil_div(table.most_slots, kSlotsPerLane)), plan,
                                 table);
  });
}

void write_hashed(Context& context, const Keys& untyped, const Plan* plan, const HashTable& table,
                  const void* sorted, Order order, int64_t length, const Results& results) {
  if (table.ranks) ready_for_scatter(context, table.ranks, table.most_slots);
  visit_hashed(untyped, [&]<class Word>(const KeysOf<Word>& keys) {
    launch<rank_kernel<Word>>(context, grid_stride_shape(length), keys, plan, table,
                              static_cast<const Word*>(sorted), order, length, results);
  });
  tally(context, untyped.length, &plan->is_hashed, HashedRanks{table.slot_of_key, table.ranks}, results);
}

}  // namespace gpuops::unique
