// Tests elements for membership in a set. search/members.h has the rules that this shares with the GPU.
//
// One thread builds the set, and all threads look up elements. Both go a batch at a time, and first prefetch
// the batch's slots, since a large set misses the cache.
#include <algorithm>

#include "core/method.h"
#include "host/threads.h"
#include "search/members.h"

namespace gpuops::search {
namespace {

constexpr int kBatch = 64;

// Calls `visit(keys, size)` with batches of the keys that the set must hold.
template <class Bits, class Visit>
void for_each_test_batch(const Members<Bits>& job, Visit visit) {
  for (int64_t first = 0; first < job.test.length; first += kBatch) {
    Register<Bits> keys[kBatch];
    int size = 0;
    for (int64_t i = first; i < min(first + kBatch, job.test.length); ++i) {
      const auto [key, is_member] = job.test_key(job.test_bits(i));
      keys[size] = key, size += is_member;
    }
    visit(keys, size);
  }
}

// `look_up(keys, size, found)` takes the keys of one batch of elements.
template <class Bits, class LookUp>
void write_results(const Members<Bits>& shared_job, LookUp shared_look_up) {
  parallel_ranges(shared_job.elements.length, 2, [&](int64_t first, int64_t end) {
    // The compiler would have to assume that the bytes of the results overwrite anything that is not local.
    const Members<Bits> job = shared_job;
    const LookUp look_up = shared_look_up;
    for (; first < end; first += kBatch) {
      const int size = min(end - first, kBatch);
      Register<Bits> keys[kBatch];
      uint8_t found[kBatch];
      for (int i = 0; i < size; ++i)
        keys[i] = job.key_of(static_cast<const Bits*>(job.elements.data)[first + i]);
      look_up(keys, size, found);
      for (int i = 0; i < size; ++i) job.results[first + i] = job.result(first + i, found[i]);
    }
  });
}

template <class T>
T* cleared_scratch(Context& context, int64_t count) {
  T* data = context.scratch<T>(count);
  std::fill_n(data, count, 0);
  return data;
}

template <class Bits, class Word>
void look_up_in_bitmap(Context& context, const Members<Bits>& job, Word least, Word span) {
  const Bitmap<Word> bitmap{cleared_scratch<uint32_t>(context, span / 32 + 1), least, span};
  for_each_test_batch(job, [&](const Word* keys, int size) {
    for (int i = 0; i < size; ++i) *bitmap.word_of(keys[i]) |= bitmap.bit_of(keys[i]);
  });
  write_results(job, [bitmap](const Word* keys, int size, uint8_t* found) {
    for (int i = 0; i < size; ++i) found[i] = bitmap.contains(keys[i]);
  });
}

// Linear probing. A free slot holds 0, so the slot after the last says whether the set has that key.
template <class Word>
struct Table {
  Word* slots;
  uint32_t size;

  // Calls `visit(i, slot, key)` with the slot that holds the i-th key, or the free one at which its probe
  // ends.
  template <class Job, class Visit>
  void probe(const Job& job, const Word* keys, int count, Visit visit) const {
    uint32_t homes[kBatch];
    for (int i = 0; i < count; ++i) homes[i] = home_slot(job.scrambled(keys[i]), size);
    for (int i = 0; i < count; ++i) __builtin_prefetch(slots + homes[i]);
    for (int i = 0; i < count; ++i) {
      uint32_t slot = homes[i];
      // One test for both ends of a probe is one branch, which mostly goes the same way.
      while (min(slots[slot], slots[slot] ^ keys[i]) != 0) slot = next_slot(slot, size);
      keys[i] ? visit(i, slots[slot], keys[i]) : visit(i, slots[size], 1);
    }
  }
};

template <class Bits>
void look_up_in_table(Context& context, const Members<Bits>& job) {
  using Word = Register<Bits>;
  // A sparse table has few collisions, and so few mispredictions. It pays while it stays in the cache.
  constexpr int64_t kSlotsPerKey = 32, kSlotsInCache = (256 << 10) / sizeof(Word);
  const int64_t count = job.test.length;
  const uint32_t size = max(3 * count, min(kSlotsPerKey * count, kSlotsInCache)) + 1;
  const Table<Word> table{cleared_scratch<Word>(context, size + 1), size};
  for_each_test_batch(job, [&](const Word* keys, int count) {
    table.probe(job, keys, count, [](int, Word& slot, Word key) { slot = key; });
  });
  write_results(job, [table, job](const Word* keys, int count, uint8_t* found) {
    table.probe(job, keys, count, [&](int i, Word held, Word key) { found[i] = held == key; });
  });
}

void look_up_by_best_method(Context& context, const Membership& membership) {
  for_each_piece(context, membership, [&]<class Bits>(const Members<Bits>& job) {
    using Word = Register<Bits>;
    Word least = ~Word(0), greatest = 0;
    for_each_test_batch(job, [&](const Word* keys, int size) {
      for (int i = 0; i < size; ++i) least = min(least, keys[i]), greatest = max(greatest, keys[i]);
    });
    // A bitmap may be as large as the hash table would be, or as the cache if the elements repay clearing it.
    constexpr int64_t kBitsPerKey = 128, kBitsInCache = 8 << 20;
    const Word span = greatest - least;
    const uint64_t most_bits =
        max(kBitsPerKey * job.test.length, min(kBitsPerKey * job.elements.length, kBitsInCache));
    if (span < most_bits && prefers("isin.bitmap", true)) return look_up_in_bitmap(context, job, least, span);
    settle_for("isin.hash_table");
    look_up_in_table(context, job);
  });
}

}  // namespace

GPUOPS_EXPORT(find_members, look_up_by_best_method);

}  // namespace gpuops::search
