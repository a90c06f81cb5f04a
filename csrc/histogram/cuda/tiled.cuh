// The kernel that takes any input: short or interleaved rows, any strides, weights, pairs, millions of bins.
//
// Each row of a tile has a table in shared memory, if those fit. A block that sees its rows whole then stores
// the tables, with no global atomics and no cleared output. Otherwise a block has one cache of hot bins.
#pragma once

#include "device/block/shared_table.cuh"
#include "histogram/cuda/tile_walk.cuh"
#include "histogram/cuda/vector_bins.cuh"
#include "histogram/cuda/weights.cuh"

namespace gpuops::histogram {

// A block counts fewer than 2^32 samples.
template <class Sum>
using Counter = std::conditional_t<std::is_integral_v<Sum>, uint32_t, double>;

template <class Bins, class Sum>
__device__ __forceinline__ void add_share(const Samples& samples, const Binning& binning,
                                          const TilePlan& plan, const ThreadShare& share,
                                          const WeightDigit& digit, SharedTable<Counter<Sum>, Sum>& table) {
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
                                                             TilePlan plan, TableShape<Counter<Sum>> shape,
                                                             WeightDigit digit, Sum* sums) {
  const ThreadShare share(samples, plan);
  Sum* tile_sums = sums + share.first_row * binning.bins;
  SharedTable<Counter<Sum>, Sum> table(shape, tile_sums);
  table.clear();
  __syncthreads();
  if (share.is_active) add_share<Bins>(samples, binning, plan, share, digit, table);
  table.finish();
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

// `bytes` is all the shared memory that a block may have.
template <class Sum>
void launch_tiles(Context& context, const Samples& samples, const Binning& binning, const TilePlan& plan,
                  int bytes, WeightDigit digit, Sum* sums) {
  const auto shape = plan.is_on_chip
                         ? TableShape<Counter<Sum>>::whole(plan.group * plan.pitch, plan.copies, bytes)
                         : TableShape<Counter<Sum>>::cache(plan.samples_per_tile(samples), bytes);
  if (!plan.is_on_chip || plan.slices > 1) clear(context, sums, samples.rows * binning.bins);
  visit_bins(binning, samples.values.dtype, [&]<class Bins>(std::type_identity<Bins>) {
    launch<tally_kernel<Bins, Sum>>(context, {plan.blocks(), plan.threads, shape.bytes()}, samples, binning,
                                    plan, shape, digit, sums);
  });
}

}  // namespace gpuops::histogram
