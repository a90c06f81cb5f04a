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
  int64_t slabs = 1;       // There are this many such tables, which share the ids.
  bool is_copied = false;  // We must copy the entries once more than torch does.

  int64_t elements() const { return slabs * entries * columns; }
  int64_t row_bytes() const { return columns * width; }
  int64_t bytes() const { return elements() * width; }
};

// In each of `lines` lines, `entries` single elements are taken from a table of `length`, or are added to
// one.
struct LineWork {
  bool is_cuda;
  int width;
  int64_t lines, entries, length;
  bool is_copied = false;
};

// torch has one kind of kernel for the index_ functions, another for gather and scatter, and a third for
// x[ids].
enum class TorchKernel { kIndex, kScatter, kBrackets };

namespace gains {

// Below these sizes, a call saves too little to be worth building a library for.
inline bool is_large(RowWork work) { return work.elements() >= (work.is_cuda ? 32 : 256) * kKi; }

// We are never slower, unless the result must then be copied. torch gives a block of threads to each row that
// is a multiple of 16 bytes, which takes 0.6 ns however short the row is, and only that repays a copy.
inline bool take_rows_on_cuda(RowWork work) {
  if (!work.is_copied) return is_large(work);
  return work.slabs == 1 && work.row_bytes() % 16 == 0 && work.row_bytes() <= 128 && work.entries >= 48 * kKi;
}

// On the CPU, index_select and gather copy whole rows as we do, but x[ids] copies single elements. One thread
// checks our ids, which takes about as long as torch needs for one column.
inline bool take_rows(RowWork work, TorchKernel kernel) {
  if (work.is_cuda) return take_rows_on_cuda(work);
  return kernel == TorchKernel::kBrackets && is_large(work) &&
         work.slabs * work.columns >= std::max(4, at::get_num_threads());
}

// torch sorts the ids too, with launches that take three times as long as ours.
inline bool reproducible_sum_on_cuda(RowWork work) { return work.entries >= 256 || is_large(work); }

// On evenly spread ids, our atomics only tie with torch's, and our sort needs 45 us and wide rows to win. On
// skewed ids our time stays the same, and torch's grows up to a thousandfold.
inline bool sum_on_cuda(RowWork work, TorchKernel kernel) {
  // We add 16-bit floats in a wider copy of the table.
  if (work.columns <= 4) return work.entries >= 2 * kMi && (work.width >= 4 || work.size <= work.entries / 8);
  // Since 2.13, torch adds such rows by bulk atomics, at about half the speed of memory.
  if (torch_is_at_least(2, 13) && work.is_float && work.row_bytes() >= 256 && work.row_bytes() % 16 == 0) {
    return work.bytes() >= 256 * kMi;
  }
  // The narrower the rows are, the more of them it takes to repay our sort. On 16-bit floats torch is slow at
  // any width.
  const int64_t columns = work.columns, elements = work.elements();
  const bool repays_soon = columns >= 64 || work.width == 2;
  if (kernel == TorchKernel::kScatter)
    return columns >= 16 && elements >= (repays_soon ? 32 : columns >= 32 ? 48 : 128) * kMi;
  return repays_soon ? elements >= 8 * kMi : columns >= 8 && elements >= (columns >= 16 ? 12 : 48) * kMi;
}

inline bool reduce_on_cuda(RowWork work, TorchKernel kernel, std::string_view op, bool includes_table) {
  const bool torch_sorts = at::globalContext().deterministicAlgorithms() && (op == "sum" || op == "mean") &&
                           (work.is_float || kernel == TorchKernel::kIndex);
  if (torch_sorts) return reproducible_sum_on_cuda(work);
  if (work.is_copied || !is_large(work)) return false;
  // With so many entries for each row, torch's atomics queue up whatever the ids are. Its sums of wider types
  // only do so if the whole table is small.
  const bool queues =
      op != "sum" || work.width == 2 || work.columns <= 4 || work.size * work.columns <= 3 * kKi;
  if (work.entries / work.size >= kKi && queues) return true;
  if (op == "sum") return sum_on_cuda(work, kernel);
  // torch makes further passes to count the entries of a mean, and to clear the rows that are replaced.
  if (op == "mean") return work.columns >= 3 && (work.size <= work.entries / 2 || work.elements() >= 8 * kMi);
  if (work.elements() < 8 * kMi) return false;
  return includes_table ? work.columns >= 8 && work.size <= work.entries / 2 : work.columns >= 3;
}

// We add in float64, so torch is faster on wide rows, and wherever a row of the table has few entries.
inline bool reduce_on_cpu(RowWork work, TorchKernel kernel, std::string_view op) {
  if (work.is_copied || !is_large(work)) return false;
  // torch calls a whole operator for each row here.
  if (op != "sum" && kernel == TorchKernel::kIndex)
    return within(work.columns, 2, 64) && work.size <= work.entries;
  if (work.size > work.entries / 16) return false;
  // torch scatters such rows element by element.
  if (kernel == TorchKernel::kScatter && within(work.columns, 3, 15)) return work.size <= work.entries / 64;
  return op == "sum" && within(work.columns, 7, 128) && work.size * work.row_bytes() >= 4 * kMi;
}

inline bool reduce_by_index(RowWork work, TorchKernel kernel, std::string_view op, bool includes_table) {
  return work.is_cuda ? reduce_on_cuda(work, kernel, op, includes_table) : reduce_on_cpu(work, kernel, op);
}

inline bool index_put(RowWork work) {
  if (work.is_cuda) return reproducible_sum_on_cuda(work);
  if (!work.is_float || !is_large(work)) return false;
  if (work.width == 2) return work.columns >= 64 && work.size <= work.entries / 8;
  // torch's threads add float32 by compare-and-swap, which is several times slower than one thread's adding.
  return work.width == 4 && work.columns >= 4 && at::get_num_threads() > 1 &&
         !at::globalContext().deterministicAlgorithms();
}

// `entries` counts the whole mask. On the CPU, torch does not sort.
inline bool add_by_mask(RowWork work) { return work.is_cuda && reproducible_sum_on_cuda(work); }

// torch's CPU kernels pay for each row. For a few ids that are not in bags, it has a CUDA kernel with no
// sort.
inline bool embedding_backward(RowWork work, bool has_bags) {
  if (!work.is_cuda) return work.entries > 3 * kKi && work.columns <= 100;
  return has_bags ? reproducible_sum_on_cuda(work) : work.entries > 1536;
}

// torch's CPU kernel passes over padding at almost no cost, and we add it up like any other id. It is most of
// a batch of short sequences.
inline bool padded_embedding_backward_on_cpu(RowWork work, double share_of_padding) {
  return share_of_padding <= (work.columns <= 4 ? 0.9 : 0.6);
}

// torch walks down one column of one segment at a time. On CUDA each of those gets a thread, and many threads
// reach the speed of memory. If there is only one column, each segment gets a whole block.
inline bool segment_reduce(RowWork work) {
  if (!is_large(work)) return false;
  if (!work.is_cuda) return work.columns >= 32;
  const int64_t mean_length = work.entries / work.size;
  if (work.columns == 1) return work.size >= 64 * kKi && mean_length <= 32;
  return mean_length >= 512 || (work.columns >= 32 && work.bytes() >= (work.width == 2 ? 64 : 256) * kMi);
}

// A warp takes a line, so we need many lines, each with a whole batch of entries for its lanes.
inline bool fills_warps(LineWork work) {
  return work.is_cuda && !work.is_copied && work.lines >= 4 * kKi && work.entries >= 256;
}

// torch's kernel is bound by its instructions, and ours by memory, so we gain only on narrow elements.
inline bool take_elements(LineWork work) {
  return fills_warps(work) && work.width <= 4 && work.length <= 2 * kKi;
}

// We pass over the whole table. In a short line our lanes wait for each other, and long lines leave room for
// few warps. In deterministic mode, torch sorts all the entries.
inline bool add_elements(LineWork work) {
  if (work.is_cuda && at::globalContext().deterministicAlgorithms())
    return work.length <= 64 * work.entries && work.entries <= 256 * work.lines &&
           work.lines * work.entries >= 32 * kKi;
  return fills_warps(work) && within(work.length, 63, std::min(kKi, 2 * work.entries));
}

}  // namespace gains
}  // namespace gpuops::accelerate
