// Slides any window, with any number of levels. A warp takes it down a column, with a lane on each run and
// one table between them.
//
// Tables cover only the levels that occur, so 12-bit data in a 16-bit type gets sixteen times as many warps.
// That is known only on the device: each block shares its memory among as many of its warps as it can.
//
// The Statistic's `in_warp<Sum>(area)` gives a window its `step`, and its `result` in two halves:
// `read(sum, count_of)` while the counters stand still, and `result(reading)`, for 32 rows at once.
#pragma once

#include "core/method.h"
#include "device/window_plan.cuh"

namespace gpuops {
namespace by_warps {

constexpr int kWarps = 32;
constexpr int64_t kMostGlobalBytes = 64 << 20;  // Of tables that are too large for shared memory.

struct Tables {
  const uint64_t* greatest_code;
  int shared_words;
  uint32_t* global;  // Each block's `global_words`, cleared.
  int global_words;
};

template <class Counter, class Statistic>
class WarpWindow {
 public:
  using Sum = Unsigned<4 * sizeof(Counter)>;

  __device__ WarpWindow(const WindowPlan& plan, const Statistic& statistic, int64_t pitch, uint32_t* table)
      : plan_(plan), header_(*plan.header), statistic_(statistic), pitch_(pitch), table_(table) {}

  __device__ auto window() const { return statistic_.template in_warp<Sum>(header_.area); }

  // Leaves the table as empty as it found it, which costs far less than clearing it.
  __device__ void slide(const char* centre, int height, typename Statistic::Result* output,
                        int64_t output_pitch) {
    const auto count_of = [this](uint32_t code) -> int {
      return Counter(static_cast<volatile uint32_t*>(table_)[code / 4] >> code % 4 * 8);
    };
    change_all<+1>(centre);
    for (int row = 0; row < height; row += kWarpSize) {
      decltype(window().read(sum_, count_of)) reading{};
      const int rows = min(height - row, kWarpSize);
      for (int i = 0; i < rows; ++i, centre += pitch_) {
        const Sum total = warp_sum(sum_);
        if (i == lane_index()) reading = window().read(total, count_of);
        move_down(centre);
      }
      if (lane_index() < rows) output[(row + lane_index()) * output_pitch] = window().result(reading);
    }
    change_all<-1>(centre);
  }

 private:
  __device__ static uint32_t code_at(const char* address) {
    return __ldg(reinterpret_cast<const uint32_t*>(address));
  }

  // Lanes that meet at one counter see different counts, so their steps add up alike in any order.
  template <int kChange>
  __device__ void change(uint32_t code) {
    const int shift = code % 4 * 8;
    const Counter before = atomicAdd(table_ + code / 4, uint32_t(kChange) << shift) >> shift;
    sum_ += kChange * window().step(before - (kChange < 0));
  }

  template <int kChange>
  __device__ void change_all(const char* centre) {
    for (int i = lane_index(); i < header_.runs; i += kWarpSize) {
      const WindowRun run = plan_.runs[i];
      for (int64_t offset = run.top; offset < run.bottom; offset += pitch_)
        change<kChange>(code_at(centre + offset));
    }
    __syncwarp();
  }

  // Each run's element leaves before the next one enters, so no counter can overflow into its neighbour.
  __device__ void move_down(const char* centre) {
    for (int first = 0; first < header_.runs; first += kWarpSize) {
      const bool has_run = first + lane_index() < header_.runs;
      uint32_t leaving = 0, entering = 0;
      if (has_run) {
        const WindowRun run = plan_.runs[first + lane_index()];
        leaving = code_at(centre + run.top), entering = code_at(centre + run.bottom);
      }
      __syncwarp();
      if (leaving != entering) change<-1>(leaving);
      __syncwarp();
      if (leaving != entering) change<+1>(entering);
    }
    __syncwarp();
  }

  const WindowPlan& plan_;
  WindowPlan::Header header_;
  const Statistic& statistic_;
  int64_t pitch_;
  uint32_t* table_;
  Sum sum_ = 0;  // This lane's share.
};

template <class Counter, class Statistic>
__global__ __launch_bounds__(kWarps* kWarpSize,
                             1) void kernel(const uint32_t* codes, int64_t planes, Extent extent,
                                            PaddedLayout padding, const __grid_constant__ WindowPlan plan,
                                            const __grid_constant__ Statistic statistic, Strips strips,
                                            Tables tables, typename Statistic::Result* results) {
  const int words = *tables.greatest_code / 4 + 1;
  visit_flag(words <= tables.shared_words, [&](auto is_on_chip) {
    const int warps = min((is_on_chip ? tables.shared_words : tables.global_words) / words, kWarps);
    if (warp_index() >= warps) return;
    uint32_t* table = (is_on_chip ? dynamic_shared<uint32_t>()
                                  : tables.global + int64_t(blockIdx.x) * tables.global_words) +
                      warp_index() * words;
    for (int word = lane_index(); is_on_chip && word < words; word += kWarpSize) table[word] = 0;
    __syncwarp();
    WarpWindow<Counter, Statistic> window(plan, statistic, padding.row_pitch * sizeof(uint32_t), table);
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

// `codes` are laid out as PaddedLayout(extent, window.extent) says, and `greatest_code` is on the device.
template <class Statistic>
void slide_by_warps(Context& context, const uint32_t* codes, const uint64_t* greatest_code, int64_t images,
                    Extent extent, const Window& window, int levels, const Statistic& statistic,
                    typename Statistic::Result* results) {
  using namespace by_warps;
  const Device& device = current_device();
  const LevelCoding coding = LevelCoding::for_window(window);
  const PaddedLayout padding(extent, window.extent);
  const WindowPlan plan = plan_window(context, window, padding, sizeof(uint32_t), statistic);

  const int words = coding.words_for(levels);
  Tables tables{greatest_code, 0, nullptr, 0};
  if (prefers("window.tables.shared_if_they_fit", true)) {
    // An eighth is left to the L1 cache, which holds the codes under the windows.
    tables.shared_words = min(device.shared_per_block / 8 * 7 / 4, words * kWarps);
  } else {
    settle_for("window.tables.global");
  }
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
