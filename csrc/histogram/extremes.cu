// The automatic range of long contiguous rows.
#include "device/extremes.cuh"
#include "histogram/streamed.cuh"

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

}  // namespace

bool stream_extremes(Context& context, const Samples& samples, SharedExtremes* cleared) {
  if (!can_stream(samples)) return false;
  return visit_dtype(samples.values.dtype, [&]<class T>(T) {
    if constexpr (sizeof(T) > 1) {  // Bytes have default bounds.
      if (!prefers("histogram.extremes.streamed", repays_streaming(samples))) return false;
      RowStream stream(sizeof(T), samples.rows, samples.run_length, samples.runs, samples.values.run_stride);
      stream.share_among(4 * current_device().multiprocessors, StreamReader<T>::kThreads / kWarpSize);
      find_row_extremes(context, stream.blocks(), StreamReader<T>{samples, stream}, cleared);
    }
    return sizeof(T) > 1;
  });
}

}  // namespace gpuops::histogram
