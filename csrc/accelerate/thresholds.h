// Where our operators are faster than torch's kernels, by the time that a program waits for one call.
#pragma once

#include <algorithm>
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

// Measured on an H100 and on two cores of a server CPU, for sizes from 2^6 up, in rows and in columns of
// several lengths. Where the values decide which is faster, common ones count.
namespace gains {

constexpr int64_t kFew = 1 << 12, kSome = 1 << 16, kMany = 1 << 22;

inline bool sort(Work work) {
  return work.is_cuda || (work.length >= 32 && (work.rows == 1 || work.elements() > kFew));
}

inline bool topk(Work work, int64_t k) {
  const bool is_most_of_row = k > work.length / 4;
  if (work.is_cuda) return !(is_most_of_row && work.length > kFew && work.length <= 2 * kFew);
  return work.elements() >= kSome &&
         (work.length <= 16 || work.length >= kFew || (k > 1 && work.length >= 512));
}

inline bool kthvalue(Work work) { return work.elements() >= kFew; }
inline bool median(Work work) { return work.is_cuda || work.elements() >= kFew; }

inline bool median_with_indices(Work work) {
  return work.is_cuda ? work.elements() >= kMany || work.length >= kSome : work.elements() >= kSome;
}

inline bool nanmedian_by_sorting(Work work) {
  if (!work.is_cuda) return work.length >= kSome;
  return work.length >= 2 * kSome || (work.elements() >= kMany && work.length <= kFew / 2);
}

inline bool quantile(Work) { return true; }

// Most shapes are near the memory's speed in torch too, and so cannot spare a copy.
inline bool cumsum(Work work) {
  if (!work.is_cuda)
    return !work.is_copied &&
           (work.rows == 1 ? work.length >= kMany / 4 : work.is_strided && work.elements() >= kSome);
  const bool is_slow_in_torch =
      work.rows > 1 && (work.is_strided     ? work.length >= kFew
                        : work.length <= 16 ? work.elements() >= kSome
                                            : work.rows <= 64 && work.length >= kSome);
  return is_slow_in_torch || (!work.is_copied && (work.rows == 1 || work.elements() >= kFew));
}

// With several dimensions, our result has to be transposed.
inline bool nonzero(Work work, int64_t dims) {
  return dims == 1 && !work.is_copied && work.elements() >= 256;
}
inline bool masking(Work work) { return !work.is_copied || work.elements() >= kSome; }
inline bool repeat_interleave(Work work) { return work.is_cuda && work.elements() >= kMany / 4; }
inline bool unique(Work work) { return work.elements() >= (work.is_cuda ? 256 : kFew); }
inline bool unique_consecutive(Work work) { return work.is_cuda || work.elements() >= kSome; }
inline bool unique_slices(Work) { return true; }
inline bool bincount(Work work) { return work.is_cuda; }

// The host searches for each edge.
inline bool histc(Work work, int64_t bins) {
  return work.is_cuda ? work.elements() >= std::max(kMany, bins << 14)
                      : work.elements() >= std::max(kFew, bins << 5);
}

}  // namespace gains
}  // namespace gpuops::accelerate
