// Sorts short rows, even or ragged, by packing as many as fit into each tile that a warp sorts
// (packed_tile.cuh). The kernels here work out which row each key of a tile belongs to.
#include "device/launch.cuh"
#include "device/warp/reduce.cuh"
#include "sort/cuda/key_arrays.cuh"
#include "sort/cuda/methods.cuh"
#include "sort/cuda/packed_tile.cuh"

namespace gpuops::sort {
namespace {

static_assert(kLongestPackedRow == kWordsOfWarp);

constexpr int kWarps = 4, kThreads = kWarps * kWarpSize;

// So many blocks fit in the shared memory of a multiprocessor.
template <class Key>
constexpr int kResidentBlocks = sizeof(Key) == 8 ? 4 : 6;

// Divides numbers below 1,024 by one up to 1,024, with a product.
struct SmallDivisor {
  uint32_t value, reciprocal;

  __device__ explicit SmallDivisor(uint32_t value) : value(value), reciprocal((1 << 20) / value + 1) {}
  __device__ friend uint32_t operator/(uint32_t x, SmallDivisor by) { return x * by.reciprocal >> 20; }
};

// A tile's positions are in the order of memory, so that reads and writes are as coalesced as they can be.
template <class Key, bool kIsStrided>
__global__ __launch_bounds__(kThreads, kResidentBlocks<Key>) void packed_rows_kernel(
    const __grid_constant__ KeyArrays<Key> arrays, const PackedTiles tiles) {
  const int64_t number = int64_t(blockIdx.x) * kWarps + uniform_warp_index();
  if (number >= tiles.count) return;
  const int64_t stride = kIsStrided ? tiles.stride : 1, per_slab = kIsStrided ? tiles.per_slab : 1;
  const int64_t first_slab = number / per_slab * tiles.slabs_in_tile;
  const int64_t first_column = number % per_slab * tiles.columns_in_tile;
  const int64_t origin = first_slab * tiles.length * stride + first_column;
  const SmallDivisor length(tiles.length), columns(min(stride - first_column, tiles.columns_in_tile));
  const int size = min(tiles.slabs - first_slab, tiles.slabs_in_tile) * length.value * columns.value;

  struct Cell {
    int64_t offset;
    uint32_t first_slot, index;
  };
  const auto cell_at = [&](uint32_t position) {
    const uint32_t line = kIsStrided ? position / columns : position, slab = line / length;
    const uint32_t column = kIsStrided ? position - line * columns.value : 0;
    return Cell{line * stride + column, (slab * (kIsStrided ? columns.value : 1) + column) * length.value,
                line - slab * length.value};
  };
  const PackedTile<Key> tile(dynamic_shared<typename PackedTile<Key>::Storage>()[warp_index()], arrays.field);
  tile.sort(
      size, [&, keys = arrays.input + origin](uint32_t position) { return keys[cell_at(position).offset]; },
      [&](int, uint32_t position) { return RowSlots{cell_at(position).first_slot, length.value}; });
#pragma unroll 4
  for (int i = lane_index(); i < size; i += kWarpSize) {
    const Cell to = cell_at(i);
    const uint32_t position = tile.position_in(to.first_slot + to.index);
    const Cell from = cell_at(position);
    arrays.write(tile.key_at(position), origin + from.offset, origin + to.offset, from.index);
  }
}

// A warp holds the head bits of 1,024 elements, 32 in each lane.
struct Heads {
  uint32_t bits;

  __device__ Heads(const uint32_t* words, int64_t first) {
    words += first / 32 + lane_index();
    bits = __funnelshift_r(words[0], words[1], first % 32);
  }

  static constexpr int kNone = 2 * kWordsOfWarp;
  __device__ int my_first() const { return bits ? lane_index() * 32 + __ffs(bits) - 1 : kNone; }
  __device__ int my_last() const { return bits ? lane_index() * 32 + 31 - __clz(bits) : 0; }
  __device__ int first() const { return warp_min<uint32_t>(my_first()); }
  __device__ int last() const { return warp_max<uint32_t>(my_last()); }

  __device__ Heads below(int end) const {
    Heads kept = *this;
    kept.bits &= uint32_t((uint64_t(1) << clamp(end - lane_index() * 32, 0, 32)) - 1);
    return kept;
  }
};

// Sorts as many whole segments from `start` on as fit a tile, but none that starts `window` or more later.
// Returns the number of keys.
template <class Key>
__device__ __forceinline__ int sort_segments_from(const KeyArrays<Key>& arrays, const uint32_t* head_words,
                                                  int64_t start, int window) {
  const Heads ends(head_words, start + 1);  // Bit i: a segment ends with element i.
  Heads late = ends;
  late.bits ^= ends.below(window - 1).bits;
  if (ends.first() == Heads::kNone) return 0;
  const int size = min(late.first(), ends.last()) + 1;

  // Two scans give each lane the latest start of a segment up to its word, and the earliest end from it on.
  int after = ends.my_first(), before = ends.bits ? ends.my_last() + 1 : 0;
#pragma unroll
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    before = max(before, shuffle_up(before, distance));
    after = min(after, __shfl_down_sync(kAllLanes, after, distance));
  }
  const PackedTile<Key> tile(dynamic_shared<typename PackedTile<Key>::Storage>()[warp_index()], arrays.field);
  tile.sort(
      size, [keys = arrays.input + start](uint32_t position) { return keys[position]; },
      [&](int k, uint32_t) {
        const uint32_t bits = shuffle(ends.bits, k), earlier = bits & lanes_below(), later = bits ^ earlier;
        const int carried_start = k ? shuffle(before, k - 1) : 0, carried_last = shuffle(after, k + 1);
        const int first = earlier ? k * 32 + 32 - __clz(earlier) : carried_start;
        const int last = later ? k * 32 + __ffs(later) - 1 : carried_last;
        return RowSlots{uint32_t(first), uint32_t(last + 1 - first)};
      });
#pragma unroll 4
  for (int slot = lane_index(); slot < size; slot += kWarpSize) {
    const uint32_t position = tile.position_in(slot);
    arrays.write(tile.key_at(position), start + position, start + slot, start + position);
  }
  __syncwarp();
  return size;
}

// A warp sorts the segments that start in its window. That takes one tile, unless the last reaches far
// beyond.
template <class Key>
__global__ __launch_bounds__(kThreads, kResidentBlocks<Key> * 2 / 3 + 1) void packed_segments_kernel(
    const __grid_constant__ KeyArrays<Key> arrays, SegmentHeads heads, int64_t elements) {
  const int64_t begin = (int64_t(blockIdx.x) * kWarps + uniform_warp_index()) * tuning::kSegmentWindow;
  const int64_t end = min(begin + tuning::kSegmentWindow, elements);
  const int64_t first = heads.bounds[0], last = *heads.are_falling ? first : heads.bounds[1];
  if (begin < first || end > last) {
    for (int64_t i = begin + lane_index(); i < end; i += kWarpSize) {
      if (i < first || i >= last) arrays.write(arrays.input[i], i, i, i);
    }
  }
  if (max(begin, first) >= min(end, last)) return;
  for (int64_t start = begin + Heads(heads.words, begin).first(); start < end;) {
    const int sorted = sort_segments_from(arrays, heads.words, start, end - start);
    if (sorted == 0) return;
    start += sorted;
  }
}

template <class Key>
constexpr int kSharedBytes = kWarps * sizeof(typename PackedTile<Key>::Storage);

}  // namespace

PackedTiles::PackedTiles(const EvenRows& rows, int64_t stride)
    : slabs(rows.count / stride), stride(stride), length(rows.length) {
  // Where a tile has enough columns, their number is cut to a whole number of sectors.
  constexpr int kSector = 8;
  const int fitting = kWordsOfWarp / length;
  columns_in_tile =
      min<int64_t>(stride <= fitting || fitting < kSector ? fitting : fitting & -kSector, stride);
  slabs_in_tile = columns_in_tile == stride ? fitting / columns_in_tile : 1;
  per_slab = ceil_div(stride, columns_in_tile);
  count = ceil_div(slabs, slabs_in_tile) * per_slab;
}

void sort_packed_rows(Context& context, const Keys& keys, const PackedTiles& tiles, const Payload& payload) {
  visit_width(width_of(keys.dtype), [&]<class Key>(Key) {
    visit_flag(tiles.stride > 1, [&](auto is_strided) {
      launch<packed_rows_kernel<Key, is_strided>>(
          context, {ceil_div(tiles.count, kWarps), kThreads, kSharedBytes<Key>},
          KeyArrays<Key>(keys, payload), tiles);
    });
  });
}

void sort_packed_segments(Context& context, const Keys& keys, const SegmentHeads& heads,
                          const Payload& payload) {
  const int64_t blocks = ceil_div(keys.rows.length, kWarps * tuning::kSegmentWindow);
  visit_width(width_of(keys.dtype), [&]<class Key>(Key) {
    launch<packed_segments_kernel<Key>>(context, {blocks, kThreads, kSharedBytes<Key>},
                                        KeyArrays<Key>(keys, payload), heads, keys.rows.length);
  });
}

}  // namespace gpuops::sort
