// Long rows with more bins than fit on chip. A block caches the hot bins, and the rest add to the output.
#include "device/block/shared_table.cuh"
#include "histogram/cuda/counters.cuh"

namespace gpuops::histogram {
namespace {

template <class Bins>
struct CachedTally : ValueTally<Bins> {
  using SideInput = OptionalMask;

  SharedTable<uint32_t, int64_t> cache;

  __device__ CachedTally(const Binning& binning, int64_t row, int slots, int64_t* counts)
      : CachedTally::ValueTally(binning, row, counts), cache({slots, 1, true}, counts, this->table()) {}

  __device__ void clear() const { cache.clear(); }

  template <class Read>
  __device__ void count(Read read) {
    this->read_bins(read, [&](int bin) { cache.add(bin, 1); });
    cache.finish();
  }

  __device__ void flush(DType) const { cache.flush(); }
};

}  // namespace

void count_in_cache(Context& context, const Samples& samples, const Binning& binning, const StreamPlan& plan,
                    int64_t* counts) {
  const auto shape = TableShape<uint32_t>::cache(plan.samples_per_table, plan.shared_bytes() - kBinsBytes);
  visit_counted_types(samples, binning, [&]<class T, class Bins>(T, std::type_identity<Bins>) {
    launch_stream<T, CachedTally<Bins>>(context, samples, binning, plan, shape.slots,
                                        kBinsBytes + shape.bytes(), counts);
  });
}

}  // namespace gpuops::histogram
