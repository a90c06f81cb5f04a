// Slides a window on the CPU, with a histogram of the codes under it. core/window.h has the idea.
//
// A task slides the windows of a few neighbouring columns down a strip. Each window has its own counters, so
// their updates overlap instead of waiting for one another.
#pragma once

#include <vector>

#include "entropy/codes.h"
#include "entropy/fixed_point.h"
#include "host/threads.h"

namespace gpuops::entropy {

class SlidingWindow {
 public:
  SlidingWindow(Extent image, const Window& window)
      : image_(image), padding_(image, window.extent), strip_height_(max(16 * window.extent.height, 128)) {
    for_each_run(window, padding_, 0, 1, [&](WindowRun<int64_t> run) {
      runs_.push_back(run);
      area_ += (run.bottom - run.top) / padding_.row_pitch;
    });
  }

  int area() const { return area_; }
  const PaddedLayout& padding() const { return padding_; }

  // A code is a level plus 1, and `codes` are laid out as `padding()` says. The output is contiguous.
  void slide(const uint32_t* codes, int64_t volumes, int levels, Logarithms logarithms, float* output) const {
    const int64_t strips = ceil_div(image_.height, strip_height_), bands = ceil_div(image_.width, kColumns);
    const int64_t work = min(strip_height_, image_.height) * min(image_.width, kColumns) * (runs_.size() + 1);
    parallel_ranges(volumes * image_.depth * strips * bands, work, [&](int64_t begin, int64_t end) {
      std::vector<uint16_t> counters((levels + 1) * kColumns);
      for (int64_t task = begin; task < end; ++task) {
        const int64_t x = task % bands * kColumns, top = task / bands % strips * strip_height_,
                      plane = task / bands / strips;
        const auto slide_columns = [&](auto columns) {
          slide_strip(codes + padding_.start_of(plane, image_.depth) + top * padding_.row_pitch + x, columns,
                      min(strip_height_, image_.height - top), counters.data(), logarithms,
                      output + (plane * image_.height + top) * image_.width + x);
        };
        image_.width - x >= kColumns ? slide_columns(std::integral_constant<int, kColumns>{})
                                     : slide_columns(int(image_.width - x));
      }
    });
  }

 private:
  static constexpr int kColumns = 16;  // They fill a cache line of codes, and one of output.

  // This leaves the counters as empty as it found them, which with many levels costs less than clearing them.
  template <class Columns>
  void slide_strip(const uint32_t* centre, Columns columns, int64_t height, uint16_t* counters,
                   const Logarithms logarithms, float* output) const {
    const int area = area_;
    // A level's counters are neighbours, as neighbouring pixels often share it.
    const auto counter = [=](size_t code, int column) -> uint16_t& {
      return counters[code * kColumns + column];
    };
    const int64_t pitch = padding_.row_pitch;
    const auto for_whole_window = [&](auto visit) {
      for (const auto run : runs_) {
        for (int64_t offset = run.top; offset < run.bottom; offset += pitch) {
          for (int c = 0; c < columns; ++c) visit(c, counter(centre[offset + c], c));
        }
      }
    };
    int64_t sums[kColumns] = {};
    for_whole_window([&](int c, uint16_t& count) { sums[c] += logarithms.steps[count++]; });
    for (; height > 0; --height, centre += pitch, output += image_.width) {
      for (int c = 0; c < columns; ++c) output[c] = logarithms.entropy_of(sums[c], area, counter(0, c));
      for (const auto run : runs_) {
        const uint32_t *leaving = centre + run.top, *entering = centre + run.bottom;
#pragma GCC unroll 16
        for (int c = 0; c < columns; ++c) {
          const int lost = logarithms.steps[--counter(leaving[c], c)];
          sums[c] += logarithms.steps[counter(entering[c], c)++] - lost;
        }
      }
    }
    for_whole_window([](int, uint16_t& count) { count = 0; });
  }

  Extent image_;
  PaddedLayout padding_;
  // A strip is short enough that its neighbour finds the codes in cache, and long enough to repay filling a
  // window.
  int64_t strip_height_;
  std::vector<WindowRun<int64_t>> runs_;
  int area_ = 0;
};

}  // namespace gpuops::entropy
