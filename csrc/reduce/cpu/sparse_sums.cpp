// Sums narrow float32 rows where most groups have one entry or none. A table of States would then be larger
// than all the entries, and a sort would take several times as long as the additions.
//
// The first few entries of a group are added straight into its row of the output, in float32. A byte counts
// them. A group that gets more moves to a row of float64, and until the end its first element in the output
// holds the number of that row.
#include <algorithm>

#include "reduce/cpu/methods.h"
#include "reduce/cpu/tuning.h"

namespace gpuops::reduce {
namespace {

// A float32 sum of this many entries is about as accurate as torch.sum's.
constexpr uint8_t kMostShortEntries = 8, kIsLong = kMostShortEntries + 1;

template <class Id, bool kAreNumbers>
void add_entries(Context& context, const Reduction job) {
  const int64_t width = kAreNumbers ? 1 : job.input.width, groups = job.groups.count;
  const Id* ids = static_cast<const Id*>(job.groups.ids.indices.data);
  const float* row = static_cast<const float*>(job.input.data);
  float* output = static_cast<float*>(job.output.data);
  uint8_t* counts = context.scratch<uint8_t>(groups);
  std::fill_n(counts, groups, 0);
  uint32_t long_count = 0, *long_groups = context.scratch<uint32_t>(job.entries / kIsLong);
  double* long_sums = context.scratch<double>(job.entries / kIsLong * width);

  for (int64_t entry = 0; entry < job.entries; ++entry, row += job.input.stride) {
    if (const uint64_t ahead = ids[min(entry + tuning::kSparseRowsAhead, job.entries - 1)];
        ahead < uint64_t(groups))
      __builtin_prefetch(counts + ahead), __builtin_prefetch(output + ahead * width);
    const int64_t group = job.groups.ids.checked(ids[entry], groups);
    if (group == kNoRow) continue;
    float* sums = output + group * width;
    if (counts[group] < kMostShortEntries) {
      ++counts[group];
      for (int64_t column = 0; column < width; ++column) sums[column] += row[column];
      continue;
    }
    if (counts[group] != kIsLong) {
      std::copy_n(sums, width, long_sums + long_count * width);
      counts[group] = kIsLong, long_groups[long_count] = group, sums[0] = bit_cast<float>(long_count++);
    }
    double* wide_sums = long_sums + bit_cast<uint32_t>(sums[0]) * width;
    for (int64_t column = 0; column < width; ++column) wide_sums[column] += row[column];
  }
  for (int64_t i = 0; i < long_count; ++i)
    std::copy_n(long_sums + i * width, width, output + long_groups[i] * width);
}

}  // namespace

bool can_sum_sparsely(const Reduction& job) {
  const bool is_float32 = job.input.dtype == DType::kFloat32 && job.output.dtype == DType::kFloat32;
  return is_float32 && is_plain_sum(job) && job.output.scale == 1 && !job.gather.indices && !job.weights.data;
}

void sum_sparsely(Context& context, const Reduction& job) {
  visit_flag(job.groups.ids.indices.width == 8, [&](auto are_wide) {
    using Id = std::conditional_t<are_wide, int64_t, int32_t>;
    job.input.width == 1 ? add_entries<Id, true>(context, job) : add_entries<Id, false>(context, job);
  });
}

}  // namespace gpuops::reduce
