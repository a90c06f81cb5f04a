// The second pass of a softmax within groups, and the numbering of segments that its ragged form needs.
#include "reduce/softmax.h"

#include "core/divisor.h"
#include "device/launch.cuh"
#include "reduce/cuda/load_rows.cuh"
#include "reduce/cuda/tile.cuh"

namespace gpuops::reduce {
namespace {

constexpr int kThreads = 256;

// A warp numbers this many entries, which repays its search for the first one's segment.
constexpr int kEntriesPerWarp = 16 * kWarpSize;

template <class T, class Value, int N>
__global__ __launch_bounds__(kThreads) void normalize_kernel(Normalizer<T, Value> normalizer,
                                                             Divisor row_vectors) {
  const int64_t vector = grid_thread_index(), entry = row_vectors.quotient(vector);
  if (entry < normalizer.job.input.count)
    normalizer.template write<N>(entry, (vector - entry * row_vectors.value()) * N);
}

__global__ __launch_bounds__(kThreads) void number_kernel(const __grid_constant__ Segments segments,
                                                          Indices numbers) {
  const int64_t begin = grid_thread_index() / kWarpSize * kEntriesPerWarp;
  SegmentCursor cursor(segments, warp_count_offsets(segments, begin));
  for (int64_t entry = begin + lane_index(); entry < min(begin + kEntriesPerWarp, segments.elements);
       entry += kWarpSize)
    numbers.set(entry, cursor.segment_of(entry));
}

template <int N, class T, class Value>
void normalize(Context& context, const Normalizer<T, Value>& normalizer) {
  const Rows& input = normalizer.job.input;
  const int64_t vectors = input.count * input.width / N;
  launch<normalize_kernel<T, Value, N>>(context, {ceil_div(vectors, kThreads), kThreads}, normalizer,
                                        Divisor(input.width / N, vectors + kThreads));
}

void softmax(Context& context, const Softmax& job) {
  visit_float_dtype(job.input.dtype, [&]<class T>(T) {
    const auto normalizer =
        sum_exponentials<T, std::conditional_t<sizeof(T) == 8, double, float>>(context, job);
    if constexpr (sizeof(T) < 8) {
      if (has_vectors(job.input) && is_aligned(job.output, kVectorBytes))
        return normalize<kVectorSize>(context, normalizer);
    }
    normalize<1>(context, normalizer);
  });
}

void number(Context& context, const Segments& segments, Indices numbers) {
  const int64_t warps = ceil_div(segments.elements, kEntriesPerWarp);
  launch<number_kernel>(context, {ceil_div(warps, kThreads / kWarpSize), kThreads}, segments, numbers);
}

}  // namespace

GPUOPS_EXPORT(softmax_rows, softmax);
GPUOPS_EXPORT(number_segments, number);

}  // namespace gpuops::reduce
