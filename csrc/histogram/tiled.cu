// Histograms of anything: short rows, interleaved rows, any strides, weights, pairs, millions of bins.
//
// Tables are in shared memory if they fit. A block that sees its rows whole stores them, with no atomics and
// no cleared output.
#include "device/extremes.cuh"
#include "device/lane_counters.cuh"
#include "histogram/strategies.cuh"
#include "histogram/tile_walk.cuh"

namespace gpuops::histogram {
namespace {

template <class FloatType>
struct TileReader {
  using Float = FloatType;
  static constexpr int kThreads = kUsualThreads;

  Samples samples;
  TilePlan plan;

  template <class Scan>
  __device__ __forceinline__ void read(Scan scan) const {
    const ThreadShare share(samples, plan);
    scan(share.is_active ? share.row : share.first_row, [&](auto add) {
      if (!share.is_active) return;
      const RowIndex row = samples.locate(share.row);
      Walk walk(samples, share, plan.lanes);
      Cursor values(samples.values, row, walk), mask(samples.mask, row, walk);
      while (walk.next_batch()) {
        Float batch[kBatch];
        values.read(walk, batch);
        const uint32_t kept = mask.read_kept(walk);
#pragma unroll
        for (int k = 0; k < kBatch; ++k) {
          if (kept >> k & 1) add(batch[k]);
        }
      }
    });
  }
};

// Calls `add(bin, amount)` for each of a thread's samples that has a bin.
template <class Bins, class Sum, class Add>
__device__ __forceinline__ void for_each_binned(const Samples& samples, const Binning& binning,
                                                const ThreadShare& share, int lanes, Add add) {
  const Bins bins = binning.of_row<Bins>(share.row);
  const RowIndex row = samples.locate(share.row);
  Walk walk(samples, share, lanes);
  Cursor values(samples.values, row, walk), mask(samples.mask, row, walk);
  Cursor columns(samples.columns, row, walk), weights(samples.weights, row, walk);
  while (walk.next_batch()) {
    typename Bins::Value batch[kBatch];
    values.read(walk, batch);
    const uint32_t kept = mask.read_kept(walk);
    int found[kBatch];
#pragma unroll
    for (int k = 0; k < kBatch; ++k) found[k] = kept >> k & 1 ? bins(batch[k]) : kNoBin;
    if constexpr (std::is_same_v<Bins, IdBins> && std::is_integral_v<Sum>) {
      if (samples.columns.data) {
        columns.read(walk, batch);
#pragma unroll
        for (int k = 0; k < kBatch; ++k) found[k] = binning.with_column(found[k], batch[k]);
      }
    }
    Sum amounts[kBatch];
    if constexpr (std::is_floating_point_v<Sum>) weights.read(walk, amounts);
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      if (found[k] != kNoBin) add(found[k], std::is_floating_point_v<Sum> ? amounts[k] : 1);
    }
  }
}

template <class Sum>
using Counter = std::conditional_t<std::is_integral_v<Sum>, uint32_t, double>;

template <class Bins, class Sum>
__global__ __launch_bounds__(kMostThreads) void tally_kernel(const __grid_constant__ Samples samples,
                                                             const __grid_constant__ Binning binning,
                                                             TilePlan plan, WeightDigit digit, Sum* sums) {
  const ThreadShare share(samples, plan);
  const bool is_on_chip = plan.copies > 0;
  const LaneCounters<Counter<Sum>> tables(dynamic_shared<char>(), is_on_chip ? plan.group * plan.pitch : 0,
                                          max(plan.copies, 1));
  tables.clear();
  __syncthreads();

  if (share.is_active) {
    const int64_t first_bin = share.row * binning.bins;
    const auto table = tables.from(is_on_chip ? share.member * plan.pitch : 0);
    MergingAdder<Sum> adder(sums + first_bin);
    for_each_binned<Bins, Sum>(samples, binning, share, plan.lanes, [&](int bin, Sum amount) {
      if constexpr (std::is_floating_point_v<Sum>) {
        if (digit.largest) amount = digit.take(amount, first_bin + bin);
        if (amount == 0) return;
      }
      is_on_chip ? table.add(bin, std::is_integral_v<Sum> ? 1 : amount) : adder.add(bin, amount);
    });
    adder.flush();
  }
  if (!is_on_chip) return;
  __syncthreads();

  const int entries = min(samples.rows - share.first_row, plan.group) * binning.bins;
  Sum* tile_sums = sums + share.first_row * binning.bins;
  const int padding = plan.pitch - binning.bins;
  for (int i = threadIdx.x; i < entries; i += blockDim.x) {
    const Sum total = tables.total(i + uint32_t(i) / uint32_t(binning.bins) * padding);
    if (plan.slices == 1) {
      tile_sums[i] = total;
    } else if (total != 0) {
      atomic_add(tile_sums + i, total);
    }
  }
}

template <class Sum>
void tile_sums(Context& context, const Samples& samples, const Binning& binning, WeightDigit digit,
               Sum* sums) {
  const bool is_on_chip =
      TilePlan::fits_on_chip(binning.bins, sizeof(Counter<Sum>)) && prefers("histogram.tables.shared", true);
  if (!is_on_chip) settle_for("histogram.tables.global");
  const TilePlan plan(samples, binning.bins, sizeof(Counter<Sum>), is_on_chip);
  if (plan.copies == 0 || plan.slices > 1) clear(context, sums, samples.rows * binning.bins);
  visit_bins(binning, samples.values.dtype, [&]<class Bins>(std::type_identity<Bins>) {
    launch<tally_kernel<Bins, Sum>>(context, plan.shape(), samples, binning, plan, digit, sums);
  });
}

}  // namespace

void tile_extremes(Context& context, const Samples& samples, SharedExtremes* cleared) {
  const TilePlan plan(samples, 1, 1, true);
  if (has_float_edges(samples.values.dtype)) {
    find_row_extremes(context, plan.shape().blocks, TileReader<float>{samples, plan}, cleared);
  } else {
    find_row_extremes(context, plan.shape().blocks, TileReader<double>{samples, plan}, cleared);
  }
}

void tile_counts(Context& context, const Samples& samples, const Binning& binning, int64_t* counts) {
  tile_sums(context, samples, binning, {}, counts);
}

void tile_weights(Context& context, const Samples& samples, const Binning& binning, WeightDigit digit,
                  double* sums) {
  tile_sums(context, samples, binning, digit, sums);
}

}  // namespace gpuops::histogram
