// Entropy in any window, with any number of levels. A warp slides each window.
//
// Speed depends on how many warps have memory for a table. So a table covers only the range of levels that
// occur, and 12-bit data in a 16-bit dtype gets sixteen times as many warps.
#include "device/launch.cuh"
#include "entropy/cuda/strips.cuh"
#include "entropy/cuda/warp_window.cuh"

namespace gpuops::entropy {
namespace {

constexpr int kWarps = kMostWindowsPerBlock;
constexpr int64_t kMostGlobalBytes = 64 << 20;  // This bounds the tables that shared memory cannot hold.

struct Tables {
  const CodeRange* range;
  int most_words;    // If one table needs more, the kernel does nothing.
  int shared_words;  // A block has this many in shared memory.
  uint32_t* global;  // Each block has `global_words` here, cleared.
  int global_words;
};

struct CodeInRange {
  int surplus;

  __device__ uint32_t operator()(const char* address) const {
    return max(__ldg(reinterpret_cast<const int*>(address)) - surplus, 0);
  }
};

template <class Counter>
__global__ __launch_bounds__(kWarps* kWarpSize,
                             1) void by_warps_kernel(const uint32_t* codes, int64_t planes, Extent extent,
                                                     PaddedLayout padding,
                                                     const __grid_constant__ WindowPlan plan, Strips strips,
                                                     Tables tables, float* entropy) {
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
    WarpWindow<Counter, CodeInRange> window(plan, {range.surplus(sizeof(Counter))},
                                            padding.row_pitch * sizeof(uint32_t), table);
    for (int64_t worker = blockIdx.x * warps + warp_index();; worker += gridDim.x * warps) {
      const Strip strip(worker, extent.width, strips, extent.height);
      if (strip.plane >= planes) break;
      const uint32_t* centre =
          codes + padding.start_of(strip.plane, extent.depth) + strip.top * padding.row_pitch + strip.column;
      window.slide(reinterpret_cast<const char*>(centre), strip.height,
                   entropy + (strip.plane * extent.height + strip.top) * extent.width + strip.column,
                   extent.width);
    }
  });
}

}  // namespace

void slide_by_warps(Context& context, const Problem& problem, PaddedCodes codes, int shared_words,
                    int most_words) {
  const Extent extent = problem.volumes.extent;
  const PaddedLayout padding(extent, problem.window.extent);
  const WindowPlan plan = plan_window(context, problem.window, padding, sizeof(uint32_t));
  Tables tables{codes.range, most_words, shared_words, nullptr, 0};
  int64_t blocks = current_device().resident_blocks(kWarps * kWarpSize, shared_words * 4);
  if (most_words > shared_words) {
    const int64_t affordable = kMostGlobalBytes / 4 / most_words;
    blocks = min(blocks, affordable);
    tables.global_words = min(affordable / blocks, kWarps) * most_words;
    tables.global = cleared_scratch<uint32_t>(context, blocks * tables.global_words);
  }
  const Strips strips(problem.planes() * extent.width, extent.height, blocks * kWarps,
                      2 * padding.reach.height + 2);
  LevelCoding::for_window(problem.window).visit_counter([&]<class Counter>(Counter) {
    launch<by_warps_kernel<Counter>>(context, {blocks, kWarps * kWarpSize, shared_words * 4}, codes.codes,
                                     problem.planes(), extent, padding, plan, strips, tables,
                                     problem.entropy);
  });
}

}  // namespace gpuops::entropy
