// Histograms of long rows of types wider than a byte, with three kinds of table for their bins.
#pragma once

#include "histogram/patterns.cuh"
#include "histogram/shared_table.cuh"
#include "histogram/streamed.cuh"
#include "histogram/vector_bins.cuh"

namespace gpuops::histogram {

// Shared memory starts with the row's bins, and the table follows.
constexpr int kBinsBytes = kSharedAlignment;

// What the tables have in common: they know their row's bins. One thread works those out, with divisions in
// float64, while the others clear the table.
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
    visit_quickest(Bins(*dynamic_shared<Bins>()), [&](const auto& quickest) {
      read([&](int64_t, const auto& values, uint32_t kept) {
        for_each_bin(quickest, values, kept, [&](int, int bin) { add(bin); });
      });
    });
  }
};

// A 32-bit counter for each bin, in as many copies as fit.
template <class Bins, bool kMasked>
struct WideTally : ValueTally<Bins> {
  using Beside = MaskIf<kMasked>;

  LaneCounters<> counters;

  __device__ WideTally(const Binning& binning, int64_t row, int copies, int64_t* counts)
      : WideTally::ValueTally(binning, row, counts), counters(this->table(), binning.bins, copies) {}

  __device__ void clear() const { counters.clear(); }

  template <class Read>
  __device__ void count(Read read) const {
    this->read_bins(read, [&](int bin) { counters.add(bin); });
  }

  __device__ void flush(DType) const {
    for (int bin = threadIdx.x; bin < this->bin_count; bin += blockDim.x) {
      if (const uint32_t total = counters.total(bin)) atomic_add(this->counts + bin, total);
    }
  }
};

// A cache of the most common bins.
template <class Bins>
struct CachedTally : ValueTally<Bins> {
  using Beside = OptionalMask;

  SharedTable<int64_t> cache;

  __device__ CachedTally(const Binning& binning, int64_t row, int slots, int64_t* counts)
      : CachedTally::ValueTally(binning, row, counts), cache({slots, 1, true}, counts, this->table()) {}

  __device__ void clear() const { cache.clear(); }

  template <class Read>
  __device__ void count(Read read) {
    this->read_bins(read, [&](int bin) { cache.add(bin, 1); });
    cache.settle();
  }

  __device__ void flush(DType) const { cache.flush(); }
};

// 16-bit counters keep twice the bins on chip.
template <class Bins>
struct PackedTally : ValueTally<Bins> {
  using Beside = NoMask;

  uint32_t* words = reinterpret_cast<uint32_t*>(this->table());

  __device__ PackedTally(const Binning& binning, int64_t row, int, int64_t* counts)
      : PackedTally::ValueTally(binning, row, counts) {}

  __device__ void clear() const { LaneCounters<>(words, ceil_div(this->bin_count, 2), 1).clear(); }

  template <class Read>
  __device__ void count(Read read) const {
    this->read_bins(read, [&](int bin) {
      add_packed(words + (bin >> 1), bin & 1,
                 [&](uint32_t before) { repair(this->counts, bin, this->bin_count, before); });
    });
  }

  __device__ __noinline__ static void repair(int64_t* counts, int bin, int bin_count, uint32_t before) {
    repair_wrap(counts, bin, bin % 2 == 0 && bin + 1 < bin_count ? bin + 1 : kNoBin, before);
  }

  __device__ void flush(DType) const {
    for (int bin = threadIdx.x; bin < this->bin_count; bin += blockDim.x) {
      if (const uint16_t total = words[bin >> 1] >> (bin & 1) * 16) atomic_add(this->counts + bin, total);
    }
  }
};

template <class T, class Bins>
bool stream_values_as(Context& context, const Samples& samples, const Binning& binning, int64_t* counts) {
  if (!can_stream(samples)) return false;
  if (stream_patterns<T, Bins>(context, samples, binning, counts)) return true;
  const int budget = current_device().shared_per_block - kBinsBytes, bins = binning.bins;
  if (bins <= budget / 4 && prefers("histogram.wide_counters", repays_table(samples, bins))) {
    const StreamPlan plan(samples, 1, kBinsBytes + LaneCounters<>::bytes_for(bins, 1));
    const int copies = plan.copies_for(bins, kBinsBytes);
    visit_flag(samples.mask.data, [&](auto is_masked) {
      launch_stream<T, WideTally<Bins, is_masked>>(context, samples, binning, plan, copies,
                                                   kBinsBytes + LaneCounters<>::bytes_for(bins, copies),
                                                   counts);
    });
    return true;
  }
  if (bins <= budget / 2 && !samples.mask.data &&
      prefers("histogram.packed_counters", repays_table(samples, bins))) {
    const int bytes = kBinsBytes + LaneCounters<>::bytes_for(ceil_div(bins, 2), 1);
    launch_stream<T, PackedTally<Bins>>(context, samples, binning, StreamPlan(samples, 1, bytes), 0, bytes,
                                        counts);
    return true;
  }
  const StreamPlan plan(samples, 1, 0);
  if (!prefers("histogram.cached_counters", repays_cache(samples, plan, bins))) return false;
  const auto shape = TableShape<int64_t>::cache(plan.samples_per_table, plan.shared_bytes() - kBinsBytes);
  launch_stream<T, CachedTally<Bins>>(context, samples, binning, plan, shape.slots,
                                      kBinsBytes + shape.bytes(), counts);
  return true;
}

}  // namespace gpuops::histogram
