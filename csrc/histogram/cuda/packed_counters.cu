// Long rows with too many bins for 32-bit counters. 16-bit counters keep twice as many on chip.
#include "histogram/cuda/counters.cuh"
#include "histogram/cuda/packed_counters.cuh"

namespace gpuops::histogram {
namespace {

template <class Bins>
struct PackedTally : ValueTally<Bins> {
  using SideInput = NoMask;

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

}  // namespace

void count_in_packed_counters(Context& context, const Samples& samples, const Binning& binning,
                              int64_t* counts) {
  const int bytes = kBinsBytes + LaneCounters<>::bytes_for(ceil_div(binning.bins, 2), 1);
  const StreamPlan plan(samples, 1, bytes);
  visit_counted_types(samples, binning, [&]<class T, class Bins>(T, std::type_identity<Bins>) {
    launch_stream<T, PackedTally<Bins>>(context, samples, binning, plan, 0, bytes, counts);
  });
}

}  // namespace gpuops::histogram
