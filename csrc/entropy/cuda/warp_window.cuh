// A window that a warp slides down a column. Each lane moves some of its runs, and all share one table of
// counters.
#pragma once

#include "device/warp/reduce.cuh"
#include "entropy/cuda/methods.cuh"

namespace gpuops::entropy {

// `CodeAt` reads the code at an address. Rows of codes are `pitch` bytes apart.
template <class Counter, class CodeAt>
class WarpWindow {
 public:
  using Sum = Unsigned<4 * sizeof(Counter)>;

  __device__ WarpWindow(const WindowPlan& plan, CodeAt code_at, int64_t pitch, uint32_t* table)
      : plan_(plan), totals_(*plan.totals), code_at_(code_at), pitch_(pitch), table_(table) {
    if (lane_index() < totals_.runs) first_run_ = plan.runs[lane_index()];
  }

  // This leaves the table as empty as it found it, which costs far less than clearing it.
  __device__ void slide(const char* centre, int height, float* output, int64_t output_pitch) {
    change_all<+1>(centre);
    for (int row = 0; row < height; row += kWarpSize) {
      // Each lane keeps the sum of one row, so that the warp turns 32 sums into entropies at once.
      Sum kept_sum = 0;
      int missing = 0;
      const int rows = min(height - row, kWarpSize);
      for (int i = 0; i < rows; ++i, centre += pitch_) {
        const Sum total = warp_sum(sum_);
        if (i == lane_index()) kept_sum = total, missing = Counter(*static_cast<volatile uint32_t*>(table_));
        move_down(centre);
      }
      if (lane_index() < rows)
        output[(row + lane_index()) * output_pitch] =
            plan_.logarithms.entropy_of(kept_sum, totals_.area, missing);
    }
    change_all<-1>(centre);
  }

 private:
  // Lanes that meet at one counter see different counts, so their steps have the same sum in any order.
  template <int kChange>
  __device__ void change(uint32_t code) {
    const int shift = code % 4 * 8;
    const Counter before = atomicAdd(table_ + code / 4, uint32_t(kChange) << shift) >> shift;
    sum_ += kChange * __ldg(plan_.logarithms.steps + (before - (kChange < 0)));
  }

  template <int kChange>
  __device__ void change_all(const char* centre) {
    for (int i = lane_index(); i < totals_.runs; i += kWarpSize) {
      const auto run = plan_.runs[i];
      for (int64_t offset = run.top; offset < run.bottom; offset += pitch_)
        change<kChange>(code_at_(centre + offset));
    }
    __syncwarp();
  }

  // Each run's element leaves before the next one enters, so no counter can overflow into its neighbour.
  __device__ void move_down(const char* centre) {
    for (int first = 0; first < totals_.runs; first += kWarpSize) {
      const bool has_run = first + lane_index() < totals_.runs;
      uint32_t leaving = 0, entering = 0;
      if (has_run) {
        const auto run = first == 0 ? first_run_ : plan_.runs[first + lane_index()];
        leaving = code_at_(centre + run.top), entering = code_at_(centre + run.bottom);
      }
      __syncwarp();
      if (leaving != entering) change<-1>(leaving);
      __syncwarp();
      if (leaving != entering) change<+1>(entering);
    }
    __syncwarp();
  }

  const WindowPlan& plan_;
  WindowTotals totals_;
  CodeAt code_at_;
  int64_t pitch_;
  uint32_t* table_;
  WindowRun<int64_t> first_run_{};  // Most windows have no more than one run for each lane.
  Sum sum_ = 0;                     // This lane's share of the sum of c log c.
};

}  // namespace gpuops::entropy
