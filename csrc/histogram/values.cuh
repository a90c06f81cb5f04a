// Histograms of long rows of types wider than a byte, with three kinds of table.
#pragma once

#include "histogram/streamed.cuh"

namespace gpuops::histogram {

// What the tables have in common: they know their row's bins.
template <class Bins, bool kMasked = false>
struct ValueTally {
  static constexpr int kChannels = 1;
  static constexpr bool kMayHaveMask = kMasked;

  Bins bins;
  int bin_count;
  int64_t* counts;

  __device__ ValueTally(const Binning& binning, int64_t row, int64_t* counts)
      : bins(binning.of_row<Bins>(row)), bin_count(binning.bins), counts(counts) {}

  template <class T, int N, class Add>
  __device__ void for_each_bin(const Vec<T, N>& values, uint32_t kept, Add add) const {
    const auto for_each_value = [&](auto visit) {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (kept >> i & 1) visit(typename Bins::Value(values[i]));
      }
    };
    if constexpr (requires {
                    Bins::kNearEdge;
                  }) {  // Asked once a vector, so that the usual way has no branch.
      if (bins.is_regular()) {
        return for_each_value([&](auto x) {
          if (const int bin = bins.regular_bin(x); bins.contains(x)) add(bin);
        });
      }
      for_each_value([&](auto x) {
        if (bins.contains(x)) add(Bins::searched_bin(bins, x));
      });
    } else {
      for_each_value([&](auto x) {
        if (const int bin = bins(x); bin != kNoBin) add(bin);
      });
    }
  }
};

// A 32-bit counter for each bin, in as many copies as fit.
template <class Bins, bool kMasked>
struct WideTally : ValueTally<Bins, kMasked> {
  LaneCounters<> counters;

  __device__ WideTally(const Binning& binning, int64_t row, int copies, int64_t* counts)
      : WideTally::ValueTally(binning, row, counts), counters(dynamic_shared<char>(), binning.bins, copies) {}

  __device__ void clear() const { counters.clear(); }

  template <class Values>
  __device__ void add(int64_t, const Values& values, uint32_t kept) const {
    this->for_each_bin(values, kept, [&](int bin) { counters.add(bin); });
  }

  __device__ void flush(DType) const {
    for (int bin = threadIdx.x; bin < this->bin_count; bin += blockDim.x) {
      if (const uint32_t total = counters.total(bin)) atomic_add(this->counts + bin, total);
    }
  }
};

// Two 16-bit counters in a word, which keeps twice the bins on chip. A counter is left to wrap: the one
// thread that sees it do so puts the difference right in the output.
template <class Bins>
struct PackedTally : ValueTally<Bins> {
  uint32_t* words = dynamic_shared<uint32_t>();

  __device__ PackedTally(const Binning& binning, int64_t row, int, int64_t* counts)
      : PackedTally::ValueTally(binning, row, counts) {}

  __device__ void clear() const { LaneCounters<>(words, ceil_div(this->bin_count, 2), 1).clear(); }

  template <class Values>
  __device__ void add(int64_t, const Values& values, uint32_t kept) const {
    this->for_each_bin(values, kept, [&](int bin) {
      const uint32_t field = bin & 1 ? 0xffff0000 : 0xffff, one = field & 0x10001;
      const uint32_t before = atomicAdd(words + (bin >> 1), one);
      if ((~before & field) == 0) repair(this->counts, bin, this->bin_count, before);
    });
  }

  __device__ __noinline__ static void repair(int64_t* counts, int bin, int bin_count, uint32_t before) {
    atomic_add(counts + bin, 0x10000);
    // A lower counter carried into its neighbour, which may have wrapped in turn.
    if (bin % 2 == 0 && bin + 1 < bin_count) atomic_add(counts + bin + 1, before == ~0u ? 0xffff : -1);
  }

  __device__ void flush(DType) const {
    for (int bin = threadIdx.x; bin < this->bin_count; bin += blockDim.x) {
      if (const uint16_t total = words[bin >> 1] >> (bin & 1) * 16) atomic_add(this->counts + bin, total);
    }
  }
};

// 16-bit floats, counted by bit pattern and put into bins afterwards. They come too fast for the bin
// rule to keep up. The table has the `reach` smallest magnitudes of each sign.
template <class T, class Bins>
struct PatternTally : ValueTally<Bins> {
  uint32_t* patterns = dynamic_shared<uint32_t>();
  int reach;

  __device__ PatternTally(const Binning& binning, int64_t row, int reach, int64_t* counts)
      : PatternTally::ValueTally(binning, row, counts), reach(reach) {}

  __device__ void clear() const { LaneCounters<>(patterns, 2 * reach, 1).clear(); }

  template <int N>
  __device__ void add(int64_t, const Vec<T, N>& values, uint32_t) const {
    bool has_outlier = false;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const int bits = values[i].bits;
      if (is_in_reach(bits)) atomicAdd(patterns + bits - (bits >> 15) * (0x8000 - reach), 1);
      has_outlier |= !is_in_reach(bits);
    }
    if (has_outlier) add_outliers(*this, values);
  }

  __device__ bool is_in_reach(int bits) const { return (bits & 0x7fff) < reach; }
  __device__ int bin_of(T value) const { return this->bins(typename Bins::Value(value)); }

  template <int N>
  __device__ __noinline__ static void add_outliers(PatternTally tally, Vec<T, N> values) {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const int bin = tally.is_in_reach(values[i].bits) ? kNoBin : tally.bin_of(values[i]);
      if (bin != kNoBin) atomic_add(tally.counts + bin, 1);
    }
  }

  // Thousands of tiny magnitudes share a bin, so each thread takes consecutive patterns and merges them.
  __device__ void flush(DType) const {
    MergingAdder<int64_t> adder(this->counts);
    const int share = ceil_div(2 * reach, blockDim.x) | 1;  // Odd, so that lanes fall in different banks.
    for (int slot = threadIdx.x * share, end = min(slot + share, 2 * reach); slot < end; ++slot) {
      const uint16_t bits = slot < reach ? slot : slot - reach + 0x8000;
      if (patterns[slot]) adder.add(bin_of(bit_cast<T>(bits)), patterns[slot]);
    }
    adder.flush_together();
  }
};

template <class T, class Bins>
bool stream_values_as(Context& context, const Samples& samples, const Binning& binning, int64_t* counts) {
  if (!can_stream(samples)) return false;
  const int budget = current_device().shared_per_block, bins = binning.bins;
  const bool is_long = repays_streaming(samples);
  if constexpr (kIsHalfFloat<T>) {
    const int reach = min(budget / 8 / 4 * 4, 0x8000), bytes = LaneCounters<>::bytes_for(2 * reach, 1);
    const StreamPlan plan(samples, 1, bytes);
    const bool repays_patterns = is_long && plan.samples_per_table >= tuning::kLeastPatternSamples &&
                                 reach > T(tuning::kLeastPatternReach).bits;
    if (!samples.mask.data && prefers("histogram.patterns", repays_patterns)) {
      launch_stream<T, PatternTally<T, Bins>>(context, samples, binning, plan, reach, bytes, counts);
      return true;
    }
  }
  // Otherwise most of a table would be cleared and flushed for nothing.
  const bool repays_table = is_long && bins <= samples.per_row() * 4;
  if (bins <= budget / 4 && prefers("histogram.wide_counters", repays_table)) {
    const StreamPlan plan(samples, 1, LaneCounters<>::bytes_for(bins, 1));
    const int copies = plan.copies_for(bins);
    visit_flag(samples.mask.data, [&](auto is_masked) {
      launch_stream<T, WideTally<Bins, is_masked>>(context, samples, binning, plan, copies,
                                                   LaneCounters<>::bytes_for(bins, copies), counts);
    });
    return true;
  }
  if (bins > budget / 2 || samples.mask.data || !prefers("histogram.packed_counters", repays_table))
    return false;
  const int bytes = LaneCounters<>::bytes_for(ceil_div(bins, 2), 1);
  launch_stream<T, PackedTally<Bins>>(context, samples, binning, StreamPlan(samples, 1, bytes), 0, bytes,
                                      counts);
  return true;
}

}  // namespace gpuops::histogram
