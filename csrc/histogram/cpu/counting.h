// How the CPU adds a batch to a row's table, once the bins are found.
//
// Two things would slow the plain loop: samples without a bin, whose branch cannot be predicted, and a bin
// that gets many samples, as 0 does after a ReLU, whose increments wait for each other. So vectorised loops
// first count the common bins, and mark their samples as absent. The absent samples then go to the first few
// bins in turn, which are lowered by as much. What is left is one plain increment for each sample.
#pragma once

#include "histogram/cpu/batches.h"

namespace gpuops::histogram {

// Four quarters are counted side by side, since each addition to one count would wait for the one before.
inline int occurrences(const int* found, int size, int bin) {
  const int quarter = size / 4;
  int counts[4] = {};
  for (int i = 0; i < quarter; ++i) {
    for (int part = 0; part < 4; ++part) counts[part] += found[part * quarter + i] == bin;
  }
  for (int i = 4 * quarter; i < size; ++i) counts[0] += found[i] == bin;
  return counts[0] + counts[1] + counts[2] + counts[3];
}

// Calls `add(i)` for each sample of the batch. That leaves the memory idle, so it fetches the next batch
// meanwhile.
template <class Add>
void add_and_prefetch(const Operand& values, const Batch& batch, Add add) {
  constexpr int kTogether = 8;  // A cache line of the widest values.
  const int width = width_of(values.dtype), count = batch.size;
  const int64_t step = batch.step_in(values) * width;
  const uintptr_t next = uintptr_t(values.data) + batch.offset_in(values) * width + count * step;
  int i = 0;
  for (; i + kTogether <= count; i += kTogether) {
    __builtin_prefetch(reinterpret_cast<const void*>(next + i * step));
    for (int k = 0; k < kTogether; ++k) add(i + k);
  }
  for (; i < count; ++i) add(i);
}

// Counts the batches of one row, and remembers which bins were common.
class BatchCounter {
 public:
  // This overwrites `found`.
  void count(const Samples& samples, const Batch& batch, int* found, int64_t* counts, int bins) {
    const int size = batch.size;
    if (size < kProbed) {
      for (int i = 0; i < size; ++i) counts[max(found[i], 0)] += found[i] != kNoBin;
    } else if (bins < kLanes) {
      for (int bin = 0; bin < bins; ++bin) counts[bin] += occurrences(found, size, bin);
    } else {
      if (common_[0] != kNoBin || batches_++ % kBatchesPerProbe == 0)
        take_out_common_bins(found, size, counts);
      const int absent = occurrences(found, size, kNoBin);
      if (absent == size) return;
      if (absent > 0) divert_absent(found, size, counts);
      add_and_prefetch(samples.values, batch, [&](int i) { ++counts[found[i]]; });
    }
  }

 private:
  // A bin is common if over a quarter of a batch's first kProbed samples have it.
  static constexpr int kProbed = 64, kMostCommonBins = 3, kBatchesPerProbe = 4;
  static constexpr int kLanes = 8;

  // Where the last batch had no common bin, one sample's bin is tried.
  void take_out_common_bins(int* found, int size, int64_t* counts) {
    for (int& common : common_) {
      const int bin = common != kNoBin ? common : found[size - 1];
      common = bin != kNoBin && occurrences(found, kProbed, bin) > kProbed / 4 ? bin : kNoBin;
      if (common == kNoBin) return;
      counts[bin] += occurrences(found, size, bin);
      for (int i = 0; i < size; ++i) found[i] |= found[i] == bin ? kNoBin : 0;
    }
  }

  static void divert_absent(int* found, int size, int64_t* counts) {
    int diverted[kLanes] = {};
    const auto divert = [&](int* next, int lanes) {
#pragma GCC unroll 1  // Otherwise the loop is unrolled before it can be vectorised.
      for (int lane = 0; lane < lanes; ++lane) {
        diverted[lane] += next[lane] == kNoBin;
        next[lane] = next[lane] == kNoBin ? lane : next[lane];
      }
    };
    int done = 0;
    for (; done + kLanes <= size; done += kLanes) divert(found + done, kLanes);
    divert(found + done, size - done);
    for (int lane = 0; lane < kLanes; ++lane) counts[lane] -= diverted[lane];
  }

  int common_[kMostCommonBins] = {kNoBin, kNoBin, kNoBin};
  unsigned batches_ = 0;
};

// Each bin's weights are added in their order, so a sum does not depend on which bin is common.
inline void add_weights(const Samples& samples, const Batch& batch, const int* found, double* sums) {
  constexpr int kRareDrops = 32;  // With fewer than one sample in so many dropped, the branch is cheaper.
  double weights[kBatch];
  batch.read(samples.weights, weights);
  const int size = batch.size, common = max(found[size - 1], 0);
  if (occurrences(found, size, kNoBin) * kRareDrops <= size && occurrences(found, size, common) * 2 <= size) {
    return add_and_prefetch(samples.values, batch, [&](int i) {
      if (found[i] != kNoBin) sums[found[i]] += weights[i];
    });
  }
  int in_common[kBatch], elsewhere[kBatch], repeats = 0, others = 0;
  add_and_prefetch(samples.values, batch, [&](int i) {
    in_common[repeats] = i, repeats += found[i] == common;
    elsewhere[others] = i, others += (found[i] != common) & (found[i] != kNoBin);
  });
  double sum = sums[common];
  for (int k = 0; k < repeats; ++k) sum += weights[in_common[k]];
  sums[common] = sum;
  for (int k = 0; k < others; ++k) sums[found[elsewhere[k]]] += weights[elsewhere[k]];
}

}  // namespace gpuops::histogram
