// What the wide, packed and cached counters share: they find each sample's bin, and then add 1 to it.
#pragma once

#include "histogram/cuda/methods.cuh"
#include "histogram/cuda/vector_bins.cuh"

namespace gpuops::histogram {

// Shared memory starts with the row's bin rule, and the table follows. One thread works the rule out, which
// takes divisions in float64, while the others clear the table.
template <class Bins>
struct ValueTally {
  static_assert(sizeof(Bins) <= kBinsBytes);
  static constexpr int kChannels = 1;

  int bin_count;
  int64_t* counts;

  __device__ ValueTally(const Binning& binning, int64_t row, int64_t* counts)
      : bin_count(binning.bins), counts(counts) {
    if (threadIdx.x == blockDim.x - 1) *dynamic_shared<Bins>() = binning.of_row<Bins>(row);
  }

  __device__ static char* table() { return dynamic_shared<char>() + kBinsBytes; }

  // Calls `add(bin)` for each sample that counts.
  template <class Read, class Add>
  __device__ void read_bins(Read read, Add add) const {
    visit_quickest</*kMayRefine=*/true>(Bins(*dynamic_shared<Bins>()), [&](const auto& quickest) {
      read([&](int64_t, const auto& values, uint32_t kept) {
        for_each_bin(quickest, values, kept, [&](int, int bin) { add(bin); });
      });
    });
  }
};

// Calls `f` as `[&]<class T, class Bins>(T, std::type_identity<Bins>)`, with the types that read and bin the
// samples. These are wider than a byte, and are ids or have even bins. Even bins of uint32 and uint64 are
// left out, since they are too rare to be worth their time in every build.
template <class F>
void visit_counted_types(const Samples& samples, const Binning& binning, F f) {
  visit_dtype(samples.values.dtype, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T> && sizeof(T) > 1) {
      // With at most 2^30 bins, a negative 32-bit or 64-bit id is out of range as an unsigned one too.
      using Id = std::conditional_t<sizeof(T) == 2, T, Unsigned<sizeof(T)>>;
      if (binning.rule == Binning::Rule::kIds) return f(Id{}, std::type_identity<IdBins>{});
    }
    if constexpr (sizeof(T) == 2 || (sizeof(T) > 2 && std::is_signed_v<T>))
      f(T{}, std::type_identity<EvenBins<EdgeOf<T>>>{});
  });
}

}  // namespace gpuops::histogram
