// The probes of the extremes of rows, and of cumulative counts.
#include "device/block/cumulative.cuh"
#include "device/grid/extremes.cuh"
#include "probes.h"

namespace probes {
namespace {

constexpr int kThreads = 256;

// A value for each thread, in the row that `rows` names.
struct ScatteredReader {
  using Float = float;
  static constexpr int kThreads = probes::kThreads;
  const float* values;
  const int64_t* rows;

  template <class Scan>
  __device__ void read(Scan scan) const {
    scan(rows[grid_thread_index()], [&](auto add) { add(values[grid_thread_index()]); });
  }
};

__global__ void ranges_kernel(const SharedExtremes* found, Range* ranges) {
  ranges[threadIdx.x] = found[threadIdx.x].range();
}

PROBE(extremes) {
  SharedExtremes* found = cleared_scratch<SharedExtremes>(context, a.numbers[1]);
  find_row_extremes(context, a.numbers[0] / kThreads, ScatteredReader{a.as<float>(0), a.as<int64_t>(1)},
                    found);
  launch<ranges_kernel>(context, {1, int(a.numbers[1])}, found, a.as<Range>(2));
}

__global__ void cumulative_kernel(const int64_t* counts, int bins, int64_t* below, int64_t* bins_of_ranks) {
  const auto cumulative = cumulative_counts<kThreads>(bins, [&](int bin) { return counts[bin]; });
  cumulative.for_each([&](auto at) { below[at.bin] = at.below; });
  for (int64_t rank = 0; rank < cumulative.total(); ++rank) {
    const int bin = cumulative.locate(rank).bin;
    if (threadIdx.x == rank % kThreads) bins_of_ranks[rank] = bin;
  }
}

PROBE(cumulative) {
  launch<cumulative_kernel>(context, {1, kThreads}, a.as<int64_t>(0), int(a.numbers[0]), a.as<int64_t>(1),
                            a.as<int64_t>(2));
}

}  // namespace
}  // namespace probes
