// The direct table: a bit for each value of a narrow range, which stays in L2.
//
// One read of the keys sets their bits. Once the bits are counted, the set ones are the distinct keys in
// order, and a key's rank is the number of bits below its own. Nothing is sorted.
#include "unique/cuda/marks.cuh"
#include "unique/cuda/tally.cuh"

namespace gpuops::unique {
namespace {

// Most keys find their bit set. The rest would queue on a few words, so a block first collects hot words.
template <class Bits>
GPUOPS_SHARES_KERNEL void mark_kernel(Shares shares, TypedKeys<Bits> keys, const RankingPlan* plan,
                                      uint32_t* words) {
  if (!plan->is_direct) return;
  __shared__ __align__(kVectorBytes) uint32_t hot_numbers[kHotSlots];
  __shared__ uint32_t hot_words[kHotSlots];
  const HotNumbers hot(hot_numbers, kHotSlots);
  hot.clear();
  for (int slot = threadIdx.x; slot < kHotSlots; slot += Shares::kThreads) hot_words[slot] = 0;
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
                    const int slot = hot.slot_of(number);
                    if (slot == kNoSlot) return void(atomicOr(words + number, bit));
                    uint32_t* own = hot_words + slot;
                    if (!(*static_cast<volatile uint32_t*>(own) & bit)) atomicOr(own, bit);
                  });
  __syncthreads();
  hot.for_each([&](int slot, uint32_t number) { atomicOr(words + number, hot_words[slot]); });
}

// Writes the distinct keys, and if `ranked` is not null, the words in which `tally` looks up ranks.
template <class Bits>
__global__ __launch_bounds__(MarkGroup::kThreads) void present_kernel(TypedKeys<Bits> keys,
                                                                      const RankingPlan* on_device,
                                                                      Marks marks, RankedWord* ranked,
                                                                      Results results) {
  __shared__ MarkGroup own;
  __shared__ uint16_t offsets[Marks::kGroupSize];
  const RankingPlan plan = *on_device;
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
  const RankingPlan* plan;
  const RankedWord* ranked;

  __device__ auto on_device() const {
    return [this, least = Register<Bits>(plan->least)](Bits key) {
      const uint32_t distance = order(key) - least;
      return RankedWord(ranked[distance / 32]).rank_of(distance % 32);
    };
  }
};

}  // namespace

void mark_present(Context& context, const FlatKeys& keys, const RankingPlan* plan, const Marks& marks) {
  const Shares shares(keys.length);
  visit_width(width_of(keys.dtype), [&]<class Bits>(Bits) {
    launch<mark_kernel<Bits>>(context, shares.shape(), shares, TypedKeys<Bits>(keys), plan, marks.words);
  });
}

void write_present(Context& context, const FlatKeys& untyped, const RankingPlan* plan, const Marks& marks,
                   const Results& results) {
  RankedWord* ranked =
      results.has_tallies() ? context.scratch<RankedWord>(marks.groups * Marks::kGroupWords) : nullptr;
  visit_width(width_of(untyped.dtype), [&]<class Bits>(Bits) {
    const TypedKeys<Bits> keys(untyped);
    launch<present_kernel<Bits>>(context, MarkGroup::shape(marks), keys, plan, marks, ranked, results);
    tally(context, keys.length, &plan->is_direct, DirectRanks<Bits>{keys.data, keys.order, plan, ranked},
          results);
  });
}

}  // namespace gpuops::unique
