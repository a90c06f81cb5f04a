// The distance transform of regions/metric.h on the CPU.
//
// Two sweeps over whole rows find the nearest zero along the first axis. Along each further axis, a stack
// builds the lower envelope of a line's parabolas, as Felzenszwalb and Huttenlocher describe.
#include <algorithm>
#include <cstring>
#include <vector>

#include "host/threads.h"
#include "regions/images.h"
#include "regions/metric.h"

namespace gpuops::regions {
namespace {

// The distances of a batch of this size stay in the cache from one axis to the next.
constexpr int64_t kBatchPixels = 1 << 20;

// A thread sweeps this many columns side by side.
constexpr int64_t kSweptColumns = 1024;

// A thread copies this many columns of a plane at a time, so that it uses whole cache lines.
constexpr int64_t kCopiedColumns = 16;

// The number of steps to the nearest zero along the first axis, or kMaxSide if there is none. The steps lie
// in the memory of the result, whose floats replace them.
using Steps [[gnu::may_alias]] = int32_t;

template <class Bits>
void sweep_first_axis(const Pixels<Bits> pixels, const FirstAxis& axis, Steps* steps) {
  const int64_t strips = ceil_div(axis.columns, kSweptColumns), pitch = axis.columns, length = axis.length;
  parallel_each(axis.images * strips, length * min(pitch, kSweptColumns), [&](int64_t task) {
    const int64_t column = task % strips * kSweptColumns, count = min(pitch - column, kSweptColumns);
    const Bits* in = pixels.data + task / strips * length * pitch + column;
    Steps* row = steps + (in - pixels.data);
    const Pixels<Bits> own = pixels;  // The compiler cannot tell that the stores leave the original alone.
    const int64_t stride = pitch;
    for (int64_t i = 0; i < count; ++i) row[i] = own.is_zero(in[i]) ? 0 : kMaxSide;
    for (int64_t at = 1; at < length; ++at) {
      in += stride, row += stride;
      for (int64_t i = 0; i < count; ++i) row[i] = min(row[i - stride] + 1, kMaxSide) * !own.is_zero(in[i]);
    }
    for (int64_t at = 1; at < length; ++at) {
      row -= stride;
      for (int64_t i = 0; i < count; ++i) row[i] = min(row[i + stride] + 1, row[i]);
    }
  });
}

// Replaces each square of a line by the lowest offer to its pixel.
template <class Metric>
class Envelope {
 public:
  using Square = typename Metric::Square;

  Envelope(double spacing, int length)
      : metric_(spacing), twice_unit_(2 * spacing * spacing), length_(length), stack_(length) {}

  // No parabola wins beyond a zero, so each stretch between two zeros is a problem of its own.
  void lower(Square* squares) {
    for (int begin = 0; begin < length_;) {
      while (begin < length_ && squares[begin] == 0) ++begin;
      int end = begin;
      while (end < length_ && squares[end] != 0) ++end;
      if (begin < end) lower(squares, max(begin - 1, 0), min(end + 1, length_));
      begin = end;
    }
  }

 private:
  struct Parabola {
    double start;  // It is the lowest from here on, until the next one on the stack starts.
    Square square;
    int pixel;
  };

  // In a stretch this short, it is quicker to try every offer.
  static constexpr int kShort = 8;

  void lower(Square* squares, int begin, int end) {
    if (end - begin <= kShort) {
      Square offered[kShort];
      for (int j = 0; j < kShort; ++j) offered[j] = squares[min(begin + j, end - 1)];
      for (int x = 0; x < end - begin; ++x) {
        Square lowest = Metric::kFar;
        for (int j = 0; j < kShort; ++j) lowest = min(lowest, offered[j] + metric_.square(x - j));
        squares[begin + x] = lowest;
      }
      return;
    }
    Parabola* stack = stack_.data();
    int size = 0;
    for (int j = begin; j < end; ++j) {
      if (squares[j] == Metric::kFar) continue;
      double start = -1;
      for (; size > 0; --size, start = -1) {
        const Parabola& top = stack[size - 1];
        start = (squares[j] - top.square) / (twice_unit_ * (j - top.pixel)) + 0.5 * (j + top.pixel);
        if (start > top.start) break;
      }
      if (start < end) stack[size++] = {start, squares[j], j};
    }
    if (size == 0) return;
    for (int x = end - 1; x >= begin; --x) {
      while (stack[size - 1].start > x) --size;
      squares[x] = stack[size - 1].square + metric_.square(x - stack[size - 1].pixel);
    }
  }

  Metric metric_;
  double twice_unit_;
  int length_;
  std::vector<Parabola> stack_;
};

template <class Metric>
void transform_batch(Context& context, const Images& images, Spacing spacing, float* distances) {
  using Square = typename Metric::Square;
  const FirstAxis axis(images, spacing);
  Steps* steps = reinterpret_cast<Steps*>(distances);
  visit_pixels(images, [&](auto pixels) { sweep_first_axis(pixels, axis, steps); });
  const auto square_of = [metric = Metric(axis.spacing)](int32_t count) {
    return count < kMaxSide ? metric.square(count) : Metric::kFar;
  };

  const int64_t height = images.extent.height, width = images.extent.width;
  Square* squares = nullptr;
  if (images.extent.depth > 1) {
    squares = sizeof(Square) == sizeof(Steps) ? reinterpret_cast<Square*>(steps)
                                              : context.scratch<Square>(images.pixels());
    const int64_t strips = ceil_div(width, kCopiedColumns), most = min(width, kCopiedColumns);
    const int64_t pitch = height + kCopiedColumns;  // A power of two would put all columns in one cache set.
    parallel_ranges(images.count * images.extent.depth * strips, 8 * height * most,
                    [&](int64_t begin, int64_t end) {
                      Envelope<Metric> envelope(spacing.height, height);
                      std::vector<Square> lines(most * pitch);
                      for (int64_t task = begin; task < end; ++task) {
                        const int64_t column = task % strips * kCopiedColumns,
                                      count = min(width - column, kCopiedColumns);
                        const int64_t start = task / strips * height * width + column;
                        for (int64_t y = 0; y < height; ++y) {
                          for (int64_t i = 0; i < count; ++i)
                            lines[i * pitch + y] = square_of(steps[start + y * width + i]);
                        }
                        for (int64_t i = 0; i < count; ++i) envelope.lower(&lines[i * pitch]);
                        for (int64_t y = 0; y < height; ++y) {
                          for (int64_t i = 0; i < count; ++i)
                            squares[start + y * width + i] = lines[i * pitch + y];
                        }
                      }
                    });
  }

  parallel_ranges(images.pixels() / width, 8 * width, [&](int64_t begin, int64_t end) {
    Envelope<Metric> envelope(spacing.width, width);
    std::vector<Square> line(width);
    for (int64_t start = begin * width; start < end * width; start += width) {
      if (squares) {
        std::memcpy(line.data(), squares + start, width * sizeof(Square));
      } else {
        for (int64_t x = 0; x < width; ++x) line[x] = square_of(steps[start + x]);
      }
      envelope.lower(line.data());
      std::transform(line.begin(), line.end(), distances + start,
                     [](Square square) { return Metric::root(square); });
    }
  });
}

void transform_in_batches(Context& context, const Images& images, Spacing spacing, float* distances) {
  visit_metric(images.extent, spacing, [&]<class Metric>(Metric) {
    for_each_batch(context, images, kBatchPixels, [&](const Images& batch, int64_t first) {
      transform_batch<Metric>(context, batch, spacing, distances + first * images.extent.size());
    });
  });
}

}  // namespace

GPUOPS_EXPORT(measure_distances, transform_in_batches);

}  // namespace gpuops::regions
