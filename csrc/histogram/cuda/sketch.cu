// Counts samples into the log-spaced buckets of a running histogram.
//
// Long rows of floats are counted into a table of all buckets in shared memory, by the kernel that also finds
// their extremes, so the sketch costs no further read. Other samples go through tiles and a cache of hot
// buckets, and so do all samples on a GPU whose shared memory is too small for the table.
#include "device/block/shared_table.cuh"
#include "device/grid/extremes.cuh"
#include "histogram/cuda/methods.cuh"
#include "histogram/running.h"

namespace gpuops::histogram {
namespace {

using Counts = FullVec<uint32_t>;

// The table has a counter for each code.
constexpr int kTableVectors = kBuckets / Counts::kSize + 1, kTableBytes = kTableVectors * sizeof(Counts);

// Adds the table to the row's counts, and clears it. Most of it is empty, so it is read by vectors.
__device__ __forceinline__ void flush_table(const SketchPass& pass, int64_t row) {
  Counts* table = dynamic_shared<Counts>();
  for (int i = threadIdx.x; i < kTableVectors; i += blockDim.x) {
    const Counts counts = table[i];
    if ((counts[0] | counts[1] | counts[2] | counts[3]) == 0) continue;
    table[i] = {};
#pragma unroll
    for (int k = 0; k < Counts::kSize; ++k) {
      const int slot = counts[k] ? pass.slot_of(row, bucket_of_code(i * Counts::kSize + k)) : kNoBin;
      if (slot != kNoBin) atomic_add(pass.counts + row * pass.slots + slot, counts[k]);
    }
  }
}

// `extremes` must be cleared, and may be null.
template <class T>
__global__ __launch_bounds__(tuning::kStreamThreads,
                             1) void streamed_sketch_kernel(const __grid_constant__ Samples samples,
                                                            RowStream stream, SketchPass pass,
                                                            SharedExtremes* extremes) {
  using Float = EdgeOf<T>;
  uint32_t* table = dynamic_shared<uint32_t>();
  LaneCounters<>(table, kTableVectors * Counts::kSize, 1).clear();
  for_each_row_part(stream, [&](const RowPart& part) {
    __syncthreads();
    Extremes<Float> seen;
    const auto add = [&]<int N>(int64_t, const Vec<T, N>& values, uint32_t) {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        const Float x = Float(values[i]);
        seen.add(x);
        atomicAdd(table + code_of(x), 1);
      }
    };
    for_each_vector_with<T, NoMask>(samples, stream, part, part.row, add);
    if (extremes) publish_warp_extremes(extremes + part.row, seen);
    __syncthreads();
    flush_table(pass, part.row);
  });
}

template <class Float>
__global__ __launch_bounds__(kMostThreads) void tiled_sketch_kernel(const __grid_constant__ Samples samples,
                                                                    TilePlan plan, TableShape<uint32_t> shape,
                                                                    SketchPass pass) {
  const ThreadShare share(samples, plan);
  SharedTable<uint32_t, int64_t> cache(shape, pass.counts + share.first_row * pass.slots);
  cache.clear();
  __syncthreads();
  if (share.is_active) {
    Walk walk(samples, share, plan.lanes);
    Cursor values(samples.values, samples.locate(share.row), walk);
    while (walk.next_batch()) {
      Vec<Float, kBatch> batch;
      values.read(walk, batch);
      Vec<int, kBatch> slots;
#pragma unroll
      for (int k = 0; k < kBatch; ++k)
        slots[k] = k < walk.size ? pass.slot_of(share.row, bucket_of(batch[k])) : kNoBin;
      cache.add_ones(slots, share.member * pass.slots);
    }
  }
  cache.finish();
  __syncthreads();
  cache.flush();
}

__global__ void assign_pages_kernel(Sketch sketch) {
  for (int64_t row = grid_thread_index(); row < sketch.rows; row += grid_thread_count())
    sketch.assign_pages(row);
}

}  // namespace

bool sketch_table_fits() { return kTableBytes <= current_device().shared_per_block; }

void stream_buckets(Context& context, const Samples& samples, const SketchPass& pass,
                    SharedExtremes* cleared) {
  const Operand& values = samples.values;
  RowStream stream(width_of(values.dtype), samples.rows, samples.run_length, samples.runs, values.run_stride);
  stream.share_among(current_device().multiprocessors, tuning::kLeastBlockBytes / kChunkBytes);
  visit_dtype(values.dtype, [&]<class T>(T) {
    if constexpr (kIsFloat<T>) {
      launch<streamed_sketch_kernel<T>>(context, {stream.blocks(), tuning::kStreamThreads, kTableBytes},
                                        samples, stream, pass, cleared);
    }
  });
}

void tile_buckets(Context& context, const Samples& samples, const SketchPass& pass) {
  const TilePlan plan(samples, pass.slots, sizeof(uint32_t), /*is_on_chip=*/false);
  const auto shape = TableShape<uint32_t>::cache(plan.samples_per_tile(samples), plan.shared_bytes());
  const LaunchShape grid{plan.blocks(), plan.threads, shape.bytes()};
  if (has_float_edges(samples.values.dtype)) {
    launch<tiled_sketch_kernel<float>>(context, grid, samples, plan, shape, pass);
  } else {
    launch<tiled_sketch_kernel<double>>(context, grid, samples, plan, shape, pass);
  }
}

// A thread reads its row's tables alone, so small blocks spread the rows over all multiprocessors.
void assign_pages(Context& context, const Sketch& sketch) {
  launch<assign_pages_kernel>(context, grid_stride_shape(sketch.rows, kWarpSize), sketch);
}

}  // namespace gpuops::histogram
