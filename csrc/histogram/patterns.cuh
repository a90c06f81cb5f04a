// Histograms of long rows of 16-bit floats, and the 16-bit counters that these need.
#pragma once

#include "device/warp/reduce.cuh"
#include "histogram/streamed.cuh"

namespace gpuops::histogram {

// Two 16-bit counters share a word. One is left to wrap: the thread that sees it do so calls
// `wrapped(the word before)`, which must call `repair_wrap`.
template <class Wrapped>
__device__ __forceinline__ void add_packed(uint32_t* word, bool is_upper, Wrapped wrapped) {
  const uint32_t field = is_upper ? 0xffff0000 : 0xffff, before = atomicAdd(word, field & 0x10001);
  if ((~before & field) == 0) wrapped(before);
}

// A lower counter has carried into that of `bin_above`, which may have wrapped in turn.
__device__ __noinline__ inline void repair_wrap(int64_t* counts, int bin, int bin_above, uint32_t before) {
  if (bin != kNoBin) atomic_add(counts + bin, 0x10000);
  if (bin_above != kNoBin) atomic_add(counts + bin_above, before == ~0u ? 0xffff : -1);
}

constexpr int kHalfSign = 0x8000;  // And the number of a 16-bit float's magnitudes.

// 16-bit floats, counted by bit pattern and put into bins afterwards. They come too fast for the bin rule to
// keep up. The `reach` smallest magnitudes have a 32-bit counter for each sign. There is no room for more, so
// the two signs of a larger one share a word.
template <class T, class Bins>
struct PatternTally {
  static constexpr int kChannels = 1;
  using Beside = NoMask;

  int reach;
  int64_t* counts;

  // The bins stay in shared memory. In registers they would crowd the loop's pointers out.
  static constexpr int kBytesOfBins = round_up<int>(sizeof(Bins), kSharedAlignment);

  __device__ PatternTally(const Binning& binning, int64_t row, int reach, int64_t* counts)
      : reach(reach), counts(counts) {
    if (threadIdx.x == 0) *dynamic_shared<Bins>() = binning.of_row<Bins>(row);
  }

  __device__ static uint32_t* patterns() {
    return reinterpret_cast<uint32_t*>(dynamic_shared<char>() + kBytesOfBins);
  }
  __device__ bool is_in_reach(int bits) const { return (bits & (kHalfSign - 1)) < reach; }
  __device__ static int bin_of(const Bins& bins, uint16_t bits) {
    return bins(typename Bins::Value(bit_cast<T>(bits)));
  }

  __device__ void clear() const { LaneCounters<>(patterns(), kHalfSign + reach, 1).clear(); }

  template <class Read>
  __device__ void count(Read read) const {
    read([&]<int N>(int64_t, const Vec<T, N>& values, uint32_t) {
      if (are_in_reach(values)) {
#pragma unroll
        for (int i = 0; i < N; ++i) atomicAdd(patterns() + values[i].bits, 1);
      } else {
        add_with_outliers(*this, values);
      }
    });
  }

  // Two at a time: a magnitude beyond reach carries into its sign's place.
  template <int N>
  __device__ bool are_in_reach(const Vec<T, N>& values) const {
    if constexpr (N == 1) {
      return is_in_reach(values[0].bits);
    } else {
      constexpr uint32_t kBothHalves = 0x10001, kSigns = kHalfSign * kBothHalves;
      const auto words = bit_cast<Vec<uint32_t, N / 2>>(values);
      uint32_t carries = 0;
#pragma unroll
      for (int i = 0; i < N / 2; ++i) carries |= (words[i] & ~kSigns) + (kHalfSign - reach) * kBothHalves;
      return !(carries & kSigns);
    }
  }

  template <int N>
  __device__ __noinline__ static void add_with_outliers(PatternTally tally, Vec<T, N> values) {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const int bits = values[i].bits;
      const bool may_count = std::is_same_v<Bins, GivenBins> || is_finite(float(values[i]));
      if (tally.is_in_reach(bits)) atomicAdd(patterns() + bits, 1);
      if (tally.is_in_reach(bits) || !may_count) continue;
      add_packed(patterns() + bits % kHalfSign, bits >= kHalfSign,
                 [&](uint32_t before) { repair(tally, bits, before); });
    }
  }

  __device__ __noinline__ static void repair(PatternTally tally, int bits, uint32_t before) {
    const Bins& bins = *dynamic_shared<Bins>();
    repair_wrap(tally.counts, bin_of(bins, bits), bits < kHalfSign ? bin_of(bins, bits + kHalfSign) : kNoBin,
                before);
  }

  __device__ uint32_t count_of(int bits) const {
    return is_in_reach(bits) ? patterns()[bits]
                             : uint16_t(patterns()[bits % kHalfSign] >> bits / kHalfSign * 16);
  }

  // Thousands of tiny magnitudes share a bin, and atomics on one address queue. So each thread takes
  // consecutive patterns and merges them, and so does a warp that ends in one bin.
  __device__ void flush(DType) const {
    const int share = ceil_div(2 * kHalfSign, blockDim.x) | 1;  // Odd, so that lanes fall in different banks.
    const Bins bins = *dynamic_shared<Bins>();
    int bin = kNoBin;
    uint32_t pending = 0;
    const auto settle = [&] {
      if (bin != kNoBin && pending) atomic_add(counts + bin, pending);
      pending = 0;
    };
    for (int bits = threadIdx.x * share, end = min(bits + share, 2 * kHalfSign); bits < end; ++bits) {
      const uint32_t count = count_of(bits);
      if (count == 0) continue;
      const int next_bin = bin_of(bins, bits);
      if (next_bin != bin) settle();
      bin = next_bin;
      pending += count;
    }
    if (__all_sync(kAllLanes, bin == shuffle(bin, 0))) {
      pending = warp_sum(pending);
      if (lane_index() != 0) pending = 0;
    }
    settle();
  }
};

template <class T, class Bins>
bool stream_patterns(Context& context, const Samples& samples, const Binning& binning, int64_t* counts) {
  if constexpr (kIsHalfFloat<T>) {
    constexpr int kBytesOfBins = PatternTally<T, Bins>::kBytesOfBins;
    const int reach =
        min((current_device().shared_per_block - kBytesOfBins) / kVectorBytes * 4 - kHalfSign, kHalfSign);
    if (reach < 0 || samples.mask.data) return false;
    const int bytes = kBytesOfBins + LaneCounters<>::bytes_for(kHalfSign + reach, 1);
    const StreamPlan plan(samples, 1, bytes);
    const bool repays = repays_streaming(samples) && plan.samples_per_table >= tuning::kLeastPatternSamples &&
                        reach > T(tuning::kLeastPatternReach).bits;
    if (!prefers("histogram.patterns", repays)) return false;
    launch_stream<T, PatternTally<T, Bins>>(context, samples, binning, plan, reach, bytes, counts);
  }
  return kIsHalfFloat<T>;
}

}  // namespace gpuops::histogram
