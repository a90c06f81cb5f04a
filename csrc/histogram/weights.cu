// Long rows with float32 weights: of ids, or of float32 in even bins.
#include "histogram/shared_table.cuh"
#include "histogram/streamed.cuh"
#include "histogram/vector_bins.cuh"

namespace gpuops::histogram {
namespace {

struct Weights : RowBeside<float> {
  __device__ Weights(const Samples& samples, const RowIndex& where) : RowBeside(samples.weights, where) {}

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

// Millions of bins are ids. Even bins would pay a tenth for the test.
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
  using Beside = Weights;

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
    settle();
  }

  __device__ void flush(DType) const { SharedTable::flush(); }
};

// An atomic that misses L2 costs as much as reading several samples again, for another part of the bins.
int passes_for(const Samples& samples, const StreamPlan& plan, int bins) {
  const int64_t cached_bytes = current_device().l2_bytes * tuning::kPercentOfL2ForSums / 100;
  const int passes = ceil_div(bins * int64_t(sizeof(double)), cached_bytes);
  const bool is_faster = passes > 1 && passes <= tuning::kMostWindows && samples.per_row() >= bins;
  if (!plan.stream.has_block_per_row() && prefers("histogram.weighted.bins.in_windows", is_faster))
    return max(passes, 2);
  settle_for("histogram.weighted.bins.at_once");
  return 1;
}

template <class T, class Bins>
bool stream_weights_as(Context& context, const Samples& samples, const Binning& binning, WeightDigit digit,
                       double* sums) {
  const int bins = binning.bins;
  const bool has_all_bins =
      bins <= current_device().shared_per_block / int(sizeof(double)) && bins <= samples.per_row() * 4;
  const StreamPlan plan(samples, 1, has_all_bins ? LaneCounters<double>::bytes_for(bins, 1) : 0);
  if (!prefers("histogram.weighted.streamed",
               has_all_bins ? repays_streaming(samples) : repays_cache(samples, plan, bins)))
    return false;
  const auto table = has_all_bins
                         ? TableShape<double>::whole(bins, plan.copies_for<double>(bins), plan.shared_bytes())
                         : TableShape<double>::cache(plan.samples_per_table, plan.shared_bytes());
  const uint32_t window = ceil_div(bins, kHasWindows<Bins> ? passes_for(samples, plan, bins) : 1);
  for (uint32_t first = 0; first < bins; first += window) {
    launch_stream<T, WeightTally<Bins>>(context, samples, binning, plan,
                                        WeightSetup{table, digit, {first, window}}, table.bytes(), sums,
                                        first > 0);
  }
  return true;
}

}  // namespace

bool stream_weights(Context& context, const Samples& samples, const Binning& binning, WeightDigit digit,
                    double* sums) {
  if (!can_stream(samples) || samples.mask.data || samples.weights.stride != 1 ||
      samples.weights.dtype != DType::kFloat32)
    return false;
  const DType dtype = samples.values.dtype;
  if (binning.rule == Binning::Rule::kEven && dtype == DType::kFloat32)
    return stream_weights_as<float, EvenBins<float>>(context, samples, binning, digit, sums);
  if (binning.rule != Binning::Rule::kIds || width_of(dtype) < 4) return false;
  const auto stream =
      width_of(dtype) == 4 ? stream_weights_as<uint32_t, IdBins> : stream_weights_as<uint64_t, IdBins>;
  return stream(context, samples, binning, digit, sums);
}

}  // namespace gpuops::histogram
