// Long rows with float32 weights, summed as float64 in a table or a cache in shared memory.
//
// With millions of ids, most additions miss the cache and go to global memory. An atomic that also misses L2
// costs as much as reading several samples. So the samples may be read several times, and each pass adds only
// to a window of the bins that stays in L2. Skewed or sorted ids hit the caches anyway, so a probe decides on
// the device whether those passes run, or one that takes all the bins.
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

  // If there is a probe, this pass runs only if that has found what the pass is for.
  const bool* do_ids_repeat = nullptr;
  bool is_for_repeats = false;
};

constexpr int kProbeThreads = 1024, kProbesOfThread = 4, kProbes = kProbeThreads * kProbesOfThread;

// One block looks at evenly spaced pairs of neighbouring ids. Many different ids must repeat among them,
// since one frequent id, such as that of padding, says nothing about the others.
template <class Id>
__global__ __launch_bounds__(kProbeThreads) void probe_kernel(const Id* ids, int64_t length,
                                                              bool* do_repeat) {
  __shared__ FullVec<uint32_t> tags[kProbes / FullVec<uint32_t>::kSize];
  __shared__ uint32_t counts[kProbes];
  const HotKeys<> seen(tags, kProbes);
  seen.clear();
  uint32_t probes[kProbesOfThread];
#pragma unroll
  for (int i = 0; i < kProbesOfThread; ++i) {
    const int probe = i * kProbeThreads + threadIdx.x;
    counts[probe] = 0;
    probes[i] = ids[min(length / (kProbes / 2) * (probe / 2) + probe % 2, length - 1)] & INT32_MAX;
  }
  __syncthreads();
  int repeats = 0, repeated_ids = 0;
#pragma unroll
  for (int i = 0; i < kProbesOfThread; ++i) {
    const int slot = seen.slot_of(probes[i]);
    const uint32_t earlier = slot == kNoSlot ? 0 : atomic_add(counts + slot, 1);
    repeats += __syncthreads_count(earlier > 0), repeated_ids += __syncthreads_count(earlier == 1);
  }
  if (threadIdx.x == 0)
    *do_repeat =
        repeats * 100 >= kProbes * tuning::kPercentOfRepeats && repeated_ids >= tuning::kLeastRepeatedIds;
}

const bool* probe_for_repeats(Context& context, const Samples& samples) {
  bool* do_repeat = context.scratch<bool>(1);
  visit_flag(width_of(samples.values.dtype) == 8, [&](auto are_wide) {
    using Id = std::conditional_t<are_wide, uint64_t, uint32_t>;
    launch<probe_kernel<Id>>(context, {1, kProbeThreads}, static_cast<const Id*>(samples.values.data),
                             samples.run_length, do_repeat);
  });
  return do_repeat;
}

template <class Bins>
struct WeightTally : SharedTable<double> {
  static constexpr int kChannels = 1;
  using SideInput = Weights;

  Bins bins;
  const WeightDigit& digit;
  const BinWindow& window;
  bool is_idle;
  int64_t first_bin;

  __device__ WeightTally(const Binning& binning, int64_t row, const WeightSetup& setup, double* sums)
      : SharedTable(setup.table, sums),
        bins(binning.of_row<Bins>(row)),
        digit(setup.digit),
        window(setup.window),
        is_idle(kHasWindows<Bins> && setup.do_ids_repeat && *setup.do_ids_repeat != setup.is_for_repeats),
        first_bin(row * binning.bins) {}

  template <class Read>
  __device__ void count(Read read) {
    if (is_idle) return;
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
  const bool* do_ids_repeat = windows > 1 ? probe_for_repeats(context, samples) : nullptr;
  start(context, samples, binning, plan, {table, digit, {0, uint32_t(bins)}, do_ids_repeat, true},
        table.bytes(), sums, false);
  const uint32_t window = ceil_div(bins, windows);
  for (uint32_t first = 0; windows > 1 && first < bins; first += window)
    start(context, samples, binning, plan, {table, digit, {first, window}, do_ids_repeat}, table.bytes(),
          sums, true);
}

}  // namespace gpuops::histogram
