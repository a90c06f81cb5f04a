// Sorts rows that do not fit on chip: by a copy if they are in order, by the sample sort, or else by a count
// of the digits, a sweep for each from the least significant up, and a finish. All are launched, and the
// device decides which have anything to do.
#pragma once

#include "sort/finish.cuh"
#include "sort/presorted.cuh"
#include "sort/sweep.cuh"

namespace gpuops::sort {

// The words that the kernels of one sort exchange. They are one allocation, so that one launch clears them.
struct SweepWords {
  struct alignas(kSharedAlignment) Header {
    uint64_t varying;
    Verdict verdict;
    uint32_t to_sweep, coincidences, listed_tiles;
    // In a cache line of their own, since every block reads the words above before it can start.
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
class LongRows {
 public:
  LongRows(Context& context, const Keys& keys, const SegmentList* list, const Payload& payload)
      : context_(context),
        keys_(keys),
        list_(list),
        payload_(payload),
        passes_(max(ceil_div(keys.bits(), kDigitBits), 1)),
        tiles_(keys.rows, list, Tile::kSize),
        words_(context, list ? list->most : keys.rows.count, passes_, tiles_.most, list),
        verdict_(&words_.header->verdict) {
    tiles_.table = words_.table;
    if constexpr (sizeof(Key) >= 4) {
      if (!list) sample_sort_ = cost_of_sample_sort<Key>(keys, payload);
    }
    // The sample sort moves indices anyway. So where they are wanted, it beats even two sweeps and a finish.
    const bool is_outdone =
        tries_sample_sort() && (sample_sort_.sweeps == 0 || (payload.output && !payload.input));
    finishing_ = choose_finishing<Key, Value>(keys, !list && !is_outdone);
    schedule_ = {{passes_, words_.counts, &words_.header->varying, &verdict_->ways},
                 finishing_ == Finishing::kNever ? nullptr : &words_.header->to_sweep};
  }

  void sort() const {
    const bool has_estimate = finishing_ == Finishing::kIfEven;
    open_ways(has_estimate ? kNeverCheaper : sample_sort_.sweeps);
    if (has_estimate) {
      count();
      estimate<Key>(context_, keys_, schedule_, &words_.header->coincidences, sample_sort_.sweeps, verdict_);
    }
    // The sample sort's rooms are the sweeps' spare buffers too.
    const int64_t spare = passes_ > 1 ? round_up(keys_.rows.elements(), kSharedAlignment) : 0;
    char* memory = context_.scratch<char>(
        max<int64_t>(sample_sort_.room_bytes, spare * (sizeof(Key) + kValueBytes<Value>)));
    if constexpr (sizeof(Key) >= 4) {
      if (tries_sample_sort()) sample_sort<Key>(context_, keys_, payload_, memory, verdict_);
    }
    if (!tries_sample_sort()) settle_for("sort.long.swept");
    if (!has_estimate) count();
    const SortBuffers<Key, Value> buffers{
        .keys = {input(), static_cast<Key*>(keys_.output), reinterpret_cast<Key*>(memory)},
        .values = {static_cast<const Value*>(payload_.input), static_cast<Value*>(payload_.output),
                   reinterpret_cast<Value*>(memory + spare * sizeof(Key))},
        .widens_values = payload_.width > kValueBytes<Value>,
        .rows = keys_.rows};
    for (int index = 0; index < passes_; ++index) sweep(buffers, index);
    if (schedule_.to_sweep) finish(context_, keys_, buffers, schedule_);
  }

 private:
  const Key* input() const { return static_cast<const Key*>(keys_.input); }
  bool tries_sample_sort() const { return sample_sort_.sweeps != kNeverCheaper; }

  void open_ways(int sample_sort_sweeps) const {
    const bool is_costly = passes_ > 2 && keys_.rows.elements() >= tuning::kLeastKeysToCheck;
    const bool tries_copy = !list_ && prefers("sort.order.checked", is_costly);
    if (!tries_copy) settle_for("sort.order.unchecked");
    if (!tries_copy && !keys_.needed && sample_sort_sweeps == kNeverCheaper) return;
    launch<verdict_kernel<Key>>(context_, dependent({1, kVerdictThreads}), keys_, keys_.field<Key>(),
                                tries_copy, sample_sort_sweeps, verdict_);
    if (tries_copy) copy_if_presorted<Key>(context_, keys_, payload_, verdict_);
  }

  void count() const {
    if (!list_) return count_digits(context_, input(), keys_.rows, keys_.field<Key>(), schedule_);
    launch<cut_segments_kernel>(context_, grid_stride_shape(list_->most * kWarpSize), *list_, Tile::kSize,
                                tiles_.table, &words_.header->listed_tiles, verdict_);
    const int bytes = LaneCounters<>::bytes_for(sizeof(Key) * kRadix, kTileCountCopies);
    launch<count_tiles_kernel<Key>>(
        context_, {current_device().resident_blocks(kTileCountThreads, bytes), kTileCountThreads, bytes},
        input(), tiles_, Tile::kSize, keys_.field<Key>(), schedule_);
  }

  void sweep(const SortBuffers<Key, Value>& buffers, int index) const {
    constexpr int kBytes = sizeof(typename Tile::Storage);
    const int shift = index * kDigitBits, multiprocessors = current_device().multiprocessors;
    const int ahead = tuning::sweep_prefetch_distance(multiprocessors) * Tile::kSize;
    const Pass<Key, Value> pass{.buffers = buffers,
                                .digit = keys_.field<Key>(shift, min(keys_.bits() - shift, kDigitBits)),
                                .index = index,
                                .tiles = tiles_,
                                .schedule = schedule_,
                                .tickets = words_.header->tickets,
                                .look_back = words_.look_back,
                                .prefetched_ahead = ahead};
    const LaunchShape shape{tiles_.most, Tile::kThreads, kBytes};
    const bool may_be_skipped = list_ || keys_.needed || tries_sample_sort() || passes_ > 4;
    const bool may_be_brief =
        may_be_skipped || tiles_.most <= tuning::kMostTilesToStartEarly * multiprocessors;
    launch<sweep_kernel<Tile, Pass<Key, Value>>>(context_, may_be_brief ? dependent(shape) : shape, pass);
  }

  Context& context_;
  const Keys& keys_;
  const SegmentList* list_;
  const Payload& payload_;
  int passes_;
  SweepTiles tiles_;
  SweepWords words_;
  Verdict* verdict_;
  SampleSortCost sample_sort_;
  Finishing finishing_;
  Schedule schedule_;
};

template <class Key, class Value>
void choose_tile(Context& context, const Keys& keys, const SegmentList* list, const Payload& payload) {
  constexpr tuning::TileShape kLarge = tuning::large_tile(sizeof(Key), kValueBytes<Value>);
  using Large = SweepTile<Key, Value, kLarge, false>;
  using Small = SweepTile<Key, Value, tuning::small_tile(sizeof(Key), kValueBytes<Value>), false>;
  const Device& device = current_device();
  const bool fills_gpu = keys.rows.elements() >= int64_t(device.multiprocessors) * Large::kSize;
  const bool fills_tiles = round_up(keys.rows.length, Large::kSize) <= keys.rows.length * 3 / 2;
  if (sizeof(typename Large::Storage) > device.shared_per_block ||
      !prefers("sort.tiles.large", fills_gpu && fills_tiles)) {
    settle_for("sort.tiles.small");
    return LongRows<Key, Value, Small>(context, keys, list, payload).sort();
  }
  // Only this width moves so few bytes that the general order's few more instructions show.
  if constexpr (sizeof(Key) == 4 && kValueBytes<Value> <= 4) {
    if (!is_float(keys.dtype))
      return LongRows<Key, Value, SweepTile<Key, Value, kLarge, true>>(context, keys, list, payload).sort();
  }
  LongRows<Key, Value, Large>(context, keys, list, payload).sort();
}

template <class Key>
void sort_long_rows(Context& context, const Keys& keys, const SegmentList* list, const Payload& payload) {
  if (!payload.output) return choose_tile<Key, NoValue>(context, keys, list, payload);
  const bool fits_32_bits = payload.input ? payload.width == 4 : keys.rows.length <= UINT32_MAX;
  (fits_32_bits ? choose_tile<Key, uint32_t> : choose_tile<Key, uint64_t>)(context, keys, list, payload);
}

}  // namespace gpuops::sort
