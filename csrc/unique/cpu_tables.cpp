// The survey and the two tables on the CPU. Threads share a table, and write to it only for a new key.
#include <algorithm>
#include <atomic>
#include <vector>

#include "unique/cpu_marks.h"

namespace gpuops::unique {
namespace {

// Keys whose slots are fetched together, before any is needed.
constexpr int kBatch = 64;

template <class Bits>
Survey survey_of(const KeysOf<Bits> keys, int64_t begin, int64_t end) {
  using Word = Register<Bits>;
  Survey survey{};
  Word least = keys.kPlaceOfNan, greatest = 0;
  for (int64_t first = begin; first < end; first += kBatch) {
    const int size = min(end - first, kBatch);
    uint32_t hashes[kBatch];
    Word zeros = 0, nans = 0;
    for (int i = 0; i < size; ++i) {
      const Word place = keys.place(first + i);
      least = min(least, place), greatest = max(greatest, place);
      zeros += place == keys.order.sign, nans += place == keys.kPlaceOfNan;
      if constexpr (sizeof(Bits) > 2) hashes[i] = hash(place);
    }
    for (int i = 0; sizeof(Bits) > 2 && i < size; ++i) {
      if (uint32_t& bin = survey.sketch[hashes[i] % Survey::kBins]; hashes[i] > bin) bin = hashes[i];
    }
    const auto note_first = [&](Least which, Word place) {
      for (int64_t i = first; !survey.inverted[which]; ++i)
        survey.inverted[which] = keys.place(i) == place ? ~i : 0;
    };
    if (zeros) note_first(kPositionOfZero, keys.order.sign);
    if (nans) note_first(kPositionOfNan, keys.kPlaceOfNan);
  }
  survey.inverted[kPlace] = ~uint64_t(least), survey.inverted[kInvertedPlace] = greatest;
  return survey;
}

// Fills in the inverse, the counts and the first positions, given each key's rank.
template <class RankOf>
void tally(Context& context, int64_t length, const Results& results, RankOf rank_of) {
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
    // Backwards, so that the first occurrence is the last to be stored.
    const int64_t begin = part_start(length, parts, part);
    for (int64_t end = part_start(length, parts, part + 1); end > begin; end -= kBatch) {
      const int64_t first = max(end - kBatch, begin), size = end - first;
      int64_t ranks[kBatch];
      for (int i = 0; i < size; ++i) ranks[i] = rank_of(first + i);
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

// The slot of a key, which is added if it is new. Beyond the least key's, if the probe is too long.
template <class Word>
uint32_t find_slot(Word* slots, const Plan& plan, uint32_t slot, Word distance) {
  if (distance == 0) return plan.slots;
  for (int probe = 0; probe < kLongestProbe; ++probe, slot = plan.next_slot(slot)) {
    const std::atomic_ref<Word> held(slots[slot]);
    Word seen = held.load(std::memory_order_relaxed);
    if (seen == distance) return slot;
    if (seen == 0 && (held.compare_exchange_strong(seen, distance) || seen == distance)) return slot;
  }
  return UINT32_MAX;
}

template <class Word>
bool insert_all(const KeysOf<Word> keys, const Plan plan, const HashTable table) {
  Word* slots = static_cast<Word*>(table.slots);
  std::atomic<bool> has_room = true;
  parallel_ranges(keys.length, 4, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end && has_room; first += kBatch) {
      const int size = min(end - first, kBatch);
      Word distances[kBatch];
      uint32_t slot[kBatch];
      for (int i = 0; i < size; ++i) {
        distances[i] = keys.place(first + i) - plan.least;
        slot[i] = plan.first_slot(hash(distances[i]));
      }
      for (int i = 0; i < size; ++i) __builtin_prefetch(slots + slot[i]);
      for (int i = 0; i < size; ++i) {
        slot[i] = find_slot(slots, plan, slot[i], distances[i]);
        if (slot[i] == UINT32_MAX) has_room = false;
      }
      if (table.slot_of_key) std::copy_n(slot, size, table.slot_of_key + first);
    }
  });
  return has_room;
}

}  // namespace

Plan* survey(Context& context, const Keys& keys, const Limits& limits, Needed must_sort,
             Mailbox<Plan>* for_host) {
  const int parts = threads_for(keys.length);
  std::vector<Survey> surveys(parts);
  visit_width(width_of(keys.dtype), [&]<class Bits>(Bits) {
    parallel_each(parts, kGrain, [&](int64_t part) {
      surveys[part] = survey_of(KeysOf<Bits>(keys), part_start(keys.length, parts, part),
                                part_start(keys.length, parts, part + 1));
    });
  });
  Survey whole{};
  for (const Survey& part : surveys) {
    for (int i = 0; i < kLeasts; ++i) whole.inverted[i] = max(whole.inverted[i], part.inverted[i]);
    for (int i = 0; i < Survey::kBins; ++i) whole.sketch[i] = max(whole.sketch[i], part.sketch[i]);
  }
  float gaps = 0;
  for (const uint32_t hash : whole.sketch) gaps += Survey::gap_to_top(hash);
  Plan* plan = context.scratch<Plan>(1);
  *plan = make_plan(whole, gaps, limits, is_float(keys.dtype) && !keys.equal_nan, must_sort && *must_sort);
  if (for_host) for_host->post(*plan);
  return plan;
}

void post_plan(Context&, const Plan* plan, Mailbox<Plan>* mailbox) { mailbox->post(*plan); }

void mark_present(Context&, const Keys& keys, const Plan* plan, const Marks& marks) {
  visit_width(width_of(keys.dtype), [&]<class Bits>(Bits) {
    parallel_each(keys.length, 1, [keys = KeysOf<Bits>(keys), least = plan->least, marks](int64_t i) {
      const uint32_t distance = keys.place(i) - least, bit = 1u << distance % 32;
      const std::atomic_ref<uint32_t> word(marks.words[distance / 32]);
      if (!(word.load(std::memory_order_relaxed) & bit)) word.fetch_or(bit, std::memory_order_relaxed);
    });
  });
}

void write_present(Context& context, const Keys& untyped, const Plan* plan, const Marks& marks,
                   const Results& results) {
  visit_width(width_of(untyped.dtype), [&]<class Bits>(Bits) {
    const KeysOf<Bits> keys(untyped);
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
    tally(context, keys.length, results, [=, least = plan->least](int64_t i) {
      const uint32_t distance = keys.place(i) - least;
      return ranked[distance / 32].rank_of(distance % 32);
    });
  });
}

void fill_table(Context&, const Keys& untyped, Plan* plan, const HashTable& table) {
  visit_hashed(untyped, [&]<class Word>(const KeysOf<Word>& keys) {
    if (!insert_all(keys, *plan, table)) return plan->give_up_hashing();
    for (uint32_t slot = 0; slot < plan->slots; ++slot) {
      if (plan->distinct == table.capacity) return plan->give_up_hashing();
      const Word distance = static_cast<const Word*>(table.slots)[slot];
      static_cast<Word*>(table.found)[plan->distinct] = distance;
      plan->distinct += distance != 0;
    }
  });
}

void write_hashed(Context& context, const Keys& untyped, const Plan* plan, const HashTable& table,
                  const void* sorted, Order, int64_t length, const Results& results) {
  *results.count = plan->distinct;
  visit_hashed(untyped, [&]<class Word>(const KeysOf<Word>& keys) {
    const Word* distances = static_cast<const Word*>(sorted) + (length - plan->distinct);
    parallel_each(plan->distinct, 8, [&](int64_t rank) {
      const Word distance = distances[rank];
      if (results.values && rank < results.size)
        static_cast<Word*>(results.values)[rank] = plan->key_at(keys, distance);
      if (!table.ranks) return;
      table.ranks[find_slot(static_cast<Word*>(table.slots), *plan, plan->first_slot(hash(distance)),
                            distance)] = rank;
    });
  });
  if (results.has_tallies())
    tally(context, untyped.length, results, [=](int64_t i) { return table.ranks[table.slot_of_key[i]]; });
}

}  // namespace gpuops::unique
