// Where the reduce family is faster than torch's kernels that move rows. thresholds.h has the principles.
#pragma once

#include <ATen/Context.h>

#include <string_view>

#include "accelerate/thresholds.h"

namespace gpuops::accelerate {

// `entries` rows are taken from a table of `size` rows, or are reduced into one.
struct RowWork {
  bool is_cuda, is_float;
  int width;  // Of an element, in bytes.
  int64_t entries, columns, size;
  bool is_copied = false;  // We must copy the entries once more than torch does.

  int64_t elements() const { return entries * columns; }
  int64_t row_bytes() const { return columns * width; }
  int64_t bytes() const { return elements() * width; }
};

// torch has one kind of kernel for the index_ functions, another for gather and scatter, and a third for
// x[ids].
enum class TorchKernel { kIndex, kScatter, kBrackets };

namespace gains {

// Below this, a call on the CPU saves too little to be worth building a library for.
inline bool is_large_for_cpu(RowWork work) { return work.elements() >= 256 * kKi; }

// torch gives a block of threads to each row that is a multiple of 16 bytes, which takes 0.6 ns however short
// the row is. It copies other rows element by element.
inline bool take_rows_on_cuda(RowWork work) {
  if (work.row_bytes() % 16 != 0) return !work.is_copied && work.columns >= 4 && work.elements() >= 8 * kMi;
  return work.row_bytes() <= (work.is_copied ? 128 : 2048) && work.entries >= 48 * kKi;
}

// On the CPU, index_select and gather copy whole rows as we do, but x[ids] copies single elements. One thread
// checks our ids, which takes about as long as torch needs for one column.
inline bool take_rows(RowWork work, TorchKernel kernel) {
  if (work.is_cuda) return take_rows_on_cuda(work);
  return kernel == TorchKernel::kBrackets && is_large_for_cpu(work) &&
         work.columns >= std::max(4, at::get_num_threads());
}

// Microseconds on an H100, for evenly spread ids. Skewed ones cost us little more, and torch up to 400 times
// more.
namespace microseconds {

constexpr double kL2Bytes = 32 * kMi;

// torch's scatter_add, and our own sums by atomics.
inline double of_atomics(RowWork work) {
  const bool is_cached = work.size * work.row_bytes() <= kL2Bytes;
  return std::max(13e-6 * work.entries, (work.columns <= 4 ? 6.5e-6
                                         : is_cached       ? 2.8e-6
                                                           : 4e-6) *
                                            work.elements());
}

inline double of_ours(RowWork work, std::string_view op) {
  if (op == "sum" && (work.columns <= 4 || work.elements() <= 4 * kMi)) return 8 + of_atomics(work);
  return 42 + 30e-6 * work.entries + work.bytes() / 2.6e6;
}

inline double of_torch(RowWork work, TorchKernel kernel, std::string_view op) {
  // Since 2.13, torch hands such rows to the bulk atomics of the copy engine.
  if (torch_is_at_least(2, 13) && work.is_float && work.row_bytes() >= 256 && work.row_bytes() % 16 == 0 &&
      (op == "sum" || work.width == 2)) {
    return 3 + work.bytes() / (work.size * work.row_bytes() <= kL2Bytes ? 1.7e6 : 1e6);
  }
  if (op != "sum") return 10 + (work.columns <= 4 ? 17e-6 : 7.7e-6) * work.elements();
  return 3 + std::max(of_atomics(work), kernel == TorchKernel::kIndex ? 7.5e-6 * work.elements() : 0);
}

}  // namespace microseconds

// torch sorts the ids too, with more launches than we make.
inline bool reproducible_sum_on_cuda(RowWork work) { return work.entries >= 256; }

inline bool reduce_on_cuda(RowWork work, TorchKernel kernel, std::string_view op) {
  if (at::globalContext().deterministicAlgorithms() && (op == "sum" || op == "mean")) {
    return reproducible_sum_on_cuda(work);
  }
  if (work.is_copied) return false;
  // With so many entries for each row, torch's atomics queue up whatever the ids are.
  if (op == "sum" && work.entries / work.size >= 32 * kKi) return true;
  return 0.9 * microseconds::of_ours(work, op) <= microseconds::of_torch(work, kernel, op);
}

// We add in float64, so torch is faster on wide rows, and wherever a row of the table has few entries.
inline bool reduce_on_cpu(RowWork work, TorchKernel kernel, std::string_view op) {
  if (work.is_copied || !is_large_for_cpu(work)) return false;
  // torch calls a whole operator for each row here.
  if (op != "sum" && kernel == TorchKernel::kIndex)
    return within(work.columns, 2, 64) && work.size <= work.entries;
  if (work.size > work.entries / 16) return false;
  // torch scatters such rows element by element.
  if (kernel == TorchKernel::kScatter && within(work.columns, 3, 15)) return work.size <= work.entries / 64;
  return op == "sum" && within(work.columns, 7, 128) && work.size * work.row_bytes() >= 4 * kMi;
}

inline bool reduce_by_index(RowWork work, TorchKernel kernel, std::string_view op) {
  return work.is_cuda ? reduce_on_cuda(work, kernel, op) : reduce_on_cpu(work, kernel, op);
}

inline bool index_put(RowWork work) {
  if (work.is_cuda) return reproducible_sum_on_cuda(work);
  if (!work.is_float || !is_large_for_cpu(work)) return false;
  if (work.width == 2) return work.columns >= 64 && work.size <= work.entries / 8;
  // torch's threads add float32 by compare-and-swap, which is several times slower than one thread's adding.
  return work.width == 4 && work.columns >= 4 && at::get_num_threads() > 1 &&
         !at::globalContext().deterministicAlgorithms();
}

// For up to 3,072 ids, torch has one CUDA kernel that needs no sort. Its CPU kernel pays for each row.
inline bool embedding_backward(RowWork work) {
  return work.entries > 3 * kKi && (work.is_cuda || work.columns <= 100);
}

// torch walks down one column of one segment at a time. On CUDA each has a thread, and many of those run near
// the memory's speed.
inline bool segment_reduce(RowWork work) {
  if (!work.is_cuda) return is_large_for_cpu(work) && work.columns >= 32;
  return work.bytes() >= 64 * kMi || (work.columns > 1 && work.entries / work.size >= 256);
}

}  // namespace gains
}  // namespace gpuops::accelerate
