// Sorts rows that do not fit on chip. These are the launches, in order:
//
//   device_choice.cuh   looks at a sample of the keys, and chooses among the next three.
//   presorted.cuh       copies rows that are in order.
//   sample_sort.cuh     partitions the rows, and sorts the buckets on chip.
//   the radix sort      counts all digits in one read, and makes a sweep (sweep.cuh) for each from the least
//                       significant up. finish.cuh may take the low digits, if estimate.cuh says so.
//
// The host leaves out whatever cannot win. An estimate needs the digits' counts, and may itself choose the
// sample sort, so with one, the count and the estimate come before the sample sort.
#pragma once

#include "sort/cuda/estimate.cuh"
#include "sort/cuda/finish.cuh"
#include "sort/cuda/presorted.cuh"
#include "sort/cuda/sweep.cuh"

namespace gpuops::sort {

// The words that the kernels of one sort exchange. They are one allocation, so that one launch clears them.
struct SweepWords {
  struct alignas(kSharedAlignment) Header {
    uint64_t varying;
    DeviceChoice choice;
    uint32_t to_sweep, coincidences, listed_tiles;
    // The tickets have a cache line of their own, since every block reads the words above before it starts.
    alignas(kSharedAlignment) uint32_t tickets[sizeof(uint64_t)];
  };

  Header* header;
  uint64_t *counts, *look_back;
  RowTile* table;

  SweepWords(Context& context, int64_t rows, int passes, int64_t tiles, bool has_table) {
    const int64_t count_words = rows * passes * kRadix, look_back_words = tiles * kRadix;
    const int64_t bytes = sizeof(Header) + (count_words + look_back_words) * sizeof(uint64_t);
    header = reinterpret_cast<Header*>(
        cleared_scratch<char>(context, bytes + has_table * (tiles + 1) * sizeof(RowTile)));
    counts = reinterpret_cast<uint64_t*>(header + 1);
    look_back = counts + count_words;
    table = has_table ? reinterpret_cast<RowTile*>(look_back + look_back_words) : nullptr;
  }
};

template <class Key, class Value, class Tile>
void launch_long_rows(Context& context, const Keys& keys, const SegmentList* list, const Payload& payload,
                      const LongRowOptions& options) {
  const Key* input = static_cast<const Key*>(keys.input);
  const int passes = max(ceil_div(keys.bits(), kDigitBits), 1);
  SweepTiles tiles(keys.rows, list, Tile::kSize);
  const SweepWords words(context, list ? list->capacity : keys.rows.count, passes, tiles.capacity, list);
  tiles.table = words.table;
  DeviceChoice* choice = &words.header->choice;
  const Schedule schedule{{passes, words.counts, &words.header->varying, &choice->methods},
                          options.finishing == Finishing::kNever ? nullptr : &words.header->to_sweep};
  const auto count = [&] {
    list ? count_digits_of_segments(context, input, *list, tiles, Tile::kSize, &words.header->listed_tiles,
                                    keys.field<Key>(), schedule, choice)
         : count_digits(context, input, keys.rows, keys.field<Key>(), schedule);
  };

  const SampleSortOptions& sample_sort = options.sample_sort;
  const bool has_estimate = options.finishing == Finishing::kIfEven;
  const int least_sweeps = has_estimate ? kNever : sample_sort.least_sweeps;
  if (options.tries_copy || keys.needed || least_sweeps != kNever) {
    launch<choice_kernel<Key>>(context, dependent({1, kChoiceThreads}), keys, keys.field<Key>(),
                               options.tries_copy, least_sweeps, choice);
  }
  if (options.tries_copy) copy_if_presorted<Key>(context, keys, payload, choice);
  if constexpr (kCanFinish<Key, Value>) {
    if (has_estimate) {
      count();
      estimate<Key>(context, keys, schedule, &words.header->coincidences, sample_sort.least_sweeps, choice);
    }
  }

  // The sample sort's buckets and the sweeps' spare buffers share one allocation.
  const int64_t spare = passes > 1 ? round_up(keys.rows.elements(), kSharedAlignment) : 0;
  int64_t bytes = spare * (sizeof(Key) + kValueBytes<Value>);
  if constexpr (sizeof(Key) >= 4) {
    if (sample_sort.is_tried())
      bytes = max(bytes, BucketMethods<Key>::scratch_bytes(keys.rows, payload, sample_sort));
  }
  char* memory = context.scratch<char>(bytes);
  if constexpr (sizeof(Key) >= 4) {
    if (sample_sort.is_tried())
      BucketMethods<Key>::sample_sort(context, keys, payload, sample_sort, memory, choice);
  }

  if (!has_estimate) count();
  const SortBuffers<Key, Value> buffers{
      .keys = {input, static_cast<Key*>(keys.output), reinterpret_cast<Key*>(memory)},
      .values = {static_cast<const Value*>(payload.input), static_cast<Value*>(payload.output),
                 reinterpret_cast<Value*>(memory + spare * sizeof(Key))},
      .widens_values = payload.width > kValueBytes<Value>,
      .rows = keys.rows};
  const int multiprocessors = current_device().multiprocessors;
  const bool may_be_skipped = list || keys.needed || sample_sort.is_tried() || passes > 4;
  const bool may_be_brief = may_be_skipped || tiles.capacity <= tuning::kMostDependentTiles * multiprocessors;
  const LaunchShape shape{tiles.capacity, Tile::kThreads, sizeof(typename Tile::Storage)};
  for (int index = 0, shift = 0; index < passes; ++index, shift += kDigitBits) {
    const Pass<Key, Value> pass{
        .buffers = buffers,
        .digit = keys.field<Key>(shift, min(keys.bits() - shift, kDigitBits)),
        .index = index,
        .tiles = tiles,
        .schedule = schedule,
        .tickets = words.header->tickets,
        .look_back = words.look_back,
        .prefetched_ahead = tuning::sweep_prefetch_distance(multiprocessors) * Tile::kSize};
    launch<sweep_kernel<Tile, Pass<Key, Value>>>(context, may_be_brief ? dependent(shape) : shape, pass);
  }
  if (schedule.to_sweep) finish(context, keys, buffers, schedule, options.finishes_by_buckets);
}

template <class Key, class Value, bool kIsInteger = false>
using LargeTile = SweepTile<Key, Value, tuning::large_tile(sizeof(Key), kValueBytes<Value>), kIsInteger>;

template <class Key, class Value>
using SmallTile = SweepTile<Key, Value, tuning::small_tile(sizeof(Key), kValueBytes<Value>), false>;

// Calls `visit` with the type of what moves with the keys. Positions move as 32 bits if they fit.
template <class Visit>
auto visit_moved_value(const Keys& keys, const Payload& payload, Visit visit) {
  if (!payload.output) return visit(NoValue{});
  return visit_wide_width(payload.input ? payload.width : keys.rows.length <= UINT32_MAX ? 4 : 8, visit);
}

template <class Key>
auto LongRows<Key>::limits(const Keys& keys, const Payload& payload) -> Limits {
  return visit_moved_value(keys, payload, []<class Value>(Value) {
    const size_t shared = current_device().shared_per_block;
    return Limits{
        sizeof(typename LargeTile<Key, Value>::Storage) <= shared ? LargeTile<Key, Value>::kSize : 0,
        kCanFinish<Key, Value> &&
            sizeof(typename FinishTile<Key, Value>::Storage) + kSharedAlignment <= shared};
  });
}

template <class Key>
void LongRows<Key>::sort(Context& context, const Keys& keys, const SegmentList* list, const Payload& payload,
                         const LongRowOptions& options) {
  visit_moved_value(keys, payload, [&]<class Value>(Value) {
    auto* run = options.has_large_tiles ? launch_long_rows<Key, Value, LargeTile<Key, Value>>
                                        : launch_long_rows<Key, Value, SmallTile<Key, Value>>;
    // Only these move so few bytes that the few more instructions of the order of floats show.
    if constexpr (sizeof(Key) == 4 && kValueBytes<Value> <= 4) {
      if (options.has_large_tiles && !is_float(keys.dtype))
        run = launch_long_rows<Key, Value, LargeTile<Key, Value, true>>;
    }
    run(context, keys, list, payload, options);
  });
}

}  // namespace gpuops::sort
