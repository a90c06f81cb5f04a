// The inverse of compaction: writes every row of the output once, from the source if the mask keeps it, and
// from the other rows if not.
//
// Counting the mask has noted how many items are kept before each group of 512. A warp takes up to 1,024
// units of one group's rows. Each lane turns 16 bytes of the mask into bits, and a scan tells it how many are
// kept before those. One shuffle then gives any lane the rank of any row, with no list of positions.
#include <cassert>

#include "compact/cuda/expanded_view.cuh"
#include "compact/cuda/packing.cuh"

namespace gpuops::compact {
namespace {

constexpr int kThreads = 128, kUnitsPerWarp = 1024;
constexpr int kGroupSize = ItemGroups<uint8_t>::kSize, kLaneItems = kVectorBytes;

struct Rank {
  uint32_t before, bits;
};

// Which items of a group are kept. All lanes call each method together.
class GroupRanks {
 public:
  __device__ explicit GroupRanks(const FullVec<uint8_t>& bytes) {
    const auto words = bit_cast<Vec<uint32_t, 4>>(bytes);
    uint32_t bits = 0;
#pragma unroll
    for (int i = 3; i >= 0; --i) bits = __funnelshift_l(top_bits_lined_up(nonzero_bytes(words[i])), bits, 4);
    word_ = warp_scan(uint32_t(__popc(bits))).before << kLaneItems | bits;
  }

  // Returns how many items of the group are kept before this one, and the bits that say whether it and the
  // next ones are kept, up to a multiple of 16 items.
  __device__ Rank from(uint32_t item) const {
    const uint32_t word = shuffle(word_, item / kLaneItems), shift = item % kLaneItems;
    return {(word >> kLaneItems) + __popc(word & ~(~0u << shift)), uint32_t(uint16_t(word)) >> shift};
  }

 private:
  uint32_t word_;
};

// Writes a whole group of single elements, 16 aligned bytes at a time. The pointers are the group's own.
template <class T>
__device__ __forceinline__ void scatter_vectors(const GroupRanks& ranks, const T* source, const T* others,
                                                T* output) {
  constexpr int N = FullVec<T>::kSize, kVectors = kLaneItems / N, kBatch = min(kVectors, 4);
  constexpr uint32_t kAll = (1 << N) - 1;
#pragma unroll 1
  for (int first = 0; first < kVectors; first += kBatch) {
    FullVec<T> vectors[kBatch] = {};
    T taken[kBatch][N] = {};
    uint32_t bits[kBatch];
    const auto item_of = [&](int v) { return ((first + v) * kWarpSize + lane_index()) * N; };
#pragma unroll
    for (int v = 0; v < kBatch; ++v) {
      const Rank rank = ranks.from(item_of(v));
      bits[v] = rank.bits & kAll;
      if (others && bits[v] != kAll && (bits[v] || others != output))
        vectors[v] = *reinterpret_cast<const FullVec<T>*>(others + item_of(v));
      const T* next = source + rank.before;
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (bits[v] >> i & 1) taken[v][i] = *next++;
      }
    }
#pragma unroll
    for (int v = 0; v < kBatch; ++v) {
#pragma unroll
      for (int i = 0; i < N; ++i) vectors[v][i] = bits[v] >> i & 1 ? taken[v][i] : vectors[v][i];
      if (bits[v] || others != output) store_whole(output + item_of(v), vectors[v]);
    }
  }
}

template <class Groups, class Moved>
__global__ __launch_bounds__(kThreads, sizeof(Moved) >= 8 ? 6 : 8) void scatter_kernel(
    const __grid_constant__ Groups groups, GroupOffsets offsets, Scatter job, Divisor row_units,
    Divisor warps_per_group) {
  constexpr int kBatch = 8;  // The loads that a lane has in flight.
  if (job.needs_enough && grid_thread_index() == 0)
    assert(*offsets.total <= job.source_rows && "masked_scatter: the source is shorter than the mask needs");
  const int64_t warp = grid_thread_index() / kWarpSize, group = warps_per_group.quotient(warp);
  if (group >= offsets.groups) return;

  // Units are numbered from the group's start. The first group may start before the mask does.
  const int64_t units = row_units.value(), first_item = groups.first_item(group);
  const int64_t first =
      max(-first_item, 0) * units + (warp - group * warps_per_group.value()) * kUnitsPerWarp;
  const int count = clamp(min(groups.length - first_item, kGroupSize) * units - first, 0, kUnitsPerWarp);
  const GroupRanks ranks(groups.load(group));
  const int64_t kept_before = offsets.starts[group];
  // The rows that the group may take. If the source is long enough for all groups, none need count them.
  const uint32_t rows_left =
      *offsets.total <= job.source_rows ? kGroupSize : clamp(job.source_rows - kept_before, 0, kGroupSize);

  const Moved* source = static_cast<const Moved*>(job.source) + kept_before * units;
  const Moved* others =
      job.others ? static_cast<const Moved*>(job.others) + first_item * units + first : nullptr;
  Moved* output = static_cast<Moved*>(job.output) + first_item * units + first;
  if constexpr (sizeof(Moved) < kVectorBytes) {
    if (units == 1 && count == kGroupSize && rows_left == kGroupSize && is_aligned(others, kVectorBytes) &&
        is_aligned(output, kVectorBytes))
      return scatter_vectors(ranks, source, others, output);
  }
  const bool is_in_place = others == output, reads_others = others && !is_in_place;

  // A lane steps 32 units at a time, with no further division.
  const uint32_t item_step = kWarpSize / uint32_t(min(units, kWarpSize + 1)),
                 column_step = kWarpSize - item_step * units;
  uint32_t item = row_units.quotient(first + lane_index());
  int64_t column = first + lane_index() - item * units;
#pragma unroll 1
  for (int unit = lane_index(); unit - lane_index() < count; unit += kBatch * kWarpSize) {
    Moved batch[kBatch] = {};
    uint32_t written = 0;
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      const Rank rank = ranks.from(item);
      const bool is_inside = unit + k * kWarpSize < count,
                 is_kept = (rank.bits & 1) && rank.before < rows_left;
      const Moved* from = is_kept ? source + rank.before * units + column : others + unit + k * kWarpSize;
      if (is_inside & (is_kept | reads_others)) batch[k] = *from;
      written |= (is_inside & (is_kept | !is_in_place)) << k;
      item += item_step, column += column_step;
      if (column >= units) ++item, column -= units;
    }
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      if (written >> k & 1) output[unit + k * kWarpSize] = batch[k];
    }
  }
}

void scatter(Context& context, const CountedMask& mask, const Scatter& job) {
  visit_unit(nullptr, job.alignment(), [&]<class Moved>(Moved) {
    const int64_t units = job.row_bytes / sizeof(Moved);
    const int64_t warps_per_group = ceil_div(min(mask.bytes.length, kGroupSize) * units, kUnitsPerWarp);
    const int64_t blocks = ceil_div(mask.offsets.groups * warps_per_group * kWarpSize, kThreads);
    visit_groups<uint8_t>(mask.bytes, [&]<class Groups>(const Groups& groups) {
      launch<scatter_kernel<Groups, Moved>>(context, {blocks, kThreads}, groups, mask.offsets, job,
                                            Divisor(units, kGroupSize * units + kUnitsPerWarp),
                                            Divisor(warps_per_group, blocks * kThreads));
    });
  });
}

}  // namespace

GPUOPS_EXPORT(scatter_rows, scatter);

}  // namespace gpuops::compact
