// Slides windows over more levels than tables could cover, for a Statistic that does not care which level is
// which. A block takes a tile, and labels each element with the place of one that equals it, which a hash
// table finds. There are then no more labels than elements, and each warp takes a column of the tile.
#pragma once

#include "core/hash.h"
#include "device/warp_window.cuh"

namespace gpuops {
namespace over_labels {

constexpr int kMostWarps = 32, kMostRows = 128;

using Label = uint16_t;  // A code, and so the offset of its counter.

// Shared memory has the labels, and then the warps' tables. While labelling, those hold the codes and the
// slots.
struct Tile {
  static constexpr int kSlotsPerElement = 2;

  PaddedLayout staged;  // A row of the tile holds that row of every plane.
  int columns, rows, size, label_words, table_words, work_words;

  Tile(Extent image, const Window& window, int columns, int rows)
      : staged(image, window.extent), columns(columns), rows(rows) {
    staged.plane_pitch = columns + 2 * staged.gap.width;
    staged.row_pitch = (2 * staged.gap.depth + 1) * staged.plane_pitch;
    // A window slides on after its last use. The limit is past what fits, and keeps the products below in
    // range.
    size = min<int64_t>((rows + 2 * staged.gap.height + 1) * staged.row_pitch, 1 << 20);
    label_words = ceil_div(size * sizeof(Label), 4);
    table_words = LevelCoding::for_window(window).words_for(size);
    work_words = max(columns * table_words, (1 + kSlotsPerElement) * size);
  }

  int bytes() const { return 4 * (label_words + work_words); }
  bool fits() const { return 4 * table_words <= 1 << 16 && bytes() <= current_device().shared_per_block; }

  // Filling a window and emptying it again cost as much as its height in steps.
  float effective_warps() const { return float(columns) * rows / (rows + 2 * staged.gap.height + 4); }
};

struct LabelAt {
  __device__ uint32_t operator()(const char* address) const {
    return *reinterpret_cast<const Label*>(address);
  }
};

// The slots must be cleared. Each gets the place of an element, plus 1.
template <class Counter>
__device__ void label(const uint32_t* codes, int size, uint32_t* slots, Label* labels) {
  const uint32_t slot_count = Tile::kSlotsPerElement * size;
  for (int i = threadIdx.x; i < size; i += blockDim.x) {
    uint32_t owner = 0;
    if (const uint32_t code = codes[i]) {
      for (uint32_t slot = __umulhi(hash(code), slot_count);; slot = slot + 1 < slot_count ? slot + 1 : 0) {
        owner = atomicCAS(slots + slot, 0, i + 1);
        if (owner == 0) owner = i + 1;
        if (codes[owner - 1] == code) break;
      }
    }
    labels[i] = owner * sizeof(Counter);
  }
}

template <class Counter, class Statistic>
__global__ __launch_bounds__(kMostWarps* kWarpSize,
                             1) void kernel(const uint32_t* codes, const CodeRange* range, int narrow_words,
                                            int64_t planes, Extent extent, PaddedLayout padding,
                                            const __grid_constant__ WindowPlan plan,
                                            const __grid_constant__ Statistic statistic,
                                            const __grid_constant__ Tile tile,
                                            typename Statistic::Result* results) {
  if (range && range->words(sizeof(Counter)) <= narrow_words) return;
  Label* labels = dynamic_shared<Label>();
  uint32_t* work = dynamic_shared<uint32_t>() + tile.label_words;
  const auto clear_work = [&](int words) {
    for (int i = threadIdx.x; i < words; i += blockDim.x) work[i] = 0;
    __syncthreads();
  };
  const Extent gap = padding.gap;
  const int row_pitch = tile.staged.row_pitch, plane_pitch = tile.staged.plane_pitch;
  WarpWindow<Counter, Statistic, LabelAt> window(plan, statistic, {}, row_pitch * sizeof(Label),
                                                 work + warp_index() * tile.table_words);
  const Strips strips(tile.rows, extent.height);

  clear_work(tile.work_words);
  for (int64_t index = blockIdx.x;; index += gridDim.x) {
    const Strip strip(index, ceil_div(extent.width, tile.columns), strips, extent.height);
    if (strip.plane >= planes) return;
    const int64_t left = strip.column * tile.columns;
    const uint32_t* corner =
        codes + padding.start_of(strip.plane, extent.depth) + strip.top * padding.row_pitch + left;
    for (int i = threadIdx.x; i < tile.size; i += blockDim.x) {
      const int row = i / row_pitch, plane = i % row_pitch / plane_pitch;
      const int z = plane - gap.depth, y = row - gap.height, x = i % plane_pitch - gap.width;
      const bool is_reached = y < strip.height + gap.height && left + x < extent.width;
      work[i] = is_reached ? corner[z * padding.plane_pitch + y * padding.row_pitch + x] : 0;
    }
    __syncthreads();
    label<Counter>(work, tile.size, work + tile.size, labels);
    __syncthreads();
    clear_work((1 + Tile::kSlotsPerElement) * tile.size);

    if (const int64_t x = left + warp_index(); x < extent.width) {
      const Label* centre =
          labels + gap.height * row_pitch + gap.depth * plane_pitch + gap.width + warp_index();
      window.slide(reinterpret_cast<const char*>(centre), strip.height,
                   results + (strip.plane * extent.height + strip.top) * extent.width + x, extent.width);
    }
    __syncthreads();
  }
}

}  // namespace over_labels

template <class Statistic>
class SlideOverLabels {
 public:
  // More columns make more warps, but every table grows with the tile, and leaves room for fewer rows.
  SlideOverLabels(Extent image, const Window& window)
      : image_(image), window_(window), tile_(image, window, 1, 1) {
    using namespace over_labels;
    for (int columns = min(image.width, kMostWarps); columns > 0; columns = columns * 3 / 4) {
      for (int rows = min(image.height, kMostRows); rows > 0; rows = rows * 3 / 4) {
        const Tile tile(image, window, columns, rows);
        if (tile.fits() && tile.effective_warps() > tile_.effective_warps()) tile_ = tile;
      }
    }
  }

  bool fits() const { return tile_.fits(); }
  float effective_warps() const { return tile_.effective_warps(); }

  // `codes` are padded as for slide_by_warps. If their `range` is given and fits `narrow_words`, nothing is
  // done.
  void run(Context& context, const uint32_t* codes, const CodeRange* range, int narrow_words, int64_t images,
           const Statistic& statistic, typename Statistic::Result* results) const {
    const WindowPlan plan =
        plan_window(context, window_, tile_.staged, sizeof(over_labels::Label), statistic);
    const int threads = tile_.columns * kWarpSize;
    const LaunchShape shape{current_device().resident_blocks(threads, tile_.bytes()), threads, tile_.bytes()};
    visit_flag(LevelCoding::for_window(window_).counter_bytes == 1, [&](auto counts_in_bytes) {
      launch<over_labels::kernel<Unsigned<counts_in_bytes ? 1 : 2>, Statistic>>(
          context, shape, codes, range, narrow_words, images * image_.depth, image_,
          PaddedLayout(image_, window_.extent), plan, statistic, tile_, results);
    });
  }

 private:
  Extent image_;
  Window window_;
  over_labels::Tile tile_;
};

}  // namespace gpuops
