// The automatic range of long contiguous rows.
#include "histogram/streamed.cuh"

namespace gpuops::histogram {
namespace {

constexpr int kThreads = 256;

template <class T>
__global__ __launch_bounds__(kThreads, 4) void extremes_kernel(const __grid_constant__ Samples samples,
                                                               RowStream stream, SharedExtremes* found) {
  for_each_row_part(stream, [&](const RowPart& part) {
    Extremes<EdgeOf<T>> seen;
    for_each_masked_vector<T, true>(samples, stream, part, part.row,
                                    [&]<int N>(int64_t, const Vec<T, N>& values, uint32_t kept) {
#pragma unroll
                                      for (int i = 0; i < N; ++i) {
                                        if (kept >> i & 1) seen.add(EdgeOf<T>(values[i]));
                                      }
                                    });
    publish_warp_extremes(found + part.row, seen);
  });
}

}  // namespace

bool stream_extremes(Context& context, const Samples& samples, SharedExtremes* cleared) {
  if (!can_stream(samples)) return false;
  return visit_dtype(samples.values.dtype, [&]<class T>(T) {
    if constexpr (sizeof(T) > 1) {  // Bytes have default bounds.
      RowStream stream(sizeof(T), samples.rows, samples.run_length, samples.runs, samples.values.run_stride);
      stream.share_among(4 * current_device().multiprocessors, kThreads / kWarpSize);
      launch<extremes_kernel<T>>(context, {stream.blocks(), kThreads}, samples, stream, cleared);
    }
    return sizeof(T) > 1;
  });
}

}  // namespace gpuops::histogram
