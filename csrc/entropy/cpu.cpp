// Local entropy on the CPU. A task slides the windows of a few neighbouring columns down a strip. Each has
// its own counters, so their updates overlap instead of waiting for one another.
#include <algorithm>
#include <vector>

#include "entropy/entropy.h"
#include "host/extremes.h"
#include "host/threads.h"

namespace gpuops::entropy {
namespace {

constexpr int kBatch = 512;
constexpr int kColumns = 16;  // A cache line of codes, and of output.

// A code is a level plus 1. Gaps, and elements in no bin, are 0.
const uint32_t* quantise(Context& context, const Images& images, const Levels& levels,
                         const Padding& padding) {
  const Extent extent = images.extent;
  uint32_t* codes = context.scratch<uint32_t>(padding.size(images.count));
  parallel_ranges(padding.size(images.count), 1,
                  [=](int64_t begin, int64_t end) { std::fill(codes + begin, codes + end, 0); });
  visit_levels(images.dtype, levels, [&]<class T, class Bins>(T, Bins*) {
    parallel_each(images.size() / extent.width, extent.width, [&](int64_t row) {
      const int64_t plane = row / extent.height, first = row * extent.width;
      const Bins bins = bins_of<Bins>(levels, plane / extent.depth);
      const T* elements = static_cast<const T*>(images.data) + first;
      uint32_t* target =
          codes + padding.start_of(plane, extent.depth) + row % extent.height * padding.row_pitch;
      for (int64_t x = 0; x < extent.width; ++x) target[x] = bins(typename Bins::Value(elements[x])) + 1;
      for (int64_t x = 0; images.mask && x < extent.width; ++x)
        target[x] = images.mask[first + x] ? target[x] : 0;
    });
  });
  return codes;
}

struct Plan {
  std::vector<Run> runs;
  int area = 0;
  std::vector<int64_t> terms;  // n log n
  std::vector<int32_t> steps;  // From each term to the next.

  Plan(const Window& window, const Padding& padding) {
    for (int column = 0; column < window.extent.depth * window.extent.width; ++column) {
      for_each_run(window, padding, column, [&](Run run) {
        runs.push_back(run);
        area += (run.bottom - run.top) / padding.row_pitch;
      });
    }
    for (int n = 0; n <= area; ++n) terms.push_back(n_log_n(n));
    for (int n = 0; n < area; ++n) steps.push_back(terms[n + 1] - terms[n]);
  }
};

class Windows {
 public:
  Windows(const Plan& plan, int64_t pitch, int levels)
      : plan_(plan), pitch_(pitch), counters_((levels + 1) * kColumns) {}

  // Leaves the counters as empty as it found them, which with many levels costs less than clearing them.
  template <class Columns>
  void slide(const uint32_t* centre, Columns columns, int64_t height, float* output, int64_t output_pitch) {
    // A level's counters are neighbours, as neighbouring pixels often share it.
    const auto counter = [counters = counters_.data()](size_t code, int column) -> uint16_t& {
      return counters[code * kColumns + column];
    };
    const int32_t* steps = plan_.steps.data();
    const auto for_whole_window = [&](auto visit) {
      for (const Run run : plan_.runs) {
        for (int64_t offset = run.top; offset < run.bottom; offset += pitch_) {
          for (int c = 0; c < columns; ++c) visit(c, counter(centre[offset + c], c));
        }
      }
    };
    int64_t sums[kColumns] = {};
    for_whole_window([&](int c, uint16_t& count) { sums[c] += steps[count++]; });
    for (; height > 0; --height, centre += pitch_, output += output_pitch) {
      for (int c = 0; c < columns; ++c)
        output[c] = entropy_of(sums[c], plan_.area, counter(0, c), plan_.terms.data());
      for (const Run run : plan_.runs) {
        const uint32_t *leaving = centre + run.top, *entering = centre + run.bottom;
#pragma GCC unroll 16
        for (int c = 0; c < columns; ++c) {
          const int32_t lost = steps[--counter(leaving[c], c)];
          sums[c] += steps[counter(entering[c], c)++] - lost;
        }
      }
    }
    for_whole_window([](int, uint16_t& count) { count = 0; });
  }

 private:
  const Plan& plan_;
  int64_t pitch_;
  std::vector<uint16_t> counters_;
};

}  // namespace

const SharedExtremes* find_extremes(Context& context, const Images& images) {
  const int64_t size = images.extent.size(), batches = ceil_div(size, kBatch);
  std::vector<Extremes<double>> seen(images.count * batches);
  visit_dtype(images.dtype, [&]<class T>(T) {
    parallel_each(seen.size(), kBatch, [&](int64_t index) {
      const int64_t begin = index % batches * kBatch, first = index / batches * size + begin;
      const int count = min(size - begin, kBatch);
      EdgeOf<T> values[kBatch];
      for (int i = 0; i < count; ++i) values[i] = EdgeOf<T>(static_cast<const T*>(images.data)[first + i]);
      for (int i = 0; images.mask && i < count; ++i) values[i] = images.mask[first + i] ? values[i] : NAN;
      const auto [least, greatest] = extremes_of(values, count);
      seen[index] = {least, greatest};
    });
  });
  SharedExtremes* found = context.scratch<SharedExtremes>(images.count);
  for (int64_t image = 0; image < images.count; ++image) {
    for (int64_t batch = 1; batch < batches; ++batch)
      seen[image * batches].merge(seen[image * batches + batch]);
    found[image] = SharedExtremes::of(seen[image * batches]);
  }
  return found;
}

void compute(Context& context, const Images& images, const Levels& levels, const Window& window,
             float* entropy) {
  const Extent extent = images.extent;
  const Padding padding(extent, window.extent);
  const Plan plan(window, padding);
  const uint32_t* codes = quantise(context, images, levels, padding);

  // Strips are short enough for one band's neighbours to be in cache still, and long enough to repay a
  // window.
  const int64_t height = max(16 * window.extent.height, 128), strips = ceil_div(extent.height, height),
                bands = ceil_div(extent.width, kColumns);
  const int64_t work = min(height, extent.height) * min(extent.width, kColumns) * (plan.runs.size() + 1);
  parallel_ranges(images.count * extent.depth * strips * bands, work, [&](int64_t begin, int64_t end) {
    Windows windows(plan, padding.row_pitch, levels.count);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t x = task % bands * kColumns, top = task / bands % strips * height,
                    plane = task / bands / strips;
      const auto slide = [&](auto columns) {
        windows.slide(codes + padding.start_of(plane, extent.depth) + top * padding.row_pitch + x, columns,
                      min(height, extent.height - top),
                      entropy + (plane * extent.height + top) * extent.width + x, extent.width);
      };
      extent.width - x >= kColumns ? slide(std::integral_constant<int, kColumns>{})
                                   : slide(int(extent.width - x));
    }
  });
}

}  // namespace gpuops::entropy
