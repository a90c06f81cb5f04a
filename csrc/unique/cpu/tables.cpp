// The direct table and the hash table on the CPU. Threads share a table, and write to it only for a new key.
#include <algorithm>
#include <atomic>
#include <vector>

#include "unique/cpu/marks.h"

namespace gpuops::unique {
namespace {

// The distances of this many keys are found together, and their slots are fetched before any is needed.
constexpr int kBatch = 64;

// This loop is vectorised, which it could not be with the look-ups that follow it.
template <class Bits>
void find_distances(const TypedKeys<Bits> keys, const RankingPlan& plan, int64_t first, int size,
                    uint32_t* distances) {
  const uint32_t least = plan.least;
  for (int i = 0; i < size; ++i) distances[i] = keys.ordered_at(first + i) - least;
}

// Fills in the inverse, the counts and the first positions. `find_ranks(first, size, ranks)` ranks a batch of
// keys.
template <class FindRanks>
void tally(Context& context, int64_t length, const Results& results, FindRanks find_ranks) {
  // Each thread has tallies of its own, so fewer take part if those are many.
  const int64_t rows = results.counts || results.index ? min(*results.count, results.size) : 0;
  const int64_t parts = clamp(length / max(2 * rows, 1), 1, threads_for(length));
  std::vector<int64_t*> counts(parts, results.counts), index(parts, results.index);
  for (int64_t part = 1; part < parts; ++part) {
    if (results.counts) counts[part] = context.scratch<int64_t>(rows);
    if (results.index) index[part] = context.scratch<int64_t>(rows);
  }
  parallel_each(parts, kGrain, [&](int64_t part) {
    int64_t *const own_counts = counts[part], *const own_index = index[part];
    if (own_counts) std::fill_n(own_counts, rows, 0);
    if (own_index) std::fill_n(own_index, rows, INT64_MAX);
    // The walk goes backwards, so that the first occurrence is the last to be stored.
    const int64_t begin = part_start(length, parts, part);
    for (int64_t end = part_start(length, parts, part + 1); end > begin; end -= kBatch) {
      const int64_t first = max(end - kBatch, begin), size = end - first;
      int64_t ranks[kBatch];
      find_ranks(first, size, ranks);
      if (results.inverse) std::copy_n(ranks, size, results.inverse + first);
      for (int i = 0; own_counts && i < size; ++i) {
        if (ranks[i] < rows) ++own_counts[ranks[i]];
      }
      for (int i = size - 1; own_index && i >= 0; --i) {
        if (ranks[i] < rows) own_index[ranks[i]] = first + i;
      }
    }
  });
  parallel_each(parts > 1 ? rows : 0, parts, [&](int64_t rank) {
    for (int64_t part = 1; part < parts; ++part) {
      if (results.counts) results.counts[rank] += counts[part][rank];
      if (results.index) results.index[rank] = min(results.index[rank], index[part][rank]);
    }
  });
}

// Probes from `slot` on, and inserts the key if it is new. Returns its slot, or kNoHashSlot if the probe is
// too long.
template <class Word>
uint32_t find_slot(Word* slots, const RankingPlan& plan, uint32_t slot, Word distance) {
  if (distance == 0) return plan.slots;
  for (int probe = 0; probe < kLongestProbe; ++probe, slot = next_slot(slot, plan.slots)) {
    const std::atomic_ref<Word> held(slots[slot]);
    Word seen = held.load(std::memory_order_relaxed);
    if (seen == distance) return slot;
    if (seen == 0 && (held.compare_exchange_strong(seen, distance) || seen == distance)) return slot;
  }
  return kNoHashSlot;
}

template <class Word>
bool insert_all(const TypedKeys<Word> keys, const RankingPlan plan, const HashedKeys table) {
  Word* slots = static_cast<Word*>(table.slots);
  std::atomic<bool> all_fit = true;
  parallel_ranges(keys.length, 4, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end && all_fit; first += kBatch) {
      const int size = min(end - first, kBatch);
      Word distances[kBatch];
      uint32_t slot[kBatch];
      for (int i = 0; i < size; ++i) {
        distances[i] = keys.ordered_at(first + i) - plan.least;
        slot[i] = home_slot(distances[i], plan.slots);
      }
      for (int i = 0; i < size; ++i) __builtin_prefetch(slots + slot[i]);
      for (int i = 0; i < size; ++i) {
        slot[i] = find_slot(slots, plan, slot[i], distances[i]);
        if (slot[i] == kNoHashSlot) all_fit = false;
      }
      if (table.slot_of_key) std::copy_n(slot, size, table.slot_of_key + first);
    }
  });
  return all_fit;
}

}  // namespace

void mark_present(Context&, const FlatKeys& keys, const RankingPlan* plan, const Marks& marks) {
  visit_width(width_of(keys.dtype), [&]<class Bits>(Bits) {
    const TypedKeys<Bits> typed(keys);
    parallel_ranges(keys.length, 1, [&, words = marks.words](int64_t begin, int64_t end) {
      for (int64_t first = begin; first < end; first += kBatch) {
        const int size = min(end - first, kBatch);
        uint32_t distances[kBatch];
        find_distances(typed, *plan, first, size, distances);
        for (int i = 0; i < size; ++i) {
          const uint32_t bit = 1u << distances[i] % 32;
          const std::atomic_ref<uint32_t> word(words[distances[i] / 32]);
          if (!(word.load(std::memory_order_relaxed) & bit)) word.fetch_or(bit, std::memory_order_relaxed);
        }
      }
    });
  });
}

void write_present(Context& context, const FlatKeys& untyped, const RankingPlan* plan, const Marks& marks,
                   const Results& results) {
  visit_width(width_of(untyped.dtype), [&]<class Bits>(Bits) {
    const TypedKeys<Bits> keys(untyped);
    for_each_mark(marks, results.values ? results.size : 0, [&](int64_t distance, int64_t rank) {
      static_cast<Bits*>(results.values)[rank] = plan->key_at(keys, distance);
    });
    if (!results.has_tallies()) return;
    RankedWord* ranked = context.scratch<RankedWord>(marks.groups * Marks::kGroupWords);
    parallel_each(marks.groups, Marks::kGroupWords, [&](int64_t group) {
      uint32_t before = marks.starts[group];
      for (int64_t word = group * Marks::kGroupWords; word < (group + 1) * Marks::kGroupWords; ++word) {
        ranked[word] = {marks.words[word], before};
        before += std::popcount(marks.words[word]);
      }
    });
    tally(context, keys.length, results, [=](int64_t first, int size, int64_t* ranks) {
      uint32_t distances[kBatch];
      find_distances(keys, *plan, first, size, distances);
      for (int i = 0; i < size; ++i) ranks[i] = ranked[distances[i] / 32].rank_of(distances[i] % 32);
    });
  });
}

void fill_table(Context&, const FlatKeys& untyped, RankingPlan* plan, const HashedKeys& table) {
  visit_hashed(untyped, [&]<class Word>(const TypedKeys<Word>& keys) {
    if (!insert_all(keys, *plan, table)) return plan->give_up_hashing();
    for (uint32_t slot = 0; slot < plan->slots; ++slot) {
      if (plan->distinct == table.capacity) return plan->give_up_hashing();
      const Word distance = static_cast<const Word*>(table.slots)[slot];
      static_cast<Word*>(table.distinct)[plan->distinct] = distance;
      plan->distinct += distance != 0;
    }
  });
}

void write_hashed(Context& context, const FlatKeys& untyped, const RankingPlan* plan, const HashedKeys& table,
                  const SortedKeys& sorted, const Results& results) {
  *results.count = plan->distinct;
  visit_hashed(untyped, [&]<class Word>(const TypedKeys<Word>& keys) {
    const Word* distances =
        static_cast<const Word*>(sorted.keys.data) + (sorted.keys.length - plan->distinct);
    parallel_each(plan->distinct, 8, [&](int64_t rank) {
      const Word distance = distances[rank];
      if (results.values && rank < results.size)
        static_cast<Word*>(results.values)[rank] = plan->key_at(keys, distance);
      if (!table.ranks) return;
      table.ranks[find_slot(static_cast<Word*>(table.slots), *plan, home_slot(distance, plan->slots),
                            distance)] = rank;
    });
  });
  if (!results.has_tallies()) return;
  tally(context, untyped.length, results, [=](int64_t first, int size, int64_t* ranks) {
    for (int i = 0; i < size; ++i) ranks[i] = table.ranks[table.slot_of_key[first + i]];
  });
}

}  // namespace gpuops::unique
