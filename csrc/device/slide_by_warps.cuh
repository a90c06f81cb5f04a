// Slides any window, with any number of levels, a warp for each.
//
// Speed depends on how many warps have room for a table. Tables cover only the range of levels that occur, so
// 12-bit data in a 16-bit type gets sixteen times as many warps. Where that range is wide, they cover only
// the levels of a tile (slide_over_labels.cuh). The range is known only on the device, so both kernels are
// launched, and one of them returns at once. Both renumber the levels, so only code 0 keeps its meaning.
#pragma once

#include "core/method.h"
#include "device/slide_over_labels.cuh"

namespace gpuops {
namespace by_warps {

constexpr int kWarps = 32, kLeastWarpsOverLabels = 20;
constexpr int64_t kMostGlobalBytes = 64 << 20;  // Of tables that are too large for shared memory.

struct Tables {
  const CodeRange* range;
  int most_words;  // Of one table. Longer ones are left to the other kernel.
  int shared_words;
  uint32_t* global;  // Each block's `global_words`, cleared.
  int global_words;
};

struct CodeInRange {
  int surplus;

  __device__ uint32_t operator()(const char* address) const {
    return max(__ldg(reinterpret_cast<const int*>(address)) - surplus, 0);
  }
};

template <class Counter, class Statistic>
__global__ __launch_bounds__(kWarps* kWarpSize,
                             1) void kernel(const uint32_t* codes, int64_t planes, Extent extent,
                                            PaddedLayout padding, const __grid_constant__ WindowPlan plan,
                                            const __grid_constant__ Statistic statistic, Strips strips,
                                            Tables tables, typename Statistic::Result* results) {
  const CodeRange range = *tables.range;
  const int words = range.words(sizeof(Counter));
  if (words > tables.most_words) return;
  visit_flag(words <= tables.shared_words, [&](auto is_on_chip) {
    const int warps = min((is_on_chip ? tables.shared_words : tables.global_words) / words, kWarps);
    if (warp_index() >= warps) return;
    uint32_t* table = (is_on_chip ? dynamic_shared<uint32_t>()
                                  : tables.global + int64_t(blockIdx.x) * tables.global_words) +
                      warp_index() * words;
    for (int word = lane_index(); is_on_chip && word < words; word += kWarpSize) table[word] = 0;
    __syncwarp();
    WarpWindow<Counter, Statistic, CodeInRange> window(plan, statistic, {range.surplus(sizeof(Counter))},
                                                       padding.row_pitch * sizeof(uint32_t), table);
    for (int64_t worker = blockIdx.x * warps + warp_index();; worker += gridDim.x * warps) {
      const Strip strip(worker, extent.width, strips, extent.height);
      if (strip.plane >= planes) break;
      const uint32_t* centre =
          codes + padding.start_of(strip.plane, extent.depth) + strip.top * padding.row_pitch + strip.column;
      window.slide(reinterpret_cast<const char*>(centre), strip.height,
                   results + (strip.plane * extent.height + strip.top) * extent.width + strip.column,
                   extent.width);
    }
  });
}

}  // namespace by_warps

// `codes` are laid out as PaddedLayout(extent, window.extent) says, and `range` is on the device.
template <class Statistic>
void slide_by_warps(Context& context, const uint32_t* codes, const CodeRange* range, int64_t images,
                    Extent extent, const Window& window, int levels, const Statistic& statistic,
                    typename Statistic::Result* results) {
  using namespace by_warps;
  const Device& device = current_device();
  const LevelCoding coding = LevelCoding::for_window(window);
  const PaddedLayout padding(extent, window.extent);
  const SlideOverLabels<Statistic> over_labels(extent, window);
  // Small windows gain more from having their codes on chip than labelling costs. And nobody asks for more
  // levels than 16 bits have, and then uses few of them.
  const bool needs_no_range = over_labels.effective_warps() >= kLeastWarpsOverLabels || levels > 1 << 16;
  if (over_labels.fits() && prefers("window.tables.by_label", needs_no_range))
    return over_labels.run(context, codes, nullptr, 0, images, statistic, results);

  int words = coding.words_for(levels);
  Tables tables{range, words, 0, nullptr, 0};
  if (prefers("window.tables.shared_if_they_fit", true)) {
    // An eighth is left to the L1 cache, which holds the codes under the windows.
    const int room = device.shared_per_block / 8 * 7 / 4;
    tables.shared_words = min(room, words * kWarps);
    if (over_labels.fits() && room / words < over_labels.effective_warps()) {
      words = tables.most_words = room / max(over_labels.effective_warps(), 1.f);
      over_labels.run(context, codes, range, tables.most_words, images, statistic, results);
    }
  } else {
    settle_for("window.tables.global");
  }
  const WindowPlan plan = plan_window(context, window, padding, sizeof(uint32_t), statistic);
  int64_t blocks = device.resident_blocks(kWarps * kWarpSize, tables.shared_words * 4);
  if (words > tables.shared_words) {
    const int64_t affordable = kMostGlobalBytes / 4 / words;
    blocks = min(blocks, affordable);
    tables.global_words = min(affordable / blocks, kWarps) * words;
    tables.global = cleared_scratch<uint32_t>(context, blocks * tables.global_words);
  }
  const int64_t planes = images * extent.depth;
  const Strips strips(planes * extent.width, extent.height, blocks * kWarps, 2 * padding.gap.height + 2);
  visit_flag(coding.counter_bytes == 1, [&](auto is_narrow) {
    launch<kernel<Unsigned<is_narrow ? 1 : 2>, Statistic>>(
        context, {blocks, kWarps * kWarpSize, tables.shared_words * 4}, codes, planes, extent, padding, plan,
        statistic, strips, tables, results);
  });
}

}  // namespace gpuops
