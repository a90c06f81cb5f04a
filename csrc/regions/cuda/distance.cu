// The distance transform along the second and third axes, as regions/metric.h describes it.
//
// The pixel whose parabola is lowest at x is the winner of x. As x rises its winner never falls, so the
// winners at the two ends of a stretch bound the winners of all pixels between them:
//
//   pixels       0 . . . . . . . 32 . . . . . . . 64 . . . . . . . 96
//                 \               |              /                /
//   candidates     [- - - - - - - -][- - - - - -][- - - - - - - -]
//
// A block holds some lines. It finds the winner of every 32nd pixel by divide and conquer, with a warp for
// each search. Then a warp takes each segment of 32 pixels, and all its lanes try the same candidates. The
// ranges of one round cover a line once, so the work does not depend on the distances, and no lane diverges.
#include "core/method.h"
#include "device/batched.cuh"
#include "device/warp/reduce.cuh"
#include "regions/cuda/nearest_zero.cuh"

namespace gpuops::regions {
namespace {

constexpr int kSegment = kWarpSize;

// A lane tries this many candidates at a time. Those outside its range are real offers, and do no harm.
constexpr int kCandidates = 8;

// A pass reads the lines along the middle dimension of an array of shape [outer, length, inner], and writes
// an array of shape [outer, inner, length]. So the two passes over a volume restore its layout.
template <class Metric>
struct Pass {
  using Square = typename Metric::Square;

  Metric metric;
  int64_t lines;
  int length;
  Divisor inner;

  const Square* squares;  // If this is null, the input is the distances in `bands`.
  ZeroBands bands;
  Metric first_metric;

  Square* new_squares;  // If this is null, the pass is the last one, and writes `distances`.
  float* distances;
};

// The lines that a block holds: first all their squares, and then all their winners.
template <class Square>
struct TileShape {
  int log_lines, segments;

  GPUOPS_HD int lines() const { return 1 << log_lines; }
  // The extra vector spreads the lines over the banks of shared memory.
  GPUOPS_HD int pitch() const { return segments * kSegment + FullVec<Square>::kSize; }
  GPUOPS_HD int64_t bytes() const {
    return round_up(lines() * (pitch() * sizeof(Square) + (segments + 1) * sizeof(int)), kVectorBytes);
  }
};

// Neighbouring threads read neighbouring lines, since those lie side by side in memory.
template <class Metric, class Square>
__device__ __forceinline__ void load_line(const Pass<Metric>& pass, TileShape<Square> shape, int64_t line,
                                          Square* squares) {
  const int64_t inner = pass.inner.value(), outer = pass.inner.quotient(line), column = line - outer * inner;
  const int first = threadIdx.x >> shape.log_lines, stride = blockDim.x >> shape.log_lines;
  const auto store = [&](int j, Square square) { squares[j] = square; };
  if (pass.squares) {
    const Square* source = pass.squares + outer * pass.length * inner + column;
    for_each_batched<8>(first, stride, pass.length, [&](int j) { return source[j * inner]; }, store);
  } else {
    const int64_t start = pass.bands.start_of(outer) + column;
    const uint32_t position = pass.bands.length.remainder(outer);
    const auto square_at = [&](int j) {
      const uint32_t distance = pass.bands.distance(start + j * inner, position);
      return distance < kMaxSide ? pass.first_metric.square(distance) : Metric::kFar;
    };
    for_each_batched<4>(first, stride, pass.length, square_at, store);
  }
  for (int j = pass.length + first; j < shape.segments * kSegment; j += stride) squares[j] = Metric::kFar;
}

// All lanes call this together. It returns a winner of `x`, which is known to lie from `low` to `high`.
template <int kLoads, class Metric, class Square>
__device__ __forceinline__ int find_winner(Metric metric, const Square* squares, int x, int low, int high) {
  if (squares[x] == 0) return x;
  // Offers are not negative, so their bits have their order.
  using Offer = Unsigned<sizeof(Square)>;
  Offer best = Offer(-1);
  uint32_t winner = 0;
#pragma unroll kLoads
  for (int j = low + lane_index(); j <= high; j += kWarpSize) {
    const Offer offer = bit_cast<Offer>(squares[j] + metric.square(x - j));
    if (offer < best) best = offer, winner = j;
  }
  return warp_min(best == warp_min(best) ? winner : UINT32_MAX);
}

// The lowest offer of some consecutive candidates, to the pixel that lies `steps` after the first of them.
__device__ __forceinline__ double lowest_offer(ScaledMetric metric, Vec<double, kCandidates> squares,
                                               int steps) {
  double lowest = metric.kFar;
  const double distance = steps;
#pragma unroll
  for (int k = 0; k < kCandidates; ++k) {
    const double along = (distance - k) * metric.spacing;
    lowest = fmin(lowest, fma(along, along, squares[k]));
  }
  return lowest;
}

// Integers can multiply the square out with no rounding, which leaves two instructions for a candidate.
__device__ __forceinline__ int32_t lowest_offer(UnitMetric, Vec<int32_t, kCandidates> squares, int steps) {
  int32_t lowest = squares[0];
#pragma unroll
  for (int k = 1; k < kCandidates; ++k) lowest = min(lowest, squares[k] - 2 * k * steps + k * k);
  return lowest + steps * steps;
}

// All threads of the block call this, for the tile that starts at `first_line`. A search keeps `kLoads` loads
// in flight.
template <int kLoads, class Metric, class Square>
__device__ __forceinline__ void transform_tile(const Pass<Metric>& pass, TileShape<Square> shape,
                                               int64_t first_line, Square* tile) {
  const int lines = min(pass.lines - first_line, shape.lines()), segments = shape.segments;
  int* all_winners = reinterpret_cast<int*>(tile + shape.lines() * shape.pitch());
  if (const int line = threadIdx.x & (shape.lines() - 1); line < lines) {
    load_line(pass, shape, first_line + line, tile + line * shape.pitch());
    if (threadIdx.x == line)
      all_winners[line * (segments + 1)] = 0, all_winners[line * (segments + 1) + segments] = pass.length - 1;
  }
  __syncthreads();

  // A warp keeps to its own lines if there are enough of them. Otherwise several warps share a line.
  const int warp = uniform_warp_index(), sharers = max(warp_count() >> shape.log_lines, 1);
  const int own_line = warp & (shape.lines() - 1), turn = warp >> shape.log_lines;
  for (int step = segments > 1 ? 1 << (31 - __clz(segments - 1)) : 0; step > 0; step /= 2) {
    for (int line = own_line; line < lines; line += warp_count()) {
      const Square* squares = tile + line * shape.pitch();
      int* winners = all_winners + line * (segments + 1);
      for (int at = (2 * turn + 1) * step; at < segments; at += 2 * sharers * step) {
        const int low = winners[at - step], high = winners[min(at + step, segments)];
        const int winner = find_winner<kLoads>(pass.metric, squares, at * kSegment, low, high);
        if (lane_index() == 0) winners[at] = clamp(winner, low, high);
      }
    }
    sharers > 1 ? __syncthreads() : __syncwarp();
  }

  for (int line = own_line; line < lines; line += warp_count()) {
    const Square* squares = tile + line * shape.pitch();
    const int* winners = all_winners + line * (segments + 1);
    const int64_t start = (first_line + line) * pass.length;
    for (int segment = turn; segment < segments; segment += sharers) {
      const int x = segment * kSegment + lane_index();
      Square lowest = squares[x];
      if (__any_sync(kAllLanes, lowest != 0)) {
        const int high = winners[segment + 1];
#pragma unroll kLoads
        for (int j = winners[segment] & -kCandidates; j <= high; j += kCandidates) {
          const auto candidates = *reinterpret_cast<const Vec<Square, kCandidates>*>(squares + j);
          lowest = min(lowest, lowest_offer(pass.metric, candidates, x - j));
        }
      }
      if (x >= pass.length) continue;
      if (pass.new_squares) {
        pass.new_squares[start + x] = lowest;
      } else {
        pass.distances[start + x] = lowest == 0 ? 0.f : Metric::root(lowest);
      }
    }
  }
}

constexpr int kMostThreads = 1024;

template <class Metric, class Square = typename Metric::Square>
__global__ void __launch_bounds__(kMostThreads)
    transform_in_shared(Pass<Metric> pass, TileShape<Square> shape) {
  await_earlier_kernels();
  transform_tile<1>(pass, shape, int64_t(blockIdx.x) << shape.log_lines, dynamic_shared<Square>());
}

// A line that is too long for shared memory lies in the block's part of `tiles`.
template <class Metric, class Square = typename Metric::Square>
__global__ void __launch_bounds__(kThreads, kGlobalBlocks)
    transform_in_global(Pass<Metric> pass, TileShape<Square> shape, char* tiles) {
  for (int64_t line = blockIdx.x; line < pass.lines; line += gridDim.x) {
    transform_tile<kGlobalLoads>(pass, shape, line,
                                 reinterpret_cast<Square*>(tiles + blockIdx.x * shape.bytes()));
    __syncthreads();
  }
}

template <class Metric>
void run_pass(Context& context, const Pass<Metric>& pass) {
  const Device& device = current_device();
  TileShape<typename Metric::Square> shape{0, ceil_div(pass.length, kSegment)};
  if (shape.bytes() <= device.shared_per_block && prefers("distance.in_shared", true)) {
    const int threads = shape.bytes() > kTileBytes ? kMostThreads : kThreads;
    const int64_t most_lines = min(pass.lines / device.resident_blocks(threads, kTileBytes), threads);
    while (2 * shape.bytes() <= kTileBytes && 2 * shape.lines() <= most_lines) ++shape.log_lines;
    const LaunchShape tiles{ceil_div(pass.lines, shape.lines()), threads, int(shape.bytes())};
    return launch<transform_in_shared<Metric>>(context, dependent(tiles), pass, shape);
  }
  settle_for("distance.in_global");
  const Context::ScratchScope scope(context);
  const int64_t blocks = min(pass.lines, kGlobalBlocks * device.multiprocessors);
  char* tiles = context.scratch<char>(blocks * shape.bytes());
  launch<transform_in_global<Metric>>(context, {blocks, kThreads}, pass, shape, tiles);
}

template <class Metric>
void transform_batch(Context& context, const Images& images, Spacing spacing, float* distances) {
  using Square = typename Metric::Square;
  const FirstAxis axis(images, spacing);
  const ZeroBands bands = find_zeros(context, images, axis);
  const auto along = [&](int64_t length, double step, int64_t inner, const Square* from, Square* to) {
    const int64_t lines = images.pixels() / length;
    run_pass(context, Pass<Metric>{Metric(step), lines, int(length), Divisor(inner, lines), from, bands,
                                   Metric(axis.spacing), to, distances});
  };
  const auto [depth, height, width] = images.extent;
  if (depth == 1) return along(width, spacing.width, 1, nullptr, nullptr);
  Square* squares = context.scratch<Square>(images.pixels());
  along(height, spacing.height, width, nullptr, squares);
  along(width, spacing.width, height, squares, nullptr);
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
