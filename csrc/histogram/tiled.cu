// Histograms of anything: short rows, interleaved rows, any strides, weights, pairs, millions of bins.
//
// Tables are in shared memory if they fit, and then a block that sees its rows whole stores them, with no
// atomics and no cleared output. Otherwise a block caches the most common bins.
#include "device/extremes.cuh"
#include "histogram/shared_table.cuh"
#include "histogram/strategies.cuh"
#include "histogram/tile_walk.cuh"
#include "histogram/vector_bins.cuh"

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
        Vec<Float, kBatch> batch;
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

template <class Bins, class Sum>
__device__ __forceinline__ void add_share(const Samples& samples, const Binning& binning,
                                          const TilePlan& plan, const ThreadShare& share,
                                          const WeightDigit& digit, SharedTable<Sum>& table) {
  const Bins bins = binning.of_row<Bins>(share.row);
  const RowIndex row = samples.locate(share.row);
  const int first_bin = share.member * plan.pitch;
  Walk walk(samples, share, plan.lanes);
  Cursor values(samples.values, row, walk), mask(samples.mask, row, walk);
  Cursor columns(samples.columns, row, walk), weights(samples.weights, row, walk);
  while (walk.next_batch()) {
    Vec<typename Bins::Value, kBatch> batch;
    values.read(walk, batch);
    const uint32_t kept = mask.read_kept(walk);
    Vec<int, kBatch> found;
#pragma unroll
    for (int k = 0; k < kBatch; ++k) found[k] = kNoBin;
    visit_quickest(bins, [&](const auto& quickest) {
      for_each_bin(quickest, batch, kept, [&](int k, int bin) { found[k] = bin; });
    });
    if constexpr (std::is_same_v<Bins, IdBins>) {
      if (samples.columns.data) {
        columns.read(walk, batch);
#pragma unroll
        for (int k = 0; k < kBatch; ++k) found[k] = binning.with_column(found[k], batch[k]);
      }
    }
    if constexpr (std::is_integral_v<Sum>) {
      table.add_ones(found, first_bin);
    } else {
      Vec<double, kBatch> amounts;
      weights.read(walk, amounts);
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        if (found[k] != kNoBin)
          table.add(first_bin + found[k] * plan.bin_pitch,
                    digit.of(amounts[k], share.row * binning.bins + found[k]));
      }
    }
  }
}

template <class Bins, class Sum>
__global__ __launch_bounds__(kMostThreads) void tally_kernel(const __grid_constant__ Samples samples,
                                                             const __grid_constant__ Binning binning,
                                                             TilePlan plan, TableShape<Sum> shape,
                                                             WeightDigit digit, Sum* sums) {
  const ThreadShare share(samples, plan);
  Sum* tile_sums = sums + share.first_row * binning.bins;
  SharedTable<Sum> table(shape, tile_sums);
  table.clear();
  __syncthreads();
  if (share.is_active) add_share<Bins>(samples, binning, plan, share, digit, table);
  table.settle();
  __syncthreads();
  if (shape.is_cache) return table.flush();

  const int entries = min(samples.rows - share.first_row, plan.group) * binning.bins;
  const int padding = plan.pitch - binning.bins;
  for (int i = threadIdx.x; i < entries; i += blockDim.x) {
    const Sum total = table.total(i + uint32_t(i) / uint32_t(binning.bins) * padding);
    if (plan.slices == 1) {
      tile_sums[i] = total;
    } else if (total != 0) {
      atomic_add(tile_sums + i, total);
    }
  }
}

template <class Sum>
__global__ void deinterleave_kernel(const Sum* __restrict__ interleaved, int rows, int64_t bins,
                                    Sum* __restrict__ sums) {
  for (int64_t bin = grid_thread_index(); bin < bins; bin += grid_thread_count()) {
#pragma unroll 4
    for (int row = 0; row < rows; ++row) sums[row * bins + bin] = interleaved[bin * rows + row];
  }
}

template <class Sum>
void tile_sums(Context& context, const Samples& samples, const Binning& binning, WeightDigit digit,
               Sum* sums) {
  // A block must have several samples for each bin, so large tables may leave most of the GPU without work.
  const int64_t most_tables = samples.rows * ceil_div(samples.per_row(), 4 * int64_t(binning.bins));
  const bool repays =
      binning.bins <= samples.per_row() * 4 && most_tables >= current_device().multiprocessors / 4;
  const bool is_on_chip =
      TilePlan::fits_on_chip(binning.bins, sizeof(Counter<Sum>)) &&
      prefers("histogram.tables.shared", binning.bins <= tuning::kSmallTableBins || repays);
  if (!is_on_chip) settle_for("histogram.tables.global");
  TilePlan plan(samples, binning.bins, sizeof(Counter<Sum>), is_on_chip);
  // Rows that share their values, as the features of a point share its voxel, add to the same bin at once.
  // With their sums interleaved, that is one access to L2.
  const bool can_interleave =
      std::is_floating_point_v<Sum> && !is_on_chip && plan.is_across && plan.groups == 1;
  const bool is_interleaved =
      can_interleave && prefers("histogram.sums.interleaved",
                                samples.values.row_strides[0] == 0 &&
                                    samples.per_row() >= max(binning.bins, tuning::kLeastInterleavedSamples));
  if (can_interleave && !is_interleaved) settle_for("histogram.sums.by_row");
  if (is_interleaved) plan.pitch = 1, plan.bin_pitch = samples.rows;
  const int sharing = kMostThreads / plan.threads;
  int bytes = current_device().shared_for_each_of(sharing);
  if (is_interleaved) bytes = min(bytes, tuning::kInterleavedCacheBytes / sharing);
  const auto shape =
      is_on_chip ? TableShape<Sum>::whole(plan.group * plan.pitch, plan.copies, bytes)
                 : TableShape<Sum>::cache(plan.group * min(plan.slice_length, samples.per_row()), bytes);
  Sum* totals = is_interleaved ? context.scratch<Sum>(samples.rows * binning.bins) : sums;
  if (!is_on_chip || plan.slices > 1) clear(context, totals, samples.rows * binning.bins);
  visit_bins(binning, samples.values.dtype, [&]<class Bins>(std::type_identity<Bins>) {
    launch<tally_kernel<Bins, Sum>>(context, {plan.blocks(), plan.threads, shape.bytes()}, samples, binning,
                                    plan, shape, digit, totals);
  });
  if (is_interleaved)
    launch<deinterleave_kernel<Sum>>(context, grid_stride_shape(binning.bins), totals, int(samples.rows),
                                     int64_t(binning.bins), sums);
}

}  // namespace

void tile_extremes(Context& context, const Samples& samples, SharedExtremes* cleared) {
  const TilePlan plan(samples, 1, 1, true);
  if (has_float_edges(samples.values.dtype)) {
    find_row_extremes(context, plan.blocks(), TileReader<float>{samples, plan}, cleared);
  } else {
    find_row_extremes(context, plan.blocks(), TileReader<double>{samples, plan}, cleared);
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
