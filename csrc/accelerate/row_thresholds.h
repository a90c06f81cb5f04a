// Where the reduce family is faster than torch's kernels that move rows. thresholds.h has the principles.
#pragma once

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

// torch has one kernel for index_add and index_reduce, and another for scatter_add and scatter_reduce.
enum class TorchKernel { kIndex, kScatter };

namespace gains {

// torch gives a block of threads to each row that is a multiple of 16 bytes, which takes 0.6 ns however short
// the row is. It copies other rows element by element.
inline bool take_rows(RowWork work) {
  if (!work.is_cuda) return false;
  if (work.row_bytes() % 16 != 0) return !work.is_copied && work.columns >= 4 && work.elements() >= 8 * kMi;
  return work.row_bytes() <= (work.is_copied ? 128 : 768) && work.entries >= 48 * kKi;
}

// Since 2.13, torch adds such rows by bulk atomics, which run at about half the memory's speed.
inline bool has_bulk_atomics(RowWork work) {
  return torch_is_at_least(2, 13) && work.is_float && work.row_bytes() >= 256 && work.row_bytes() % 16 == 0;
}

// torch's atomics queue up when a row has many entries, whatever the ids are.
inline bool is_crowded(RowWork work) { return work.entries / work.size >= 32 * kKi; }

inline bool index_put(RowWork work) {
  if (!work.is_cuda) return work.elements() >= 64 * kKi;
  return work.entries >= 256;  // torch sorts too, and launches more than we do.
}

inline bool reduce_by_index(RowWork work, TorchKernel kernel, std::string_view op, bool is_deterministic) {
  if (!work.is_cuda) return !work.is_copied && work.columns >= 4 && work.elements() >= 256 * kKi;
  // torch then makes a sum out of index_put.
  if (is_deterministic && (op == "sum" || op == "mean")) return index_put(work);
  if (work.is_copied) return false;
  if (op != "sum") return work.columns >= 4 && work.elements() >= 8 * kMi;  // We sort.
  if (is_crowded(work)) return true;
  if (has_bulk_atomics(work)) return work.bytes() >= 256 * kMi;
  return work.elements() >= (kernel == TorchKernel::kIndex && work.columns >= 4 ? 4 : 8) * kMi;
}

// For up to 3,072 ids, torch has a single kernel that needs no sort.
inline bool embedding_backward(RowWork work) { return work.entries > (work.is_cuda ? 3 * kKi : 64); }

// torch gives a thread to each column of each segment, which is near the memory's speed if there are many.
inline bool segment_reduce(RowWork work) {
  if (!work.is_cuda) return work.elements() >= 64 * kKi;
  return work.bytes() >= 64 * kMi || (work.columns > 1 && work.entries / work.size >= 256);
}

}  // namespace gains
}  // namespace gpuops::accelerate
