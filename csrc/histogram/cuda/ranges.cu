// The extremes, ranges and edges of rows.
//
// device/grid/extremes.cuh has the kernel that finds extremes. The two readers here feed it from long
// contiguous rows, or from tiles.
#include "device/grid/extremes.cuh"
#include "device/upload.cuh"
#include "histogram/cuda/methods.cuh"

namespace gpuops::histogram {
namespace {

template <class T>
struct StreamReader {
  using Float = EdgeOf<T>;
  static constexpr int kThreads = 256;

  Samples samples;
  RowStream stream;

  template <class Scan>
  __device__ __forceinline__ void read(Scan scan) const {
    for_each_row_part(stream, [&](const RowPart& part) {
      scan(part.row, [&](auto add) {
        const auto add_kept = [&]<int N>(int64_t, const Vec<T, N>& values, uint32_t kept) {
#pragma unroll
          for (int i = 0; i < N; ++i) {
            if (kept >> i & 1) add(Float(values[i]));
          }
        };
        for_each_vector_with<T, OptionalMask>(samples, stream, part, part.row, add_kept);
      });
    });
  }
};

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

template <class Edge>
__global__ void edges_kernel(int64_t total, Binning binning, Edge* edges) {
  for (int64_t i = grid_thread_index(); i < total; i += grid_thread_count()) {
    edges[i] = binning.of_row<EvenBins<Edge>>(i / (binning.bins + 1)).edge(i % (binning.bins + 1));
  }
}

__global__ void ranges_kernel(int64_t rows, TensorBounds bounds, Range* ranges) {
  for (int64_t row = grid_thread_index(); row < rows; row += grid_thread_count())
    ranges[row] = bounds.of_row(row);
}

}  // namespace

void stream_extremes(Context& context, const Samples& samples, SharedExtremes* cleared) {
  visit_dtype(samples.values.dtype, [&]<class T>(T) {
    if constexpr (sizeof(T) > 1) {
      RowStream stream(sizeof(T), samples.rows, samples.run_length, samples.runs, samples.values.run_stride);
      stream.share_among(4 * current_device().multiprocessors, StreamReader<T>::kThreads / kWarpSize);
      find_row_extremes(context, stream.blocks(), StreamReader<T>{samples, stream}, cleared);
    }
  });
}

void tile_extremes(Context& context, const Samples& samples, SharedExtremes* cleared) {
  const TilePlan plan(samples, 1, 1, true);
  if (has_float_edges(samples.values.dtype)) {
    find_row_extremes(context, plan.blocks(), TileReader<float>{samples, plan}, cleared);
  } else {
    find_row_extremes(context, plan.blocks(), TileReader<double>{samples, plan}, cleared);
  }
}

void write_row_ranges(Context& context, int64_t rows, const TensorBounds& bounds, Range* ranges) {
  TensorBounds uploaded = bounds;
  for (TensorBound* bound : {&uploaded.low, &uploaded.high}) {
    if (bound->is_on_host) bound->data = upload(context, bound->data, rows * width_of(bound->dtype));
  }
  launch<ranges_kernel>(context, grid_stride_shape(rows), rows, uploaded, ranges);
}

void write_even_edges(Context& context, int64_t rows, const Binning& binning, DType dtype, void* edges) {
  const int64_t total = rows * (binning.bins + 1);
  visit_flag(dtype == DType::kFloat32, [&](auto is_narrow) {
    using Edge = std::conditional_t<is_narrow, float, double>;
    launch<edges_kernel<Edge>>(context, grid_stride_shape(total), total, binning, static_cast<Edge*>(edges));
  });
}

}  // namespace gpuops::histogram
