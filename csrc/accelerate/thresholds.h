// Where our operators are faster than torch's kernels, by the time that a program waits for one call.
#pragma once

#include <cstdint>

namespace gpuops::accelerate {

struct Work {
  bool is_cuda, is_float;
  int width;  // Of an element, in bytes.
  int64_t rows, length;
  bool is_strided;  // A row's elements are not neighbours in memory.
  bool is_copied;   // The results must then be copied into the program's own tensors.

  int64_t elements() const { return rows * length; }
};

namespace gains {

inline bool sort(Work work) { return work.length > 4096; }
inline bool topk(Work work, int64_t k) { return work.elements() > 4096; }
inline bool kthvalue(Work work) { return work.elements() > 4096; }
inline bool median(Work work) { return work.elements() > 4096; }
inline bool median_with_indices(Work work) { return work.elements() > 4096; }
inline bool nanmedian_by_sorting(Work work) { return work.elements() > 4096; }
inline bool quantile(Work work, int64_t levels, bool ignore_nan) { return work.elements() > 4096; }
inline bool cumsum(Work work) { return work.elements() > 4096; }
inline bool nonzero(Work work, int64_t dims) { return work.elements() > 4096; }
inline bool masking(Work work) { return work.elements() > 4096; }
inline bool repeat_interleave(Work work) { return work.elements() > 4096; }
inline bool unique(Work work) { return work.elements() > 4096; }
inline bool unique_consecutive(Work work) { return work.elements() > 4096; }
inline bool unique_slices(Work work) { return work.elements() > 4096; }
inline bool bincount(Work work, bool is_weighted) { return work.elements() > 4096; }
inline bool histc(Work work, int64_t bins) { return work.elements() > 4096; }

}  // namespace gains
}  // namespace gpuops::accelerate
