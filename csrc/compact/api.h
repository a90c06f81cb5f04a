// Compaction on pointers: keeping the items that a mask or a test selects, putting them back, and expanding
// counts into items.
//
// The number of outputs depends on the data, so most of these come in two steps. The first counts. The caller
// may then read the count and allocate exactly that, or use an output of a fixed size and never wait for the
// device (core/padded_output.h). The second step fills the output, and pads it.
//
// Every pointer to data is in the device's memory. Inputs need only the alignment of their elements, and
// outputs must start on a 16-byte boundary. Any length or size may be 0. What the first step returns lies in
// scratch, so both steps belong in one ScratchScope.
#pragma once

#include <functional>

#include "compact/layout.h"
#include "core/dtype.h"
#include "core/entry.h"
#include "core/mailbox.h"
#include "core/padded_output.h"

namespace gpuops::compact {

// The elements of an array, in row-major order.
struct Items {
  const void* data;
  DType dtype;
  int64_t length;

  // An expanded view has some strides of 0, and its distinct elements are contiguous. This says where each
  // element of such a view lies, and `length` is then from 1 to 2^38. It is null if the array is contiguous.
  const Dimensions* expansion = nullptr;
};

// Keeping by a mask.

// Which items are kept, and where their outputs go. Only the entries below look inside.
struct CountedMask {
  Items bytes;  // Each one that is not 0 keeps its item.
  GroupOffsets offsets;

  // The positions of the first kept items, once gather_rows has needed them.
  std::span<const int64_t> positions = {};
};

// Counts the items that are not zero. Of floats, -0 is zero and NaN is not.
inline Entry<CountedMask(Context&, const Items&, CountTarget)> count_nonzero{"compact", "count_nonzero"};

// An array that has a row of at least one byte for each item of a mask.
struct Rows {
  const void* data;
  int64_t row_bytes;

  // Where each row starts, and where each byte lies within its row. For a contiguous array, omit both.
  Layout across = {}, within = {};
};

// Copies the rows that are kept, in order. Several arrays may share one mask.
inline Entry<void(Context&, CountedMask&, const Rows&, const PaddedOutput&)> gather_rows{"compact",
                                                                                         "gather_rows"};

// The inverse of gather_rows. All three arrays are contiguous, and aligned only to their elements.
struct Scatter {
  const void* source;  // Its rows go to the kept items, in order.
  int64_t source_rows;
  const void* others;  // A row for each item, from which the other items get theirs. Null stands for zeros.
  void* output;        // A row for each item. If this is `others`, only the kept rows are written.
  int64_t row_bytes;

  // If the source runs out, the remaining items count as not kept. With this flag, a GPU asserts instead, as
  // torch's kernel does, and the CPU writes nothing.
  bool needs_enough;

  // The widest unit in which the rows can move divides this.
  int64_t alignment() const {
    return reinterpret_cast<intptr_t>(source) | reinterpret_cast<intptr_t>(others) |
           reinterpret_cast<intptr_t>(output) | row_bytes;
  }
};

inline Entry<void(Context&, const CountedMask&, const Scatter&)> scatter_rows{"compact", "scatter_rows"};

// Writes a row of int64 for each kept item: its index along each dimension of `shape`. The shape has as many
// elements as the mask, and up to kMostCoordinates dimensions. One dimension gives flat positions.
inline Entry<void(Context&, const CountedMask&, std::span<const int64_t> shape, const PaddedOutput&)>
    list_coordinates{"compact", "list_coordinates"};

// The same, transposed, as torch.nonzero stores it. The output has a row for each dimension, and `count` is
// the number of kept items.
inline Entry<void(Context&, const CountedMask&, std::span<const int64_t> shape, int64_t* output,
                  int64_t count)>
    list_by_dimension{"compact", "list_by_dimension"};

constexpr int kMostCoordinates = 64;

// Keeping by a test.

// The last two test `item & constant`, and are only for integers.
enum class Relation { kLess, kAtMost, kGreater, kAtLeast, kEqual, kUnequal, kAnyBits, kNoBits };

struct Constant {
  const void* data;  // One element.
  DType dtype;
  bool is_on_gpu;  // If not, it is in the host's memory, whatever the device of the items.
};

// Keeps each item for which `item <relation> constant` holds. Integers compare by their true values. For
// floats, the constant is first rounded to their precision, but never from a finite number to an infinity.
struct Test {
  Relation relation;
  Constant constant;
  bool is_stable = true;  // If not, the kept items may come in any order.
};

// An output that keep_if asks for, once. If it `needs_count`, the work that writes the count is on the stream
// by then, so `allocate` may read the count. On a GPU that costs a second pass over the items.
struct DeferredOutput {
  bool needs_count;
  std::function<PaddedOutput()> allocate;
};

inline Entry<void(Context&, const Items&, const Test&, int64_t* count, const DeferredOutput&)> keep_if{
    "compact", "keep_if"};

// Expanding counts. Each item is an integer or a bool, and has that many outputs, or none if it is negative.

// The total stops at the greatest int64.
inline Entry<GroupOffsets(Context&, const Items& counts, CountTarget)> sum_counts{"compact", "sum_counts"};

// Both arrays have `size` elements, and are padded with -1.
struct Expansion {
  int64_t* owners;  // The item that each output belongs to.
  int64_t* ranks;   // Its number among the outputs of that item.
  int64_t size;
};

inline Entry<void(Context&, const Items& counts, GroupOffsets, const Expansion&)> expand{"compact", "expand"};

}  // namespace gpuops::compact
