// Histograms of bytes on the CPU. The 256 values are counted as they are, and put into bins afterwards.
//
// Neighbouring pixels are often equal. Four copies of the table keep each increment from waiting for the
// last.
#include <vector>

#include "histogram/cpu/batches.h"
#include "histogram/cpu/methods.h"

namespace gpuops::histogram {
namespace {

void tally_bytes(const Samples& samples, const Binning& binning, const Task& task, int64_t* table) {
  constexpr int kCopies = 4, kPitch = 256 + 8;  // Without padding, the copies would alias at 4 KiB.
  std::vector<int64_t> tables((task.end_row - task.first_row) * kCopies * kPitch);
  task.for_each_batch(samples, [&](const Batch& batch) {
    int64_t* counts = &tables[(batch.row - task.first_row) * kCopies * kPitch];
    const uint8_t* bytes = static_cast<const uint8_t*>(samples.values.data) + batch.offset_in(samples.values);
    const int64_t stride = batch.step_in(samples.values);
    int left = batch.size;
    for (; left >= kCopies; left -= kCopies, bytes += kCopies * stride) {
      for (int copy = 0; copy < kCopies; ++copy) ++counts[copy * kPitch + bytes[copy * stride]];
    }
    for (int i = 0; i < left; ++i) ++counts[bytes[i * stride]];
  });
  for (int64_t row = task.first_row; row < task.end_row; ++row) {
    const int64_t* counts = &tables[(row - task.first_row) * kCopies * kPitch];
    for (int byte = 0; byte < 256; ++byte) {
      const int bin = binning.of_byte(row, samples.values.dtype, byte);
      for (int copy = 0; bin != kNoBin && copy < kCopies; ++copy)
        table[row * binning.bins + bin] += counts[copy * kPitch + byte];
    }
  }
}

}  // namespace

void count_bytes(Context& context, const Samples& samples, const Binning& binning, int64_t* counts) {
  tally_slices(context, samples, binning.bins, counts,
               [&](const Task& task, int64_t* table) { tally_bytes(samples, binning, task, table); });
}

}  // namespace gpuops::histogram
