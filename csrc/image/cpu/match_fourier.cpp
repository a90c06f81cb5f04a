// Matching of large templates on the CPU. A vector holds four columns on the way down, and four rows on the
// way across, so that the transforms and the running sums are the scalar ones.
#include <utility>
#include <vector>

#include "image/cpu/fill.h"
#include "image/cpu/lanes.h"
#include "image/match_fourier.h"

namespace gpuops::image {
namespace {

using Doubles = VectorOf<double>::Type;
constexpr int kLanes = sizeof(Doubles) / sizeof(double);
static_assert(kLanes == 4 && FourierPlan::kLeastHeight % kLanes == 0);

template <class Sample>
GPUOPS_HD Doubles widened(const Sample* samples) {
  return Doubles{samples[0], samples[1], samples[2], samples[3]};
}

GPUOPS_HD Doubles zero_for_nan(const Doubles& values) { return values == values ? values : Doubles{}; }

// Transposes one member of four consecutive structures.
template <class Pair>
GPUOPS_HD void transpose(const Pair* from, Pair* to, Doubles Pair::* member) {
  typedef int64_t Order __attribute__((vector_size(32)));
  for (int odd = 0; odd < 2; ++odd) {
    const Order order{odd, 4 + odd, 2 + odd, 6 + odd};
    const Doubles upper = __builtin_shuffle(from[0].*member, from[1].*member, order);
    const Doubles lower = __builtin_shuffle(from[2].*member, from[3].*member, order);
    to[odd].*member = __builtin_shuffle(upper, lower, Order{0, 1, 4, 5});
    to[2 + odd].*member = __builtin_shuffle(upper, lower, Order{2, 3, 6, 7});
  }
}

// Holds one thread's memory for one job after another. Its matrices are [set of four rows][x].
template <class Sample>
class FourierMatcher {
 public:
  explicit FourierMatcher(const FourierPlan& plan)
      : plan_(plan),
        height_(plan.down.length()),
        width_(plan.across.length()),
        pitch_(width_ + kLanes),
        output_sets_(ceil_div(plan.down.outputs, kLanes)),
        line_(height_),
        spectrum_(height_ / kLanes * pitch_),
        template_spectrum_(spectrum_.size()),
        moment_line_(max(height_, width_)),
        moments_(output_sets_ * pitch_) {}

  void run(int64_t job) {
    if (const int64_t channel = plan_.channel_of(job); std::exchange(channel_, channel) != channel)
      transform_template();
    const FourierTile<Sample> tiles[] = {plan_.tile<Sample>(job, 0), plan_.tile<Sample>(job, 1)};
    const int64_t pitch = plan_.across.padded();
    Doubles peaks{};
    transform_down(spectrum_.data(), [&](int y, int x) {
      const Points points{zero_for_nan(widened(tiles[0].corner + y * pitch + x)),
                          zero_for_nan(widened(tiles[1].corner + y * pitch + x))};
      const Doubles magnitudes = greater(greater(points.re, -points.re), greater(points.im, -points.im));
      peaks = greater(peaks, magnitudes);
      return points;
    });
    for (int set = 0; set < height_ / kLanes; ++set) {
      Points* rows = &spectrum_[set * pitch_];
      transform_line<false>(rows, plan_.across);
      for (int x = 0; x < width_; ++x) rows[x] = rows[x] * template_spectrum_[set * pitch_ + x].conjugate();
      transform_line<true>(rows, plan_.across);
    }
    transform_back_down();
    const double peak = max(max(peaks[0], peaks[1]), max(peaks[2], peaks[3]));
    write_matches(tiles[0], &Points::re, peak);
    if (tiles[1].rows > 0) write_matches(tiles[1], &Points::im, peak);
  }

 private:
  using Points = Complex<Doubles>;
  using Parts = Moments<Doubles>;

  static GPUOPS_HD Doubles greater(const Doubles& a, const Doubles& b) { return a > b ? a : b; }

  static void transpose_points(const Points* from, Points* to) {
    transpose(from, to, &Points::re);
    transpose(from, to, &Points::im);
  }

  // This is not inlined, or each of its many callers would have a copy.
  template <bool kIsInverse>
  GPUOPS_COLD void transform_line(Points* line, const FourierAxis& axis) const {
    with_best_isa([line, bits = axis.length_bits, twiddles = plan_.twiddles] {
      transform<kIsInverse>([=](int i) -> Points& { return line[i]; }, bits, 1 << bits, twiddles,
                            [](int count, auto butterfly) {
                              for (int i = 0; i < count; ++i) butterfly(i);
                            });
    });
  }

  template <class Load>
  void transform_down(Points* spectrum, Load load) {
    for (int x = 0; x < width_; x += kLanes) {
      for (int y = 0; y < height_; ++y) line_[y] = load(y, x);
      transform_line<false>(line_.data(), plan_.down);
      for (int set = 0; set < height_ / kLanes; ++set)
        transpose_points(&line_[set * kLanes], spectrum + set * pitch_ + x);
    }
  }

  void transform_back_down() {
    for (int x = 0; x < plan_.across.outputs; x += kLanes) {
      for (int set = 0; set < height_ / kLanes; ++set)
        transpose_points(&spectrum_[set * pitch_ + x], &line_[set * kLanes]);
      transform_line<true>(line_.data(), plan_.down);
      for (int set = 0; set < output_sets_; ++set)
        transpose_points(&line_[set * kLanes], &spectrum_[set * pitch_ + x]);
    }
  }

  void transform_template() {
    transform_down(template_spectrum_.data(), [&](int y, int x) {
      Points points{};
      for (int lane = 0; lane < kLanes; ++lane) points.re[lane] = plan_.template_at(channel_, y, x + lane);
      return points;
    });
    for (int set = 0; set < height_ / kLanes; ++set)
      transform_line<false>(&template_spectrum_[set * pitch_], plan_.across);
  }

  void write_matches(const FourierTile<Sample>& tile, Doubles Points::* part, double peak) {
    const FourierAxis down = plan_.down, across = plan_.across;
    const int64_t pitch = across.padded(), row_length = plan_.images.row_length(),
                  stride = plan_.images.pixel_stride();
    const int sets = ceil_div(tile.rows, kLanes);
    Parts* line = moment_line_.data();
    for (int x = 0; x < width_; x += kLanes) {
      const auto load = [&](int y) { return Parts{widened(tile.corner + y * pitch + x), {}}; };
      for (int anchor = 0; anchor < down.anchors(); ++anchor) slide_moments(down, anchor, 1, load, line, 1);
      for (int set = 0; set < sets; ++set) {
        for (const auto member : {&Parts::mean, &Parts::scatter})
          transpose(line + set * kLanes, &moments_[set * pitch_ + x], member);
      }
    }

    const double least_trusted = least_trusted_variance(peak);
    for (int set = 0; set < sets; ++set) {
      // GCC would copy a whole structure through the stack in halves, and each wide load would wait for two.
      const auto load = [columns = &moments_[set * pitch_]](int x) {
        return Parts{columns[x].mean, columns[x].scatter};
      };
      for (int anchor = 0; anchor < across.anchors(); ++anchor)
        slide_moments(across, anchor, down.window, load, line, 1);
      const int top = set * kLanes, rows = min(tile.rows - top, kLanes);
      for (int x = 0; x < tile.columns; ++x) {
        const Doubles variances = line[x].scatter, covariances = spectrum_[set * pitch_ + x].*part;
        float found[kLanes];
#pragma GCC unroll 1  // Unrolled first, it would not be vectorised.
        for (int lane = 0; lane < kLanes; ++lane) found[lane] = match_of(covariances[lane], variances[lane]);
        for (int lane = 0; lane < rows; ++lane) {
          if (const double variance = variances[lane]; variance < least_trusted && variance > 0) [[unlikely]]
            found[lane] =
                match_of(plan_.direct_covariance(plan_.template_of(channel_), tile, top + lane, x), variance);
          tile.matches[(top + lane) * row_length + x * stride] = found[lane];
        }
      }
    }
  }

  const FourierPlan& plan_;
  const int height_, width_, pitch_, output_sets_;
  int64_t channel_ = -1;  // The template's spectrum belongs to this channel.
  std::vector<Points> line_, spectrum_, template_spectrum_;
  std::vector<Parts> moment_line_, moments_;
};

template <class Sample>
void run_jobs(Context& context, const MatchJob& match) {
  const FourierPlan plan = prepared_plan<Sample>(context, match);
  parallel_ranges(plan.jobs(), 32 * plan.points(), [&](int64_t begin, int64_t end) {
    FourierMatcher<Sample> matcher(plan);
    for (int64_t job = begin; job < end; ++job) matcher.run(job);
  });
}

}  // namespace

void match_by_fourier(Context& context, const MatchJob& job) {
  job.images.dtype == DType::kFloat64 ? run_jobs<double>(context, job) : run_jobs<float>(context, job);
}

}  // namespace gpuops::image
