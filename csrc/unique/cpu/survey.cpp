// The survey on the CPU. Each thread surveys a part of the keys, and the parts are then merged.
#include <vector>

#include "host/threads.h"
#include "unique/steps.h"

namespace gpuops::unique {
namespace {

// The loop that hashes a batch is vectorised, and the one that adds it to the sketch is not.
constexpr int kBatch = 64;

template <class Bits>
Survey survey_of(const TypedKeys<Bits> keys, int64_t begin, int64_t end) {
  using Word = Register<Bits>;
  Survey survey{};
  Word least = keys.kOrderedNan, greatest = 0;
  for (int64_t first = begin; first < end; first += kBatch) {
    const int size = min(end - first, kBatch);
    uint32_t hashes[kBatch];
    Word zeros = 0, nans = 0;
    for (int i = 0; i < size; ++i) {
      const Word ordered = keys.ordered_at(first + i);
      least = min(least, ordered), greatest = max(greatest, ordered);
      zeros += ordered == keys.order.sign, nans += ordered == keys.kOrderedNan;
      if constexpr (sizeof(Bits) > 2) hashes[i] = hash(ordered);
    }
    for (int i = 0; sizeof(Bits) > 2 && i < size; ++i) {
      // A bin soon stops growing, so a branch is nearly free. `volatile` keeps g++ from storing a maximum for
      // every key instead, which makes the survey several times slower.
      if (volatile uint32_t& bin = survey.sketch[hashes[i] % Survey::kBins]; hashes[i] > bin) bin = hashes[i];
    }
    const auto note_first = [&](Least which, Word ordered) {
      for (int64_t i = first; !survey.inverted[which]; ++i)
        survey.inverted[which] = keys.ordered_at(i) == ordered ? ~i : 0;
    };
    if (zeros) note_first(kPositionOfZero, keys.order.sign);
    if (nans) note_first(kPositionOfNan, keys.kOrderedNan);
  }
  survey.inverted[kKey] = ~uint64_t(least), survey.inverted[kInvertedKey] = greatest;
  return survey;
}

}  // namespace

RankingPlan* survey(Context& context, const FlatKeys& keys, const Limits& limits, Needed must_sort,
                    Mailbox<RankingPlan>* for_host) {
  const int parts = threads_for(keys.length);
  std::vector<Survey> surveys(parts);
  visit_width(width_of(keys.dtype), [&]<class Bits>(Bits) {
    parallel_each(parts, kGrain, [&](int64_t part) {
      surveys[part] = survey_of(TypedKeys<Bits>(keys), part_start(keys.length, parts, part),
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
  RankingPlan* plan = context.scratch<RankingPlan>(1);
  *plan = plan_from(whole, gaps, limits, keys.is_nan_alone(), must_sort && *must_sort);
  if (for_host) for_host->post(*plan);
  return plan;
}

void post_plan(Context&, const RankingPlan* plan, Mailbox<RankingPlan>* mailbox) { mailbox->post(*plan); }

}  // namespace gpuops::unique
