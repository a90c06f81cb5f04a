// Slides a window on the CPU. core/window.h has the idea, and says what a Statistic is.
//
// A task slides the windows of a few neighbouring columns down a strip. Each has its own counters, so their
// updates overlap instead of waiting for one another.
#pragma once

#include <vector>

#include "core/window.h"
#include "host/threads.h"

namespace gpuops {

class SlidingWindow {
 public:
  SlidingWindow(Extent image, const Window& window)
      : image_(image), padding_(image, window.extent), strip_height_(max(16 * window.extent.height, 128)) {
    for (int column = 0; column < window.extent.depth * window.extent.width; ++column) {
      for_each_run(window, padding_, column, [&](WindowRun run) {
        runs_.push_back(run);
        area_ += (run.bottom - run.top) / padding_.row_pitch;
      });
    }
  }

  int area() const { return area_; }
  const PaddedLayout& padding() const { return padding_; }

  // A code is a level plus 1, and `codes` are laid out as `padding()` says. The output is contiguous.
  template <class Statistic, class Result>
  void slide(const uint32_t* codes, int64_t images, int levels, const Statistic& statistic,
             Result* output) const {
    const int64_t strips = ceil_div(image_.height, strip_height_), bands = ceil_div(image_.width, kColumns);
    const int64_t work = min(strip_height_, image_.height) * min(image_.width, kColumns) * (runs_.size() + 1);
    parallel_ranges(images * image_.depth * strips * bands, work, [&](int64_t begin, int64_t end) {
      std::vector<uint16_t> counters((levels + 1) * kColumns);
      for (int64_t task = begin; task < end; ++task) {
        const int64_t x = task % bands * kColumns, top = task / bands % strips * strip_height_,
                      plane = task / bands / strips;
        const auto slide_columns = [&](auto columns) {
          slide_strip(codes + padding_.start_of(plane, image_.depth) + top * padding_.row_pitch + x, columns,
                      min(strip_height_, image_.height - top), counters.data(), statistic,
                      output + (plane * image_.height + top) * image_.width + x);
        };
        image_.width - x >= kColumns ? slide_columns(std::integral_constant<int, kColumns>{})
                                     : slide_columns(int(image_.width - x));
      }
    });
  }

 private:
  static constexpr int kColumns = 16;  // A cache line of codes, and of output.

  // Leaves the counters as empty as it found them, which with many levels costs less than clearing them.
  template <class Columns, class Statistic, class Result>
  void slide_strip(const uint32_t* centre, Columns columns, int64_t height, uint16_t* counters,
                   const Statistic statistic, Result* output) const {
    // A level's counters are neighbours, as neighbouring pixels often share it.
    const auto counter = [=](size_t code, int column) -> uint16_t& {
      return counters[code * kColumns + column];
    };
    const int64_t pitch = padding_.row_pitch;
    const auto for_whole_window = [&](auto visit) {
      for (const WindowRun run : runs_) {
        for (int64_t offset = run.top; offset < run.bottom; offset += pitch) {
          for (int c = 0; c < columns; ++c) visit(c, counter(centre[offset + c], c));
        }
      }
    };
    int64_t sums[kColumns] = {};
    for_whole_window([&](int c, uint16_t& count) { sums[c] += statistic.step(count++); });
    for (; height > 0; --height, centre += pitch, output += image_.width) {
      for (int c = 0; c < columns; ++c)
        output[c] = statistic.result(sums[c], [&](uint32_t code) { return counter(code, c); });
      for (const WindowRun run : runs_) {
        const uint32_t *leaving = centre + run.top, *entering = centre + run.bottom;
#pragma GCC unroll 16
        for (int c = 0; c < columns; ++c) {
          const int lost = statistic.step(--counter(leaving[c], c));
          sums[c] += statistic.step(counter(entering[c], c)++) - lost;
        }
      }
    }
    for_whole_window([](int, uint16_t& count) { count = 0; });
  }

  Extent image_;
  PaddedLayout padding_;
  int64_t strip_height_;  // Short enough for a band's neighbours to be in cache still; long enough to repay a
                          // window.
  std::vector<WindowRun> runs_;
  int area_ = 0;
};

}  // namespace gpuops
