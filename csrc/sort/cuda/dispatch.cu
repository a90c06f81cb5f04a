// Every choice of method that the host makes for the GPU. From short rows to long ones:
//
//   packed_rows         A warp sorts up to 1,024 keys, of one row or of several, by a network in registers.
//   tiny_rows           With too few rows for that to fill the GPU, each key counts those before it.
//   interpolated_rows   A block sorts a row of wide keys on chip, in one pass of interpolation.
//   short_rows          A block sorts a row on chip, with a radix pass for each byte.
//   merged_pieces       Blocks sort pieces of a row on chip, and each key then searches the other pieces.
//   long_rows           A radix sort makes a *sweep* through global memory for each byte.
//
// Long rows have three shortcuts that depend on the keys: a copy of rows that are in order, a sample sort,
// and a *finish* that replaces the sweeps of the low bytes. The host only decides which are worth launching.
// device_choice.cuh and estimate.cuh then decide on the device which of them run.
#include "core/method.h"
#include "device/device.cuh"
#include "sort/columns.h"
#include "sort/cuda/methods.cuh"
#include "sort/groups.h"
#include "sort/lexical.h"

namespace gpuops::sort {
namespace {

int digits_of(const Keys& keys) { return ceil_div(keys.bits(), kDigitBits); }
bool is_positions(const Payload& payload) { return payload.output && !payload.input; }

// Sorts the rows with a method that works in shared memory, or returns false. A row's keys are `stride`
// apart.
template <class Key>
bool try_on_chip(Context& context, const Keys& keys, int64_t stride, const Payload& payload) {
  const auto [rows, length] = keys.rows;
  const int multiprocessors = current_device().multiprocessors;
  // Only packed tiles read neighbouring columns together. Other methods move a whole sector for each key.
  const bool may_read_key_by_key = stride == 1 || keys.rows.elements() <= tuning::kMostStridedKeys;

  if (length <= kLongestPackedRow) {
    const PackedTiles tiles(keys.rows, stride);
    const bool fills_gpu = tiles.count >= tuning::kTilesToFillMultiprocessor * multiprocessors;
    const bool is_coalesced = tiles.columns_in_tile >= min<int64_t>(stride, tuning::kLeastPackedColumns);
    const bool has_many_columns = stride > 1 && keys.rows.elements() > tuning::kMostKeysInFewColumns;
    if (prefers("sort.packed_rows", is_coalesced && (fills_gpu || has_many_columns)))
      return sort_packed_rows(context, keys, tiles, payload), true;
  }

  if (length <= kTinyRowThreads &&
      prefers("sort.tiny_rows", length <= tuning::kLongestTinyRow && may_read_key_by_key))
    return sort_tiny_rows(context, keys, stride, payload), true;

  if constexpr (sizeof(Key) >= 4) {
    const bool has_many_digits = digits_of(keys) > 2;
    const bool fills_block =
        sizeof(Key) == 8 ? length > kLongestPackedRow : length >= tuning::kLeastInterpolatedRow;
    if (stride == 1 && length <= BucketMethods<Key>::longest_row(payload) && rows <= INT32_MAX &&
        prefers("sort.interpolated_rows", fills_block && has_many_digits))
      return BucketMethods<Key>::sort_rows(context, keys, payload), true;

    if (stride == 1 && can_merge_pieces(keys)) {
      const int64_t pieces = ceil_div(length, tuning::kPiece.records),
                    searches = keys.rows.elements() * pieces;
      const bool beats_sweeps = searches <= digits_of(keys) * tuning::kSearchesInTimeOfSweep;
      if (prefers("sort.merged_pieces", pieces > 1 && has_many_digits && beats_sweeps))
        return merge_pieces(context, keys, payload), true;
    }
  }

  const bool leaves_gpu_idle = length > tuning::kLongestLoneShortRow && rows < multiprocessors / 4;
  if (length <= longest_short_row(sizeof(Key)) && rows <= INT32_MAX &&
      prefers("sort.short_rows", may_read_key_by_key && !leaves_gpu_idle))
    return sort_short_rows(context, keys, stride, payload), true;
  return false;
}

// `buckets` is the number that each row needs.
SampleSortOptions choose_sample_sort(const Keys& keys, const Payload& payload, uint32_t buckets) {
  const int sweeps = is_positions(payload) ? tuning::kSweepsWithIndices : tuning::kSweepsWithoutIndices;
  const int least_keys = !is_positions(payload) ? tuning::kLeastWithoutIndices
                         : keys.bits() > 32     ? tuning::kLeastWideSampleSorted
                                                : tuning::kLeastSampleSorted;
  SampleSortOptions options{.buckets = buckets};
  if (prefers("sort.long.sampled_if_wide", digits_of(keys) >= sweeps && keys.rows.elements() >= least_keys)) {
    options.least_sweeps = sweeps;
  } else if (prefers("sort.long.sampled", false)) {  // Tests skip the guess.
    options.least_sweeps = 0;
  }
  if (!options.is_tried() || buckets == 1) return options;

  if (!prefers("sort.buckets.roomy", true)) {  // Tests make the buckets overflow.
    settle_for("sort.buckets.overflowing");
    options.buckets = max(buckets / 4, 2);
  }
  options.has_two_partitions = options.buckets > tuning::kMostWays || !prefers("sort.partitions.one", true);
  if (options.has_two_partitions) settle_for("sort.partitions.two");
  return options;
}

Finishing choose_finishing(const Keys& keys, bool can_finish) {
  if (can_finish && digits_of(keys) > tuning::kLeastFinishedDigits) {
    if (prefers("sort.low_digits.finished_if_even", keys.rows.elements() >= tuning::kLeastKeysToFinish))
      return Finishing::kIfEven;
    // Tests skip the estimate, which leaves all but the top digit to the finish.
    if (keys.rows.length <= INT32_MAX && prefers("sort.low_digits.finished", false))
      return Finishing::kAlways;
  }
  settle_for("sort.low_digits.swept");
  return Finishing::kNever;
}

// Segments, which come in a list, have none of the three shortcuts.
template <class Key>
void dispatch_long_rows(Context& context, const Keys& keys, const SegmentList* list, const Payload& payload) {
  const auto [large_tile, can_finish] = LongRows<Key>::limits(keys, payload);
  const int64_t elements = keys.rows.elements(), length = keys.rows.length;
  LongRowOptions options{};

  if (large_tile > 0) {
    const bool fills_gpu = elements >= int64_t(current_device().multiprocessors) * large_tile;
    const bool fills_tiles = round_up(length, large_tile) <= length * 3 / 2;
    options.has_large_tiles = prefers("sort.tiles.large", fills_gpu && fills_tiles);
  }
  if (!options.has_large_tiles) settle_for("sort.tiles.small");

  options.tries_copy =
      !list && prefers("sort.order.checked", digits_of(keys) > 2 && elements >= tuning::kLeastKeysToCheck);
  if (!options.tries_copy) settle_for("sort.order.unchecked");

  if constexpr (sizeof(Key) >= 4) {
    if (const uint32_t buckets = list ? 0 : BucketMethods<Key>::buckets_per_row(keys.rows, payload))
      options.sample_sort = choose_sample_sort(keys, payload, buckets);
  }
  if (!options.sample_sort.is_tried()) settle_for("sort.long.swept");

  // The sample sort moves positions anyway. Where they are wanted, it beats even two sweeps and a finish.
  const bool is_outdone =
      options.sample_sort.least_sweeps == 0 || (options.sample_sort.is_tried() && is_positions(payload));
  options.finishing = choose_finishing(keys, can_finish && !list && !is_outdone);
  if (options.finishing != Finishing::kNever) {
    options.finishes_by_buckets = prefers("sort.finish.by_buckets", true);
    if (!options.finishes_by_buckets) settle_for("sort.finish.by_digits");
  }
  LongRows<Key>::sort(context, keys, list, payload, options);
}

// The host cannot read the offsets, so it launches the method for each class of length.
void dispatch_segments(Context& context, const Keys& keys, const Segments& segments, Indices order) {
  if (segments.elements == 0) return;
  const Context::ScratchScope scope(context);
  const Payload payload = positions_into(order);
  const int longest_short = longest_short_row(width_of(keys.dtype));
  const int longest_small = min(longest_short, tuning::kSmallBucket.records);
  SegmentClasses classes{.longer_than = {kLongestPackedRow, longest_small, longest_short}};
  classify_segments(context, segments, classes);
  const SegmentList &small = classes.lists[0], &medium = classes.lists[1], &large = classes.lists[2];

  visit_width(width_of(keys.dtype), [&]<class Key>(Key) {
    // Sweeps come first, since between passes they keep narrow positions in any part of the output.
    if (large.capacity > 0) dispatch_long_rows<Key>(context, keys, &large, payload);
    sort_short_segments(context, keys, medium, longest_short, payload);
    if constexpr (sizeof(Key) >= 4) {
      if (segments.elements <= INT32_MAX && prefers("sort.segments.interpolated", true))
        return BucketMethods<Key>::sort_segments(context, keys, small, payload);
    }
    settle_for("sort.segments.by_digits");
    sort_short_segments(context, keys, small, longest_small, payload);
  });
  sort_packed_segments(context, keys, classes.heads, payload);
}

void dispatch_groups(Context& context, const Grouping& groups) {
  const Context::ScratchScope scope(context);
  const bool can_count = groups.count <= 1 << 30 && groups.size <= tuning::kMostCountedGroups;
  if (can_count && prefers("group_by.counting", groups.count <= tuning::kMostCountedIds))
    return group_by_counting(context, groups);
  settle_for("group_by.sorting");
  group_by_sorting(context, groups);
}

}  // namespace

void dispatch_rows(Context& context, const Keys& keys, const Payload& payload) {
  if (keys.rows.elements() == 0) return;
  if (keys.rows.length == 1) return copy_single_keys(context, keys, payload);
  const Context::ScratchScope scope(context);
  visit_width(width_of(keys.dtype), [&]<class Key>(Key) {
    if (try_on_chip<Key>(context, keys, 1, payload)) return;
    settle_for("sort.long_rows");
    dispatch_long_rows<Key>(context, keys, nullptr, payload);
  });
}

void dispatch_columns(Context& context, const Keys& keys, int64_t stride, const Payload& payload) {
  if (stride == 1 || keys.rows.length <= 1 || keys.rows.count == 0)
    return dispatch_rows(context, keys, payload);
  const auto try_in_place = [&]<class Key>(Key) { return try_on_chip<Key>(context, keys, stride, payload); };
  if (prefers("sort.columns.in_place", true) && visit_width(width_of(keys.dtype), try_in_place)) return;
  settle_for("sort.columns.transposed");
  sort_by_transposing(context, keys, stride, payload);
}

GPUOPS_EXPORT(sort_rows, dispatch_rows);
GPUOPS_EXPORT(sort_columns, dispatch_columns);
GPUOPS_EXPORT(sort_with_values, dispatch_values);
GPUOPS_EXPORT(gather_rows, gather);
GPUOPS_EXPORT(sort_segments, dispatch_segments);
GPUOPS_EXPORT(refine_order, make_lexical_pass);
GPUOPS_EXPORT(group_by, dispatch_groups);

}  // namespace gpuops::sort
