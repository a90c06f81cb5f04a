// Chooses how the GPU slides the window. The methods differ in where they keep a window's histogram: in a
// thread's registers, in a table for each thread, or in a table for each warp. Each is several times quicker
// than the next, and holds fewer levels.
#include "core/method.h"
#include "device/launch.cuh"
#include "entropy/cuda/methods.cuh"

namespace gpuops::entropy {
namespace {

// With this many warps at work, having a tile's codes on chip gains more than labelling them costs.
constexpr int kWarpsThatRepayLabels = 20;

// A warp's table covers either the range of levels that occur, or the labels of a tile. The method with the
// smaller tables keeps more warps busy. The range is known only on the device, so both kernels may be
// launched, and then one of them returns at once.
void slide_with_a_table_per_warp(Context& context, const Problem& problem) {
  const LevelCoding coding = LevelCoding::for_window(problem.window);
  const PaddedLayout padding(problem.volumes.extent, problem.window.extent);
  CodeRange* range = cleared_scratch<CodeRange>(context, 1);
  const PaddedCodes codes{
      static_cast<const uint32_t*>(quantise(context, problem, padding, coding, sizeof(uint32_t), range)),
      range};

  const LabelTile tile = best_label_tile(problem);
  // Whoever asks for more levels than 16 bits have will not use only a narrow range of them.
  const bool are_labels_quicker =
      tile.effective_warps >= kWarpsThatRepayLabels || problem.levels.count > 1 << 16;
  if (tile.fits() && prefers("window.tables.by_label", are_labels_quicker))
    return slide_by_labels(context, problem, codes, tile, 0);

  const int words = coding.words_for(problem.levels.count);
  if (prefers("window.tables.shared_if_they_fit", true)) {
    // An eighth of shared memory is left to the L1 cache, which holds the codes under the windows.
    const int capacity = current_device().shared_per_block / 8 * 7 / 4;
    int most_words = words;
    if (tile.fits() && capacity / words < tile.effective_warps) {
      most_words = capacity / max(tile.effective_warps, 1.f);
      slide_by_labels(context, problem, codes, tile, most_words);
    }
    return slide_by_warps(context, problem, codes, min(capacity, words * kMostWindowsPerBlock), most_words);
  }
  settle_for("window.tables.global");
  slide_by_warps(context, problem, codes, 0, words);
}

void slide_by_best_method(Context& context, const Volumes& volumes, Levels levels, const Window& window,
                          float* entropy) {
  if (levels.bounds.needs_data()) levels.bounds.found = find_extremes(context, volumes);
  const Problem problem{volumes, levels, window, entropy};
  if (fits_in_registers(problem) && prefers("entropy.in_registers", true))
    return slide_in_registers(context, problem);
  if (fits_by_threads(problem) && prefers("entropy.by_threads", true))
    return slide_by_threads(context, problem);
  settle_for("entropy.by_warps");
  slide_with_a_table_per_warp(context, problem);
}

}  // namespace

GPUOPS_EXPORT(compute_entropy, slide_by_best_method);

}  // namespace gpuops::entropy
