// The probes of the cache of hot keys, and of the table of sums that is built on it.
#include "device/block/shared_table.cuh"
#include "device/launch.cuh"
#include "probes.h"

namespace probes {
namespace {

constexpr int kThreads = 256;

// One block looks up every key, and then lists the key of each taken slot, plus 1.
template <SlotChoice kChoice>
__global__ void slots_kernel(const int64_t* keys, int count, int slots, int64_t* slot_of_key, int64_t* tags) {
  const HotKeys<kChoice> hot(dynamic_shared<char>(), slots);
  hot.clear();
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += kThreads) slot_of_key[i] = hot.slot_of(keys[i]);
  __syncthreads();
  hot.for_each([&](int slot, uint32_t key) { tags[slot] = int64_t(key) + 1; });
}

PROBE(hot_keys) {
  const int count = a.numbers[0], slots = a.numbers[1];
  visit_flag(a.numbers[2], [&](auto is_hashed) {
    launch<slots_kernel<is_hashed ? SlotChoice::kByHash : SlotChoice::kByLowBits>>(
        context, {1, kThreads, slots * HotKeys<>::kBytesPerSlot}, a.as<int64_t>(0), count, slots,
        a.as<int64_t>(1), a.as<int64_t>(2));
  });
}

template <class Count, class Sum>
__global__ void sums_kernel(const int64_t* bins, const int64_t* amounts, int count, TableShape<Count> shape,
                            Sum* sums) {
  SharedTable<Count, Sum> table(shape, sums);
  table.clear();
  __syncthreads();
  for (int64_t i = grid_thread_index(); i < count; i += grid_thread_count()) table.add(bins[i], amounts[i]);
  table.finish();
  __syncthreads();
  table.flush();
}

// The numbers are those of the amounts, of the bins, and of the copies. With 0 copies, the table is a cache.
template <class Count, class Sum>
void sum_by_bin(Context& context, const Arguments& a) {
  constexpr int kBlocks = 3, kBytes = 48 * 1024;
  const int count = a.numbers[0], bins = a.numbers[1], copies = a.numbers[2];
  const auto shape = copies ? TableShape<Count>::whole(bins, copies, kBytes)
                            : TableShape<Count>::cache(count / kBlocks, kBytes);
  launch<sums_kernel<Count, Sum>>(context, {kBlocks, kThreads, shape.bytes()}, a.as<int64_t>(0),
                                  a.as<int64_t>(1), count, shape, a.as<Sum>(2));
}

PROBE(table_of_uint32) { sum_by_bin<uint32_t, int64_t>(context, a); }
PROBE(table_of_uint64) { sum_by_bin<uint64_t, uint64_t>(context, a); }
PROBE(table_of_double) { sum_by_bin<double, float>(context, a); }

}  // namespace
}  // namespace probes
