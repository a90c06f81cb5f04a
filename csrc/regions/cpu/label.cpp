// Labels regions by union-find over the runs of regions/runs.h.
//
// Each thread joins the runs within its own part of the batch, and one thread then joins the runs across the
// seams. A parent always comes before its child, so one pass in order gives every run its region's number.
#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>
#include <vector>

#include "host/threads.h"
#include "regions/runs.h"

namespace gpuops::regions {
namespace {

// The bits and the runs of a batch of this size stay in the cache from one step to the next.
constexpr int64_t kBatchPixels = 1 << 22;

template <class Bits>
void find_runs(const Pixels<Bits>& pixels, const Runs& runs) {
  parallel_each(runs.word_count(), kWordBits, [&](int64_t word) {
    const int64_t first = word * kWordBits;
    Vec<Bits, kWordBits> values{};
    if (first + kWordBits <= runs.pixels) {
      std::memcpy(&values, pixels.data + first, sizeof(values));
    } else {
      std::copy(pixels.data + first, pixels.data + runs.pixels, values.elements);
    }
    runs.set_word(word, classify(pixels, values, word ? pixels.data[first - 1] : Bits(0)));
  });
  std::exclusive_scan(runs.starts.before, runs.starts.before + runs.word_count(), runs.starts.before, 0u);
}

// Rem's algorithm: the later of two runs takes the other's parent at each step of the climb.
void join(uint32_t* parents, uint32_t a, uint32_t b) {
  while (parents[a] != parents[b]) {
    if (parents[a] < parents[b]) std::swap(a, b);
    const uint32_t parent = std::exchange(parents[a], parents[b]);
    if (parent == a) return;
    a = parent;
  }
}

// Calls `visit(later, earlier)` with the two runs of each contact in the words from `begin` to `end`.
template <class Bits, class Visit>
void for_each_contact(const Pixels<Bits>& pixels, const Runs& runs, int64_t begin, int64_t end, Visit visit) {
  for (int64_t word = begin; word < end; ++word) {
    const bool follows_a_run = word > 0 && runs.nonzero[word - 1] >> (kWordBits - 1);
    if (!runs.nonzero[word] && !follows_a_run) continue;
    runs.for_each_direction(word, [&](Contacts contacts) {
      for_each_bit(contacts.mask, [&](int bit) {
        const uint32_t later = contacts.own + bit, earlier = contacts.other + bit;
        if (pixels.is_bool() || pixels.are_equal(later, earlier))
          visit(runs.run_at(later), runs.run_at(earlier));
      });
    });
  }
}

// A part is a range of words, and owns the runs that start in it.
template <class Bits>
void join_runs(const Pixels<Bits>& pixels, const Runs& runs, uint32_t* parents) {
  const int parts = threads_for(runs.pixels / 4);
  std::vector<std::vector<std::pair<uint32_t, uint32_t>>> across_seams(parts);
  parallel_each(parts, kGrain, [&](int64_t part) {
    const int64_t begin = part_start(runs.word_count(), parts, part);
    const int64_t end = part_start(runs.word_count(), parts, part + 1);
    const uint32_t first_run = runs.starts.before[begin];
    std::iota(parents + first_run, parents + (part + 1 < parts ? runs.starts.before[end] : runs.count()),
              first_run);
    for_each_contact(pixels, runs, begin, end, [&](uint32_t later, uint32_t earlier) {
      earlier >= first_run ? join(parents, later, earlier)
                           : void(across_seams[part].emplace_back(later, earlier));
    });
  });
  for (const auto& contacts : across_seams) {
    for (const auto& [later, earlier] : contacts) join(parents, later, earlier);
  }
}

void write_labels(const Runs& runs, const uint32_t* numbers, int32_t* labels) {
  parallel_each(runs.word_count(), kWordBits, [&](int64_t word) {
    const uint32_t nonzero = runs.nonzero[word], starts = runs.starts.words[word];
    int32_t* out = labels + word * kWordBits;
    const int count = min(runs.pixels - word * kWordBits, kWordBits);
    uint32_t next_run = runs.starts.before[word];
    if (count == kWordBits && starts == 0) {
      const int32_t number = nonzero ? numbers[next_run - 1] : 0;
      for (int i = 0; i < kWordBits; ++i) out[i] = nonzero & 1u << i ? number : 0;
      return;
    }
    // `numbers[-1]` exists, so that the zeros before the first run need no branch.
    for (int i = 0; i < count; ++i) {
      next_run += starts >> i & 1;
      out[i] = (numbers - 1)[next_run] & -(nonzero >> i & 1);
    }
  });
}

// Replaces each run's parent by the number of its region within its image.
void number_runs(const Runs& runs, uint32_t* parents, int64_t images, int64_t* counts) {
  parallel_each(images, runs.count() / images + 1, [&](int64_t image) {
    const uint32_t end = runs.starts.rank((image + 1) * runs.image_size.value());
    uint32_t regions = 0;
    for (uint32_t run = runs.starts.rank(image * runs.image_size.value()); run < end; ++run) {
      const uint32_t parent = parents[run];
      regions += parent == run;
      parents[run] = regions;  // A root reads this back, which saves a branch that is hard to predict.
      parents[run] = parents[parent];
    }
    counts[image] = regions;
  });
}

void label_in_batches(Context& context, const Images& images, int connectivity, int32_t* labels,
                      int64_t* counts) {
  for_each_batch(context, images, kBatchPixels, [&](const Images& batch, int64_t first) {
    const Runs runs(context, batch, connectivity);
    visit_pixels(batch, [&](auto pixels) { find_runs(pixels, runs); });
    uint32_t* parents = context.scratch<uint32_t>(runs.count() + int64_t(1)) + 1;
    parents[-1] = 0;
    visit_pixels(batch, [&](auto pixels) { join_runs(pixels, runs, parents); });
    number_runs(runs, parents, batch.count, counts + first);
    write_labels(runs, parents, labels + first * images.extent.size());
  });
}

}  // namespace

GPUOPS_EXPORT(label_regions, label_in_batches);

}  // namespace gpuops::regions
