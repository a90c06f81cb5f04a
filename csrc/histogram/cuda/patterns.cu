// Long rows of 16-bit floats, counted by bit pattern and put into bins afterwards.
//
// A sample then costs one atomic in shared memory, however many bins there are and however hard they are to
// find. Shared memory cannot hold 65,536 counters of 32 bits. So only the `reach` smallest magnitudes have
// one for each sign, and the two signs of a larger magnitude share a word as packed counters.
#include "device/warp/reduce.cuh"
#include "histogram/cuda/methods.cuh"
#include "histogram/cuda/packed_counters.cuh"

namespace gpuops::histogram {
namespace {

constexpr int kHalfSign = 0x8000;  // This is also the number of a 16-bit float's magnitudes.

// The bin rule stays in shared memory, before the counters. In registers it would crowd out the loop's
// pointers.
template <class T, class Bins>
struct PatternTally {
  static_assert(sizeof(Bins) <= kBinsBytes);
  static constexpr int kChannels = 1;
  using SideInput = NoMask;

  int reach;
  int64_t* counts;

  __device__ PatternTally(const Binning& binning, int64_t row, int reach, int64_t* counts)
      : reach(reach), counts(counts) {
    if (threadIdx.x == 0) *dynamic_shared<Bins>() = binning.of_row<Bins>(row);
  }

  __device__ static uint32_t* patterns() {
    return reinterpret_cast<uint32_t*>(dynamic_shared<char>() + kBinsBytes);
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

  // This tests two values at a time: adding to a magnitude beyond reach carries into its sign bit.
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
    const int share = ceil_div(2 * kHalfSign, blockDim.x) | 1;  // An odd share spreads lanes over banks.
    const Bins bins = *dynamic_shared<Bins>();
    int bin = kNoBin;
    uint32_t pending = 0;
    const auto add_pending = [&] {
      if (bin != kNoBin && pending) atomic_add(counts + bin, pending);
      pending = 0;
    };
    for (int bits = threadIdx.x * share, end = min(bits + share, 2 * kHalfSign); bits < end; ++bits) {
      const uint32_t count = count_of(bits);
      if (count == 0) continue;
      const int next_bin = bin_of(bins, bits);
      if (next_bin != bin) add_pending();
      bin = next_bin;
      pending += count;
    }
    if (__all_sync(kAllLanes, bin == shuffle(bin, 0))) {
      pending = warp_sum(pending);
      if (lane_index() != 0) pending = 0;
    }
    add_pending();
  }
};

}  // namespace

PatternTable pattern_table() {
  const int words = (current_device().shared_per_block - kBinsBytes) / kVectorBytes * 4;
  const int reach = min(words - kHalfSign, kHalfSign);
  return {reach, kBinsBytes + LaneCounters<>::bytes_for(kHalfSign + reach, 1)};
}

void count_patterns(Context& context, const Samples& samples, const Binning& binning, PatternTable table,
                    const StreamPlan& plan, int64_t* counts) {
  const auto count_as = [&]<class T>(T) {
    const auto start = binning.rule == Binning::Rule::kEven
                           ? launch_stream<T, PatternTally<T, EvenBins<float>>, int, int64_t>
                           : launch_stream<T, PatternTally<T, GivenBins>, int, int64_t>;
    start(context, samples, binning, plan, table.reach, table.bytes, counts, /*accumulates=*/false);
  };
  samples.values.dtype == DType::kFloat16 ? count_as(Float16{}) : count_as(BFloat16{});
}

}  // namespace gpuops::histogram
