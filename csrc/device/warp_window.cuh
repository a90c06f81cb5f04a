// A window that a warp takes down a column, with a lane on each run and one table of counters between them.
//
// The Statistic's `in_warp<Sum>(area)` gives a window its `step`, and its `result` in two halves:
// `read(sum, count_of)` while the counters stand still, and `result(reading)`, for 32 rows at once.
#pragma once

#include "device/warp/reduce.cuh"
#include "device/window_plan.cuh"

namespace gpuops {

// Of the codes other than 0. Cleared memory is an empty range.
struct CodeRange {
  uint64_t inverted_least, greatest;

  // What may be taken from every code, so that the least comes just after code 0.
  __device__ int surplus(int counter_bytes) const { return greatest ? ~inverted_least - counter_bytes : 0; }
  __device__ int words(int counter_bytes) const { return (greatest - surplus(counter_bytes)) / 4 + 1; }
};

// `CodeAt` reads the code at an address.
template <class Counter, class Statistic, class CodeAt>
class WarpWindow {
 public:
  using Sum = Unsigned<4 * sizeof(Counter)>;

  __device__ WarpWindow(const WindowPlan& plan, const Statistic& statistic, CodeAt code_at, int64_t pitch,
                        uint32_t* table)
      : plan_(plan),
        header_(*plan.header),
        statistic_(statistic),
        code_at_(code_at),
        pitch_(pitch),
        table_(table) {
    if (lane_index() < header_.runs) first_run_ = plan.runs[lane_index()];
  }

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
        change<kChange>(code_at_(centre + offset));
    }
    __syncwarp();
  }

  // Each run's element leaves before the next one enters, so no counter can overflow into its neighbour.
  __device__ void move_down(const char* centre) {
    for (int first = 0; first < header_.runs; first += kWarpSize) {
      const bool has_run = first + lane_index() < header_.runs;
      uint32_t leaving = 0, entering = 0;
      if (has_run) {
        const WindowRun run = first == 0 ? first_run_ : plan_.runs[first + lane_index()];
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
  WindowPlan::Header header_;
  const Statistic& statistic_;
  CodeAt code_at_;
  int64_t pitch_;
  uint32_t* table_;
  WindowRun first_run_{};  // Most windows have no more than one for each lane.
  Sum sum_ = 0;            // This lane's share.
};

}  // namespace gpuops
