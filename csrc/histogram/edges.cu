// Long rows of floats, between the caller's edges.
#include "histogram/values.cuh"

namespace gpuops::histogram {

bool stream_between_edges(Context& context, const Samples& samples, const Binning& binning, int64_t* counts) {
  return visit_dtype(samples.values.dtype, [&]<class T>(T) {
    if constexpr (kIsFloat<T>) return stream_values_as<T, GivenBins>(context, samples, binning, counts);
    return false;
  });
}

}  // namespace gpuops::histogram
