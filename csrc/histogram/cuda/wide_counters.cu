// The usual method for long rows: a 32-bit counter in shared memory for each bin, in as many copies as fit.
//
// With a copy for each lane, the time does not depend on how the samples are spread over the bins.
#include "histogram/cuda/counters.cuh"

namespace gpuops::histogram {
namespace {

template <class Bins, bool kMasked>
struct WideTally : ValueTally<Bins> {
  using SideInput = MaskIf<kMasked>;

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

}  // namespace

void count_in_wide_counters(Context& context, const Samples& samples, const Binning& binning,
                            int64_t* counts) {
  const auto bytes_for = [&](int copies) {
    return kBinsBytes + LaneCounters<>::bytes_for(binning.bins, copies);
  };
  const StreamPlan plan(samples, 1, bytes_for(1));
  const int copies = plan.copies_for(binning.bins, kBinsBytes);
  visit_counted_types(samples, binning, [&]<class T, class Bins>(T, std::type_identity<Bins>) {
    visit_flag(samples.mask.data, [&](auto is_masked) {
      launch_stream<T, WideTally<Bins, is_masked>>(context, samples, binning, plan, copies, bytes_for(copies),
                                                   counts);
    });
  });
}

}  // namespace gpuops::histogram
