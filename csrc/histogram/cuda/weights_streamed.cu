// Long rows with float32 weights, summed as float64 in a table or a cache in shared memory.
//
// With millions of ids, most additions miss the cache and go to global memory. An atomic that also misses L2
// costs as much as reading several samples. So the samples may be read several times, and each pass adds only
// to a window of the bins that stays in L2.
#include "device/block/shared_table.cuh"
#include "histogram/cuda/vector_bins.cuh"
#include "histogram/cuda/weights.cuh"

namespace gpuops::histogram {
namespace {

struct Weights : SideRow<float> {
  __device__ Weights(const Samples& samples, const RowIndex& where) : SideRow(samples.weights, where) {}

  template <int N>
  __device__ static Vec<float, N> unpack(Unit<N * sizeof(float)> fetched) {
    return bit_cast<Vec<float, N>>(fetched);
  }
};

// The bins that one pass over the samples adds to.
struct BinWindow {
  uint32_t first, count;

  __device__ bool holds(int bin) const { return bin - first < count; }
};

// Only ids have millions of bins in practice, and the test would slow even bins by a tenth.
template <class Bins>
constexpr bool kHasWindows = std::is_same_v<Bins, IdBins>;

struct WeightSetup {
  TableShape<double> table;
  WeightDigit digit;
  BinWindow window;
};

template <class Bins>
struct WeightTally : SharedTable<double> {
  static constexpr int kChannels = 1;
  using SideInput = Weights;

  Bins bins;
  const WeightDigit& digit;
  const BinWindow& window;
  int64_t first_bin;

  __device__ WeightTally(const Binning& binning, int64_t row, const WeightSetup& setup, double* sums)
      : SharedTable(setup.table, sums),
        bins(binning.of_row<Bins>(row)),
        digit(setup.digit),
        window(setup.window),
        first_bin(row * binning.bins) {}

  template <class Read>
  __device__ void count(Read read) {
    visit_quickest(bins, [&](const auto& quickest) {
      visit_flag(digit.largest, [&](auto is_by_digits) {
        read([&](int64_t, const auto& values, const auto& weights) {
          for_each_bin(quickest, values, ~0u, [&](int i, int bin) {
            if (!kHasWindows<Bins> || window.holds(bin))
              add(bin, is_by_digits ? digit.of(weights[i], first_bin + bin) : weights[i]);
          });
        });
      });
    });
    finish();
  }

  __device__ void flush(DType) const { SharedTable::flush(); }
};

}  // namespace

void sum_streamed(Context& context, const Samples& samples, const Binning& binning, const StreamPlan& plan,
                  bool has_all_bins, int windows, WeightDigit digit, double* sums) {
  const int bins = binning.bins;
  const auto table = has_all_bins
                         ? TableShape<double>::whole(bins, plan.copies_for<double>(bins), plan.shared_bytes())
                         : TableShape<double>::cache(plan.samples_per_table, plan.shared_bytes());
  const auto start = binning.rule == Binning::Rule::kEven
                         ? launch_stream<float, WeightTally<EvenBins<float>>, WeightSetup, double>
                     : width_of(samples.values.dtype) == 4
                         ? launch_stream<uint32_t, WeightTally<IdBins>, WeightSetup, double>
                         : launch_stream<uint64_t, WeightTally<IdBins>, WeightSetup, double>;
  const uint32_t window = ceil_div(bins, windows);
  for (uint32_t first = 0; first < bins; first += window)
    start(context, samples, binning, plan, {table, digit, {first, window}}, table.bytes(), sums, first > 0);
}

}  // namespace gpuops::histogram
