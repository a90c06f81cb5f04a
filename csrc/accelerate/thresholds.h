// Where our operators are faster than torch's kernels, by the time that a program waits for one call.
//
// A call is served only if we are at least about as fast on the values that suit torch best, which are sorted
// ones for its CPU kernels and evenly spread ones for its histograms. On other values we often win where
// these rules say no, but a rule may not look at values: on CUDA, that would wait for the GPU.
//
// The figures come from `python -m benchmarks.survey --accelerate`, on an H100 and on two server CPUs.
#pragma once

#include <ATen/Parallel.h>
#include <torch/version.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>

#include "core/range.h"

namespace gpuops::accelerate {

struct Work {
  bool is_cuda, is_float;
  int width;  // Of an element, in bytes.
  int64_t rows, length;
  bool is_strided;  // A row's elements are not neighbours in memory.
  bool is_copied;   // The results must then be copied into the program's own tensors.

  int64_t elements() const { return rows * length; }
  int64_t bytes() const { return elements() * width; }
};

namespace gains {

constexpr int64_t kKi = 1 << 10, kMi = 1 << 20;

// Whether `value` is above `low`, and at most `high`.
constexpr bool within(int64_t value, int64_t low, int64_t high) { return value > low && value <= high; }

constexpr bool torch_is_at_least(int major, int minor) {
  return TORCH_VERSION_MAJOR > major || (TORCH_VERSION_MAJOR == major && TORCH_VERSION_MINOR >= minor);
}

inline bool sort(Work work, bool descending) {
  if (work.is_cuda) return true;
  // torch has a radix sort too, for one long rising row of integers. It matches ours on narrow ones.
  const bool meets_radix_sort = work.rows == 1 && !work.is_float && !descending && work.length >= 32 * kKi;
  if (meets_radix_sort && (work.width == 1 || (work.width == 2 && work.length < 512 * kKi))) return false;
  return work.elements() >= (work.rows == 1 ? 2 : 8) * kKi && work.length >= (work.is_strided ? 192 : 64);
}

// Since 2.13, torch has a CUDA kernel for these calls that its authors time at up to 4x the older one. On
// rows of under 16,384 we gain less than that over the older one.
inline bool has_newer_topk(Work work, int64_t k, bool largest, bool sorted) {
  return torch_is_at_least(2, 13) && largest && sorted && work.is_float && work.width <= 4 &&
         !work.is_strided && work.rows >= 128 && std::has_single_bit(uint64_t(k)) && within(k, 63, 512) &&
         work.length >= std::max(2 * kKi, 8 * k) && work.length < 16 * kKi;
}

inline bool topk_on_cuda(Work work, int64_t k, bool largest, bool sorted) {
  if (has_newer_topk(work, k, largest, sorted)) return false;
  // Copying the results takes two more launches.
  if (work.is_copied && work.bytes() < 4 * kMi && work.length < 8 * kKi && work.rows < 32 * kKi) return false;
  // torch is quickest when it need not order its selection, and that is a large one or of a tiny input.
  if (!sorted && work.elements() < 4 * kKi) return false;
  if (!sorted && k > work.length / 8 && work.length >= 64 && work.rows <= 512) return false;
  if (!sorted && work.length >= 2 * kMi && k > (work.width == 1 ? 4 * kKi : work.length / 16)) return false;
  // torch makes one pass for each byte of an element.
  const bool is_narrow_batch =
      work.width <= 2 && work.elements() >= 8 * kMi && within(work.length, 2 * kKi, 8 * kKi);
  return !(is_narrow_batch && k > (work.width == 1 ? 32 : 512));
}

inline bool topk_on_cpu(Work work, int64_t k, bool sorted) {
  if (work.length == 1) return false;
  if (!sorted && k > 2 * kKi && (work.is_strided || k > work.length / 2)) return false;
  // For a small k, torch keeps a heap, which most elements only pass by.
  if (64 * k <= work.length) return work.length >= (work.elements() < 64 * kKi ? 16 : 4) * kKi;
  if (work.elements() < 64 * kKi) return false;
  return work.length <= 32 || k <= work.length / 8 || (!work.is_strided && work.length >= 512);
}

inline bool topk(Work work, int64_t k, bool largest, bool sorted) {
  return work.is_cuda ? topk_on_cuda(work, k, largest, sorted) : topk_on_cpu(work, k, sorted);
}

inline bool kthvalue(Work work) {
  if (!work.is_cuda) {
    // These rows are too long for a vector's lanes, and too short to repay what a row costs us.
    const bool is_awkward = within(work.length, 64, 127) && (work.is_strided || work.width == 8);
    // torch converts 16-bit floats for each comparison, and its time for a falling row grows with the square.
    const bool is_slow_in_torch =
        work.is_float && (work.width == 2 || (work.width == 4 && work.length >= 8 * kKi));
    return work.elements() >= (is_slow_in_torch ? 16 : 64) * kKi && work.length >= 4 && !is_awkward;
  }
  // torch stops at the first bytes that tell a short row's elements apart, and we compare all eight.
  if (!work.is_float && work.width == 8 && within(work.length, 32, 128)) return false;
  if (work.is_copied) return work.elements() >= kMi || work.length >= 16 * kKi;
  // Above 4,096 elements we start to sample a row, which pays only in longer ones.
  return work.elements() >= 4 * kKi && !within(work.length, 4 * kKi, work.width == 1 ? 32 * kKi : 8 * kKi);
}

inline bool median(Work work) {
  if (!work.is_cuda) return work.elements() >= 64 * kKi;
  // One block reads all of such a row, while torch sorts it with the whole GPU.
  return !(within(work.length, 128 * kKi, 256 * kKi) && (work.is_strided || work.width <= 2));
}

// On CUDA, floats take a second selection, which finds their NaNs.
inline bool median_with_indices(Work work) {
  if (!work.is_cuda || !work.is_float) return kthvalue(work);
  return work.elements() >= kMi || work.length >= 32 * kKi || work.rows >= 64 * kKi;
}

inline bool nanmedian_by_sorting(Work work) {
  return work.is_cuda && (work.length >= 64 * kKi || work.rows >= 256 * kKi ||
                          (work.elements() >= 4 * kMi && work.length <= 2 * kKi));
}

// torch makes the quantiles that are left to it out of a sort, and we may still serve that.
inline bool quantile(Work work, int64_t levels) {
  if (!work.is_cuda) return work.elements() >= 16 * kKi && work.length >= 8 * levels;
  return work.length >= 4 && (levels == 1 || work.length > 4 * kKi);
}

// We must count the NaNs first, and then sort unless there is one row. Newer torch selects on the CPU.
inline bool quantile_among_nans(Work work, int64_t levels) {
  return work.is_cuda ? work.rows > 1 || work.length >= 2 * kMi : levels >= 8;
}

// Most shapes are near the memory's speed in torch too, and so cannot spare a copy.
inline bool cumsum_on_cuda(Work work) {
  const bool is_slow_in_torch =
      work.rows > 1 &&
      (work.is_strided     ? work.length >= 4 * kKi || (work.length >= 512 && within(work.rows, 7, 4 * kKi))
       : work.length <= 64 ? work.rows >= (work.length <= 16 ? 64 * kKi / work.length : 128 * kKi)
                           : work.rows <= 64 && work.length >= 16 * kKi);
  return is_slow_in_torch || (!work.is_copied && (work.rows == 1 || work.elements() >= 4 * kKi ||
                                                  (work.is_strided && work.length >= 128)));
}

// `stride` is the step between a row's elements. With `widens`, torch first converts the whole input.
inline bool cumsum_on_cpu(Work work, int64_t stride, bool is_contiguous, bool widens) {
  if (work.is_copied) return false;
  if (widens && is_contiguous && !work.is_strided) return work.length >= 32;
  // torch gives a row to one thread, and walks down one column at a time.
  if (work.rows == 1) return work.length >= kMi && at::get_num_threads() > 1;
  return work.elements() >= 64 * kKi && stride >= 16 && work.length >= (is_contiguous ? 64 : 8 * kKi);
}

// On the CPU, we divide to find each coordinate, and torch only counts up.
inline bool nonzero(Work work, int64_t dims) {
  if ((dims > 1 && !work.is_cuda) || work.is_copied) return false;
  return work.is_cuda || (!work.is_strided && work.length >= (work.width == 8 ? 64 * kKi : kKi));
}

// We write out a mask that is broadcast. `run` is the last dimension's size, and short runs copy slowly.
inline bool masked_select(Work work, bool is_mask_broadcast, int64_t run) {
  if (!is_mask_broadcast) return true;
  return work.is_cuda ? work.elements() < 32 * kKi : work.elements() < 8 * kKi || run >= 32;
}

// torch gives each count to one warp. With the result's size it waits for nothing, and launches less than we
// do.
inline bool repeat_interleave(Work work, std::optional<int64_t> size) {
  if (!work.is_cuda) return false;
  return work.length >= kMi ||
         (size ? *size >= kMi / 2 && *size / work.length >= 64 * kKi : work.length <= 256);
}

inline bool unique(Work work, bool return_inverse) {
  if (work.is_cuda) return work.elements() >= 256;
  // For integers, torch's radix sort gives it the inverse at no further cost.
  if (!work.is_float && return_inverse)
    return work.width != 4 && work.elements() >= (work.width == 8 ? kMi : 256 * kKi);
  return work.elements() >= (work.width <= 2 ? 4 : 64) * kKi;
}

inline bool unique_consecutive(Work work, bool wants_only_values) {
  if (work.is_cuda) return true;
  // Where few values repeat, torch's one pass is then a plain copy, and we make two.
  if (wants_only_values && at::get_num_threads() == 1) return false;
  return work.elements() >= (work.width <= 2 ? 64 : 256) * kKi;
}

// torch's CPU kernel pays for each slice, and both copy the few that are long.
inline bool unique_slices(Work work, bool is_consecutive) {
  return work.is_cuda || work.length >= (is_consecutive ? 32 : 8);
}

// For uint8, torch need not look for a negative id.
inline bool bincount(Work work) { return work.is_cuda && (work.width > 1 || work.length >= 256 * kKi); }

// The ids decide `bins`. Once the counts outgrow L2, torch is faster on sorted ids. We add weights in
// float64, which takes twice the memory of torch's float32.
inline bool bincount_into(Work work, int64_t bins, bool is_weighted) {
  return bins <= (!is_weighted ? 4 * kMi : work.length < 16 * kMi ? 2 * kMi : kKi);
}

// A range that ends at a fraction was measured from the values. If it starts at exactly 0, they have most
// likely passed a ReLU, and about half of them are 0.
inline bool suggests_relu(Range range) { return range.low == 0 && range.high != std::floor(range.high); }

// The host finds each edge, which the elements have to repay. An empty `range` stands for the values' own.
inline bool histc(Work work, int64_t bins, Range range) {
  const bool has_range = range.low != range.high;
  if (!work.is_cuda) {
    // torch uses all threads on the smallest input, and we give each at least 32,768 elements.
    const int threads = at::get_num_threads();
    return work.length >= threads * std::max(threads > 1 ? 32 * kKi : 4 * kKi, 16 * bins);
  }
  const int64_t elements = work.is_strided ? work.length / 2 : work.length;  // We copy such a tensor first.
  // torch's threads then queue for one counter, which makes it 3 to 15 times slower than we are.
  if (suggests_relu(range) && elements >= std::max(kMi, 16 * bins * work.width)) return true;
  // These counts do not fit in shared memory, and torch is then slower on any values.
  if (work.width == 4 && bins > 12 * kKi) return elements >= bins * (has_range ? 800 : 600);
  // Without a range, torch waits for the GPU twice. With one it launches less than we do.
  const int64_t for_launches = !has_range ? kMi / 4 : bins <= 8 ? kMi / 2 : bins <= 32 ? 2 * kMi : 6 * kMi;
  return elements >= for_launches + std::max<int64_t>(bins - 128, 0) * work.width * 250;
}

}  // namespace gains
}  // namespace gpuops::accelerate
