// Sorts rows that do not fit on chip: a count of the digits, a sweep for each digit from the least
// significant up, and a finish. All are launched. The counts decide, on the device, which of them have
// anything to do.
#pragma once

#include "sort/finish.cuh"
#include "sort/strategies.cuh"
#include "sort/sweep.cuh"

namespace gpuops::sort {

template <class Key, class Value, class Tile>
void run_passes(Context& context, const Keys& keys, const Payload& payload) {
  const int passes = max(ceil_div(keys.bits(), kDigitBits), 1);
  const int64_t total = keys.rows.elements(), spare = passes > 1 ? total : 0;
  const int64_t tiles_per_row = ceil_div(keys.rows.length, Tile::kSize),
                tiles = keys.rows.count * tiles_per_row;

  // One allocation, so that one launch clears it: flags and tickets, then counts, then look-back words.
  constexpr int kHeaderWords = 16;
  const int64_t count_words = keys.rows.count * passes * kRadix;
  uint64_t* words = cleared_scratch<uint64_t>(context, kHeaderWords + count_words + tiles * kRadix);
  uint32_t *to_sweep = reinterpret_cast<uint32_t*>(words + 1), *tickets = to_sweep + 1;
  const Finishing finishing = choose_finishing<Key, Value>(keys);
  const Schedule schedule{{passes, words + kHeaderWords, words},
                          finishing == Finishing::kNever ? nullptr : to_sweep};
  count_digits(context, static_cast<const Key*>(keys.input), keys.rows, keys.field<Key>(), schedule);
  if (finishing == Finishing::kIfEven) estimate_sweeps(context, keys, schedule);

  const SortBuffers<Key, Value> buffers{
      .keys = {static_cast<const Key*>(keys.input), static_cast<Key*>(keys.output),
               context.scratch<Key>(spare)},
      .values = {static_cast<const Value*>(payload.input), static_cast<Value*>(payload.output),
                 payload.output ? context.scratch<Value>(spare) : nullptr},
      .widens_values = payload.width > kValueBytes<Value>,
      .rows = keys.rows};
  for (int index = 0; index < passes; ++index) {
    const int shift = index * kDigitBits;
    const Pass<Key, Value> pass{.buffers = buffers,
                                .digit = keys.field<Key>(shift, min(keys.bits() - shift, kDigitBits)),
                                .index = index,
                                .tiles_per_row = uint32_t(tiles_per_row),
                                .schedule = schedule,
                                .tickets = tickets,
                                .look_back = schedule.counts + count_words};
    launch<sweep_kernel<Tile, Pass<Key, Value>>>(
        context, {tiles, Tile::kThreads, sizeof(typename Tile::Storage)}, pass);
  }
  if (schedule.to_sweep) finish(context, keys, buffers, schedule);
}

template <class Key, class Value>
void choose_tile(Context& context, const Keys& keys, const Payload& payload) {
  constexpr tuning::TileShape kLarge = tuning::large_tile(sizeof(Key), kValueBytes<Value>);
  using Large = SweepTile<Key, Value, kLarge, false>;
  using Small = SweepTile<Key, Value, tuning::small_tile(sizeof(Key), kValueBytes<Value>), false>;
  const Device& device = current_device();
  const bool fills_gpu = keys.rows.elements() >= int64_t(device.multiprocessors) * Large::kSize;
  const bool fills_tiles = round_up(keys.rows.length, Large::kSize) <= keys.rows.length * 3 / 2;
  if (sizeof(typename Large::Storage) > device.shared_per_block ||
      !prefers("sort.tiles.large", fills_gpu && fills_tiles)) {
    settle_for("sort.tiles.small");
    return run_passes<Key, Value, Small>(context, keys, payload);
  }
  // Only this width moves so few bytes that the general order's few more instructions show.
  if constexpr (sizeof(Key) == 4 && kValueBytes<Value> <= 4) {
    if (!is_float(keys.dtype))
      return run_passes<Key, Value, SweepTile<Key, Value, kLarge, true>>(context, keys, payload);
  }
  run_passes<Key, Value, Large>(context, keys, payload);
}

template <class Key>
void sort_long_rows(Context& context, const Keys& keys, const Payload& payload) {
  if (!payload.output) return choose_tile<Key, NoValue>(context, keys, payload);
  const bool fits_32_bits = payload.input ? payload.width == 4 : keys.rows.length <= UINT32_MAX;
  (fits_32_bits ? choose_tile<Key, uint32_t> : choose_tile<Key, uint64_t>)(context, keys, payload);
}

}  // namespace gpuops::sort
