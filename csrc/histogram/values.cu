// Histograms of long rows of wider types, with three kinds of table.
#include "histogram/streamed.cuh"

namespace gpuops::histogram {
namespace {

// What the tables have in common: they take one value at a time, and know their row's bins.
template <class Bins, class Table>
struct ValueTally {
  static constexpr int kChannels = 1;
  static constexpr bool kMayHaveMask = true;

  Bins bins;
  int bin_count;
  int64_t* counts;

  __device__ ValueTally(const Binning& binning, int64_t row, int64_t* counts)
      : bins(binning.of_row<Bins>(row)), bin_count(binning.bins), counts(counts) {}

  template <class T, int N>
  __device__ void add(int64_t, const Vec<T, N>& values, uint32_t kept) const {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (kept >> i & 1) static_cast<const Table*>(this)->add_value(values[i]);
    }
  }

  template <class T>
  __device__ int bin_of(T value) const {
    return bins(typename Bins::Value(value));
  }
};

// A 32-bit counter for each bin, in as many copies as fit.
template <class Bins>
struct WideTally : ValueTally<Bins, WideTally<Bins>> {
  LaneCounters<> counters;

  __device__ WideTally(const Binning& binning, int64_t row, int copies, int64_t* counts)
      : WideTally::ValueTally(binning, row, counts), counters(dynamic_shared<char>(), binning.bins, copies) {}

  __device__ void clear() const { counters.clear(); }

  template <class T>
  __device__ void add_value(T value) const {
    if (const int bin = this->bin_of(value); bin != kNoBin) counters.add(bin);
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
struct PackedTally : ValueTally<Bins, PackedTally<Bins>> {
  uint32_t* words = dynamic_shared<uint32_t>();

  __device__ PackedTally(const Binning& binning, int64_t row, int, int64_t* counts)
      : PackedTally::ValueTally(binning, row, counts) {}

  __device__ void clear() const { LaneCounters<>(words, ceil_div(this->bin_count, 2), 1).clear(); }

  template <class T>
  __device__ void add_value(T value) const {
    const int bin = this->bin_of(value);
    if (bin == kNoBin) return;
    const int shift = (bin & 1) * 16;
    const uint32_t before = atomicAdd(words + (bin >> 1), 1u << shift);
    if (uint16_t(before >> shift) != 0xffff) return;
    atomic_add(this->counts + bin, 0x10000);
    // A lower counter carried into its neighbour, which may have wrapped in turn.
    if (shift == 0 && bin + 1 < this->bin_count)
      atomic_add(this->counts + bin + 1, before == ~0u ? 0xffff : -1);
  }

  __device__ void flush(DType) const {
    for (int bin = threadIdx.x; bin < this->bin_count; bin += blockDim.x) {
      if (const uint16_t total = words[bin >> 1] >> (bin & 1) * 16) atomic_add(this->counts + bin, total);
    }
  }
};

// 16-bit floats, counted by bit pattern and put into bins afterwards. They sit exactly on edges all the time,
// where the bin rule is slowest. The table has the `reach` smallest magnitudes of each sign.
template <class T, class Bins>
struct PatternTally : ValueTally<Bins, PatternTally<T, Bins>> {
  uint32_t* patterns = dynamic_shared<uint32_t>();
  int reach;

  __device__ PatternTally(const Binning& binning, int64_t row, int reach, int64_t* counts)
      : PatternTally::ValueTally(binning, row, counts), reach(reach) {}

  __device__ void clear() const { LaneCounters<>(patterns, 2 * reach, 1).clear(); }

  __device__ void add_value(T value) const {
    const int magnitude = value.bits & 0x7fff;
    if (magnitude < reach) {
      atomicAdd(patterns + magnitude + (value.bits >> 15) * reach, 1);
    } else if (const int bin = this->bin_of(value); bin != kNoBin) {
      atomic_add(this->counts + bin, 1);
    }
  }

  // Thousands of tiny magnitudes share a bin, so each thread takes consecutive patterns and merges them.
  __device__ void flush(DType) const {
    MergingAdder<int64_t> adder(this->counts);
    const int share = ceil_div(2 * reach, blockDim.x) | 1;  // Odd, so that lanes fall in different banks.
    for (int slot = threadIdx.x * share, end = min(slot + share, 2 * reach); slot < end; ++slot) {
      const uint16_t bits = slot < reach ? slot : slot - reach + 0x8000;
      if (patterns[slot]) adder.add(this->bin_of(bit_cast<T>(bits)), patterns[slot]);
    }
    adder.flush_together();
  }
};

template <class T, class Bins>
bool stream_values_as(Context& context, const Samples& samples, const Binning& binning, int64_t* counts) {
  const int budget = current_device().shared_per_block, bins = binning.bins;
  if constexpr (kIsHalfFloat<T>) {
    const int reach = min(budget / 8 / 4 * 4, 0x8000), bytes = LaneCounters<>::bytes_for(2 * reach, 1);
    const StreamPlan plan(samples, 1, bytes);
    if (plan.samples_per_table >= tuning::kLeastPatternSamples &&
        reach > T(tuning::kLeastPatternReach).bits) {
      launch_stream<T, PatternTally<T, Bins>>(context, samples, binning, plan, reach, bytes, counts);
      return true;
    }
  }
  if (bins > samples.per_row() * 4)
    return false;  // Most of a table would be cleared and flushed for nothing.
  if (bins <= budget / 4) {
    const StreamPlan plan(samples, 1, LaneCounters<>::bytes_for(bins, 1));
    const int copies = plan.copies_for(bins);
    launch_stream<T, WideTally<Bins>>(context, samples, binning, plan, copies,
                                      LaneCounters<>::bytes_for(bins, copies), counts);
    return true;
  }
  if (bins > budget / 2) return false;
  const int bytes = LaneCounters<>::bytes_for(ceil_div(bins, 2), 1);
  launch_stream<T, PackedTally<Bins>>(context, samples, binning, StreamPlan(samples, 1, bytes), 0, bytes,
                                      counts);
  return true;
}

}  // namespace

bool stream_values(Context& context, const Samples& samples, const Binning& binning, int64_t* counts) {
  if (!can_stream(samples)) return false;
  return visit_dtype(samples.values.dtype, [&]<class T>(T) {
    if constexpr (sizeof(T) > 1) {
      if (binning.rule == Binning::Rule::kEven) {
        return stream_values_as<T, EvenBins<EdgeOf<T>>>(context, samples, binning, counts);
      }
      if constexpr (kIsFloat<T>) {
        return stream_values_as<T, GivenBins>(context, samples, binning, counts);
      } else if (binning.rule == Binning::Rule::kIds) {
        // With at most 2^30 ids, a negative 32-bit or 64-bit id is out of range as an unsigned one too.
        using Id = std::conditional_t<sizeof(T) == 2, T, Unsigned<sizeof(T)>>;
        return stream_values_as<Id, IdBins>(context, samples, binning, counts);
      }
    }
    return false;
  });
}

}  // namespace gpuops::histogram
