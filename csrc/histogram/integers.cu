// Long rows of integers wider than a byte, as ids or in even bins.
#include "histogram/values.cuh"

namespace gpuops::histogram {

bool stream_integers(Context& context, const Samples& samples, const Binning& binning, int64_t* counts) {
  return visit_dtype(samples.values.dtype, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T> && sizeof(T) > 1) {
      if (binning.rule == Binning::Rule::kIntegerEdges) return false;
      if (binning.rule == Binning::Rule::kIds) {
        // With at most 2^30 ids, a negative 32-bit or 64-bit id is out of range as an unsigned one too.
        using Id = std::conditional_t<sizeof(T) == 2, T, Unsigned<sizeof(T)>>;
        return stream_values_as<Id, IdBins>(context, samples, binning, counts);
      }
      // uint32 and uint64 are too rare to be worth their time in every build.
      if constexpr (std::is_signed_v<T> || sizeof(T) == 2) {
        return stream_values_as<T, EvenBins<double>>(context, samples, binning, counts);
      }
    }
    return false;
  });
}

}  // namespace gpuops::histogram
