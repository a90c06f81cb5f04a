// Long rows of floats, in even bins.
#include "histogram/values.cuh"

namespace gpuops::histogram {

bool stream_floats(Context& context, const Samples& samples, const Binning& binning, int64_t* counts) {
  return visit_dtype(samples.values.dtype, [&]<class T>(T) {
    if constexpr (kIsFloat<T>)
      return stream_values_as<T, EvenBins<EdgeOf<T>>>(context, samples, binning, counts);
    return false;
  });
}

}  // namespace gpuops::histogram
