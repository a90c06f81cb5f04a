// The probes of the hash table.
#include "device/grid/hash_table.cuh"
#include "device/launch.cuh"
#include "probes.h"

namespace probes {
namespace {

template <class Key>
__global__ void insert_kernel(HashTable<Key> table, const int64_t* keys, int64_t count, int64_t* slots,
                              int64_t* are_new) {
  for (int64_t i = grid_thread_index(); i < count; i += grid_thread_count()) {
    auto probe = table.start_probe(keys[i]);
    if (i % 2) table.refresh(probe);
    table.insert(
        probe, [&](uint32_t slot, bool is_new) { slots[i] = slot, are_new[i] = is_new; },
        [&] { slots[i] = -1; });
  }
}

template <class Key>
__global__ void find_kernel(HashTable<Key> table, const int64_t* keys, int64_t count, int64_t* slots) {
  for (int64_t i = grid_thread_index(); i < count; i += grid_thread_count())
    slots[i] = int32_t(table.find(table.start_probe(keys[i])));
}

// Inserts the first tensor and finds the second. The numbers are their lengths, the size, and the bits of a
// key.
PROBE(hash_table) {
  const int64_t inserted = a.numbers[0], sought = a.numbers[1], size = a.numbers[2];
  visit_flag(a.numbers[3] == 64, [&](auto is_wide) {
    using Key = std::conditional_t<is_wide, uint64_t, uint32_t>;
    const HashTable<Key> table{cleared_scratch<Key>(context, size), uint32_t(size)};
    launch<insert_kernel<Key>>(context, grid_stride_shape(inserted), table, a.as<int64_t>(0), inserted,
                               a.as<int64_t>(2), a.as<int64_t>(3));
    launch<find_kernel<Key>>(context, grid_stride_shape(sought), table, a.as<int64_t>(1), sought,
                             a.as<int64_t>(4));
  });
}

}  // namespace
}  // namespace probes
