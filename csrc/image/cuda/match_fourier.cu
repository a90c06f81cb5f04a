// Matching of large templates. A block transforms a few rows or columns in shared memory, so a job passes
// through global memory three times: rows; columns there and back, with the product between; rows back.
#include "device/atomic.cuh"
#include "device/warp/reduce.cuh"
#include "image/cuda/fill.cuh"
#include "image/match_fourier.h"

namespace gpuops::image {
namespace {

constexpr int kThreads = 256, kWalkThreads = 64;
constexpr int kBlockBits = 11, kBlockPoints = 1 << kBlockBits;
static_assert(kBlockPoints >= kMaxTileSide);

using Point = Complex<double>;

// Jobs that are in scratch together. A tile is numbered 2 * job + half, with jobs counted from the first.
struct Round {
  int64_t first_job, first_channel;
  int jobs, channels;
  Point *spectra, *template_spectra;  // [job or channel][y][x]
  Moments<double>*columns, *windows;  // [tile][y][x]
  uint64_t* peaks;                    // [job], as the bits of doubles.
};

// A block's lines, one after the other. The gaps spread short strides, and columns, over the banks.
struct Lines {
  Point points[kBlockPoints + kBlockPoints / 8 + kBlockPoints / 256];

  __device__ Point& operator[](uint32_t i) { return points[i + i / 8 + i / 256]; }

  // This starts and ends with a barrier.
  template <bool kIsInverse>
  __device__ __forceinline__ void transform(int length_bits, int line_bits, const Twiddles& twiddles) {
    __syncthreads();
    image::transform<kIsInverse>([this](int i) -> Point& { return (*this)[i]; }, length_bits,
                                 1 << (length_bits + line_bits), twiddles,
                                 [](int count, auto butterfly) {
                                   for (int i = threadIdx.x; i < count; i += kThreads) butterfly(i);
                                   __syncthreads();
                                 });
  }
};

// Calls `visit(slot, y, x)` for the block's points, where a transform has `lines` rows or columns. A block
// never has lines of two transforms, and so may have fewer than it holds.
template <bool kAreColumns>
struct BlockOfLines {
  int length_bits, line_bits, blocks_per_transform;

  GPUOPS_HD explicit BlockOfLines(const FourierPlan& plan)
      : length_bits((kAreColumns ? plan.down : plan.across).length_bits),
        line_bits(min(kBlockBits - length_bits, (kAreColumns ? plan.across : plan.down).length_bits)),
        blocks_per_transform(plan.points() >> (length_bits + line_bits)) {}

  LaunchShape shape(int64_t transforms) const { return {transforms * blocks_per_transform, kThreads}; }
  __device__ int transform() const { return blockIdx.x / blocks_per_transform; }
  __device__ int first_line() const { return blockIdx.x % blocks_per_transform << line_bits; }

  template <class Visit>
  __device__ __forceinline__ void for_each(Visit visit) const {
#pragma unroll 4
    for (int i = threadIdx.x; i < 1 << (length_bits + line_bits); i += kThreads) {
      const int line = kAreColumns ? i & ((1 << line_bits) - 1) : i >> length_bits;
      const int position = kAreColumns ? i >> line_bits : i & ((1 << length_bits) - 1);
      const int slot = (line << length_bits) + position, own = first_line() + line;
      visit(slot, kAreColumns ? position : own, kAreColumns ? own : position);
    }
  }
};

// The templates' transforms come after the jobs'.
template <class Sample>
__global__ __launch_bounds__(kThreads) void rows_kernel(FourierPlan plan, Round round) {
  __shared__ Lines lines;
  const BlockOfLines<false> block(plan);
  const int job = block.transform(), channel = job - round.jobs;
  if (channel >= 0) {
    block.for_each([&](int slot, int y, int x) {
      lines[slot] = {plan.template_at(round.first_channel + channel, y, x), 0};
    });
  } else {
    const Sample *first = plan.tile<Sample>(round.first_job + job, 0).corner,
                 *second = plan.tile<Sample>(round.first_job + job, 1).corner;
    block.for_each([&](int slot, int64_t y, int x) {
      lines[slot] = {finite_or_zero(first[y * plan.across.padded() + x]),
                     finite_or_zero(second[y * plan.across.padded() + x])};
    });
  }
  lines.transform<false>(block.length_bits, block.line_bits, plan.twiddles);
  Point* spectrum = (channel >= 0 ? round.template_spectra : round.spectra) +
                    int64_t(channel >= 0 ? channel : job) * plan.points();
  block.for_each([&](int slot, int y, int x) { spectrum[y * plan.across.length() + x] = lines[slot]; });
}

template <bool kOfTemplates>
__global__ __launch_bounds__(kThreads) void columns_kernel(FourierPlan plan, Round round) {
  __shared__ Lines lines;
  const BlockOfLines<true> block(plan);
  const int width = plan.across.length();
  Point* spectrum =
      (kOfTemplates ? round.template_spectra : round.spectra) + int64_t(block.transform()) * plan.points();
  block.for_each([&](int slot, int y, int x) { lines[slot] = spectrum[y * width + x]; });
  lines.transform<false>(block.length_bits, block.line_bits, plan.twiddles);
  if constexpr (!kOfTemplates) {
    const int64_t channel = plan.channel_of(round.first_job + block.transform()) - round.first_channel;
    const Point* factors = round.template_spectra + channel * plan.points();
    block.for_each(
        [&](int slot, int y, int x) { lines[slot] = lines[slot] * factors[y * width + x].conjugate(); });
    lines.transform<true>(block.length_bits, block.line_bits, plan.twiddles);
  }
  block.for_each([&](int slot, int y, int x) {
    if (kOfTemplates || y < plan.down.outputs) spectrum[y * width + x] = lines[slot];
  });
}

template <class Sample>
__global__ __launch_bounds__(kThreads, sizeof(Sample) == 4 ? 4 : 3) void matches_kernel(FourierPlan plan,
                                                                                        Round round) {
  __shared__ Lines lines;
  const BlockOfLines<false> block(plan);
  if (block.first_line() >= plan.down.outputs) return;
  const int job = block.transform();
  const Point* spectrum = round.spectra + int64_t(job) * plan.points();
  block.for_each([&](int slot, int y, int x) { lines[slot] = spectrum[y * plan.across.length() + x]; });
  lines.transform<true>(block.length_bits, block.line_bits, plan.twiddles);

  const double least_trusted = least_trusted_variance(bit_cast<double>(round.peaks[job]));
  const double* pattern = plan.template_of(plan.channel_of(round.first_job + job));
#pragma unroll 1
  for (int half = 0; half < 2; ++half) {
    const FourierTile<Sample> tile = plan.tile<Sample>(round.first_job + job, half);
    const Moments<double>* windows =
        round.windows + (2 * int64_t(job) + half) * plan.down.outputs * plan.across.outputs;
    block.for_each([&](int slot, int y, int x) {
      if (y >= tile.rows || x >= tile.columns) return;
      const double variance = windows[y * plan.across.outputs + x].scatter;
      double covariance = half ? lines[slot].im : lines[slot].re;
      if (variance > 0 && variance < least_trusted) covariance = plan.direct_covariance(pattern, tile, y, x);
      tile.matches[int64_t(y) * plan.images.row_length() + x * plan.images.pixel_stride()] =
          match_of(covariance, variance);
    });
  }
}

// A thread takes one column and anchor of a tile. All lanes of a warp have the same tile.
template <class Sample>
__global__ __launch_bounds__(kWalkThreads) void moments_down_kernel(FourierPlan plan, Round round) {
  const int width = plan.across.length(), x = grid_thread_index() & (width - 1);
  const int walk = grid_thread_index() >> plan.across.length_bits, tile = walk / plan.down.anchors();
  if (tile >= 2 * round.jobs) return;
  const Sample* column = plan.tile<Sample>(round.first_job + tile / 2, tile % 2).corner + x;
  Sample peak = 0;
  const auto load = [&](int64_t y) {
    const Sample sample = __ldg(column + y * plan.across.padded());
    peak = fmax(peak, fabs(sample));
    return Moments<double>{sample, 0};
  };
  slide_moments(plan.down, walk % plan.down.anchors(), 1, load,
                round.columns + int64_t(tile) * plan.down.outputs * width + x, width);
  peak = warp_max(peak);
  if (lane_index() == 0) atomic_max(round.peaks + tile / 2, bit_cast<uint64_t>(double(peak)));
}

// A thread takes one row and anchor of a tile.
__global__ __launch_bounds__(kWalkThreads) void moments_across_kernel(
    FourierPlan plan, const Moments<double>* __restrict__ columns, int64_t rows,
    Moments<double>* __restrict__ windows) {
  const int64_t row = grid_thread_index() / plan.across.anchors();
  if (row >= rows) return;
  slide_moments(
      plan.across, grid_thread_index() % plan.across.anchors(), plan.down.window,
      [&](int x) { return columns[row * plan.across.length() + x]; }, windows + row * plan.across.outputs, 1);
}

template <class Sample>
void match_in_rounds(Context& context, const MatchJob& job) {
  const FourierPlan plan = prepared_plan<Sample>(context, job);

  const int64_t columns = 2 * plan.down.outputs * plan.across.length(),
                windows = 2 * plan.down.outputs * plan.across.outputs;
  const int64_t job_bytes = (plan.points() + columns + windows) * sizeof(Point);
  const int64_t rounds = ceil_div(plan.jobs(), max(kSliceScratchBytes / job_bytes, 1)),
                jobs = ceil_div(plan.jobs(), rounds);
  const int64_t channels = min(ceil_div(jobs - 1, plan.jobs_per_channel()) + 1, job.images.channels);
  Round round{.spectra = context.scratch<Point>(jobs * plan.points()),
              .template_spectra = context.scratch<Point>(channels * plan.points()),
              .columns = context.scratch<Moments<double>>(jobs * columns),
              .windows = context.scratch<Moments<double>>(jobs * windows),
              .peaks = context.scratch<uint64_t>(jobs)};
  const BlockOfLines<false> by_rows(plan);
  const BlockOfLines<true> by_columns(plan);
  const auto walks = [](int64_t threads) {
    return LaunchShape{ceil_div(threads, kWalkThreads), kWalkThreads};
  };
  for (; round.first_job < plan.jobs(); round.first_job += jobs) {
    round.jobs = min(jobs, plan.jobs() - round.first_job);
    round.first_channel = plan.channel_of(round.first_job);
    round.channels = plan.channel_of(round.first_job + round.jobs - 1) - round.first_channel + 1;
    const int64_t tiles = 2 * round.jobs, rows = tiles * plan.down.outputs;
    clear(context, round.peaks, round.jobs);
    launch<moments_down_kernel<Sample>>(context, walks(tiles * plan.down.anchors() * plan.across.length()),
                                        plan, round);
    launch<moments_across_kernel>(context, walks(rows * plan.across.anchors()), plan, round.columns, rows,
                                  round.windows);
    launch<rows_kernel<Sample>>(context, by_rows.shape(round.jobs + round.channels), plan, round);
    launch<columns_kernel<true>>(context, by_columns.shape(round.channels), plan, round);
    launch<columns_kernel<false>>(context, by_columns.shape(round.jobs), plan, round);
    launch<matches_kernel<Sample>>(context, by_rows.shape(round.jobs), plan, round);
  }
}

}  // namespace

void match_by_fourier(Context& context, const MatchJob& job) {
  job.images.dtype == DType::kFloat64 ? match_in_rounds<double>(context, job)
                                      : match_in_rounds<float>(context, job);
}

}  // namespace gpuops::image
