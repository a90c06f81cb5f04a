// Reductions by key on pointers, with the gather and the dot products that their gradients need.
//
// A reduction combines *entries* into *groups*. Entry i is `weights[i] * input[gather[i]]`, and it belongs to
// the group `ids[i]`, or to the segment that holds i. Each group becomes one row of the output.
#pragma once

#include "core/dtype.h"
#include "core/entry.h"
#include "core/indices.h"
#include "core/segments.h"

#ifdef __CUDACC__
#include <cassert>
#endif

namespace gpuops::reduce {

// A matrix whose rows are contiguous. The stride between rows is in elements, and may be 0.
struct Rows {
  const void* data;
  DType dtype;
  int64_t count, width, stride;
};

constexpr int64_t kNoRow = -1;

// The user's numbers of rows. With no indices, the number of entry i is i.
struct Ids {
  ConstIndices indices;
  bool wraps = false;    // A negative id counts from the end.
  bool asserts = false;  // On a GPU, an id out of range fails a device assert, as it does in torch.

  // Returns the row that an entry names, or kNoRow if that is not one of `rows`.
  GPUOPS_HD int64_t row_of(int64_t entry, int64_t rows) const {
    return checked(indices ? indices[entry] : entry, rows);
  }

  // The same for an id that is loaded already. A kernel that loads several first has them in flight together.
  GPUOPS_HD int64_t checked(int64_t id, int64_t rows) const {
    if (uint64_t(id) < uint64_t(rows)) [[likely]]
      return id;
    if (wraps && id < 0 && id >= -rows) return id + rows;
#ifdef __CUDA_ARCH__
    if (asserts) __assert_fail("index out of bounds", "gpuops", __LINE__, "checked");
#endif
    return kNoRow;
  }
};

// The kernels number the groups in 32 bits, and keep one number for the entries that are left out.
constexpr int64_t kMostGroups = UINT32_MAX - 1;

struct Groups {
  int64_t count;
  Ids ids;
  Segments segments{};  // These apply if there are no ids.

  GPUOPS_HD bool are_ragged() const { return !ids.indices; }
};

// A contiguous [entries, per_entry] matrix. Each weight serves `width / per_entry` neighbouring columns.
struct Weights {
  const void* data = nullptr;  // They have the dtype `accumulator_for(output.dtype)`.
  int64_t per_entry = 1;
};

enum class Op { kSum, kMean, kProduct, kMin, kMax, kLogSumExp };

// What a reduction does with the values that the output holds beforehand.
enum class Start {
  kFill,     // It ignores them, and gives `fill` to a group with no entries.
  kReplace,  // It ignores them, and does not touch a group with no entries.
  kInclude,  // It counts a group's old value as one more entry, and does not touch a group with no entries.
};

// A contiguous [groups, width] matrix. It holds floats for a mean and a logsumexp.
struct Output {
  void* data;
  DType dtype;
  Start start = Start::kFill;
  uint64_t fill = 0;             // The bits of an element, repeated to the end of the word.
  double scale = 1;              // A sum of floats is multiplied by this, before the old value is added.
  int64_t* positions = nullptr;  // For kMin and kMax, gets the first entry that has each result, or -1.

  // A softmax sets this for kLogSumExp. `data` then gets each ShiftedSum itself, and not its logarithm.
  bool holds_shifted_sums = false;
};

// Entries are converted to this dtype, and combined in it. The CPU takes float64 in place of float32.
inline DType accumulator_for(DType output) {
  return !is_float(output) ? DType::kInt64 : output == DType::kFloat64 ? output : DType::kFloat32;
}

struct Reduction {
  Op op;
  Rows input;
  int64_t entries;
  Groups groups;
  Ids gather;
  Weights weights;
  Output output;
  bool is_reproducible = true;  // If not, a float sum may depend on the order in which atomics are served.
};

// An entry whose id or gather is out of range, or that lies in no segment, is left out. The output has at
// least one element, and does not overlap the other arrays.
inline Entry<void(Context&, const Reduction&)> reduce_rows{"reduce", "reduce_rows"};

struct Softmax {
  Rows input;  // It holds floats, and has a row for each entry.
  Groups groups;
  bool is_log;
  void* output;  // It is contiguous, and has the input's shape and dtype.
};

// Takes the softmax of each column within each group. The input has at least one element.
inline Entry<void(Context&, const Softmax&)> softmax_rows{"reduce", "softmax_rows"};

// Rows of any dtype only move, so these sizes are in bytes.
struct Gather {
  const void* input;
  int64_t rows, row_bytes, stride;
  Ids ids;
  int64_t entries;
  void* output;  // It is a contiguous array of [slabs, entries] rows, and is aligned to 16 bytes.

  // The input may be several tables, which all give the rows that the same ids name.
  int64_t slabs = 1, slab_stride = 0;
};

// Copies the row that each entry names, or writes zeros if it names none. There is at least one byte to
// write.
inline Entry<void(Context&, const Gather&)> take_rows{"reduce", "take_rows"};

// Pairs each element of the contiguous [count, entries] matrix of entries with the one that its id names in
// the same line of a contiguous [count, length] table. All the sizes are from 1 to kMostLines.
struct Lines {
  DType dtype;
  int count, entries, length;
  Ids ids;       // They are a contiguous [id_lines, entries] matrix.
  int id_lines;  // It divides `count`, and line i has the ids of line i % id_lines.
};

constexpr int kMostLines = 1 << 30;

// An entry whose id is out of range gets 0.
inline Entry<void(Context&, const Lines&, const void* table, void* entries)> take_elements{"reduce",
                                                                                           "take_elements"};

// The sums of a line must fit in shared memory.
constexpr int kLongestSummedLine = 4096;

// Adds the entries to the table. They are floats of up to 32 bits, and each sum is rounded to their dtype
// once. It has the same bits on every run. The entries may be transposed, as [count / interleaved, entries,
// interleaved].
inline Entry<void(Context&, const Lines&, const void* entries, int interleaved, void* table)> add_elements{
    "reduce", "add_elements"};

// Each entry pairs a row of `a` with a row of `b`. The two hold floats of one dtype and have one width.
struct Dots {
  Rows a, b;
  Ids a_ids, b_ids;
  int64_t entries, per_entry;
  void* output;  // It is a contiguous [entries, per_entry] matrix of their dtype.
};

// Cuts each pair of rows into `per_entry` equal parts, and writes each part's dot product, or 0 if an id is
// out of range. There is at least one product.
inline Entry<void(Context&, const Dots&)> dot_rows{"reduce", "dot_rows"};

// Writes the segment of each of the `elements`, of which there is at least one, or -1 if it lies in none.
inline Entry<void(Context&, const Segments&, Indices)> number_segments{"reduce", "number_segments"};

}  // namespace gpuops::reduce
