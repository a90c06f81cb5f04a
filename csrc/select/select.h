// What op.cpp asks of a backend. There is at least one row, and one result to write; a row may be empty.
//
// All four operators select by one order, in which no two elements of a row tie: radix_sort's, and among
// equal values their positions.
#pragma once

#include "core/context.h"
#include "core/method.h"
#include "core/rows.h"
#include "core/strided_rows.h"

namespace gpuops::select {

// Numbers of any real dtype that came in a tensor. It may have stayed on the host, wherever the input is.
struct Numbers {
  const void* data = nullptr;  // Null if none were given.
  DType dtype{};
  int64_t count = 0;  // They are contiguous. A single one stands for all.
  bool is_on_host = false;
  bool is_inline = false;
  uint64_t copy[4] = {};

  // Takes a copy of a few numbers on the host, which then travel in a kernel's arguments. Fails for more.
  bool hold_inline() {
    if (count * width_of(dtype) > int64_t(sizeof(copy))) return false;
    __builtin_memcpy(copy, data, count * width_of(dtype));
    return is_inline = true;
  }

  template <class Value>
  GPUOPS_HD Value at(int64_t index) const {
    return read_as<Value>(dtype, is_inline ? copy : data, count == 1 ? 0 : index);
  }

  // A number of elements, from 0 to `most`, from integers of any size.
  GPUOPS_HD int64_t size_at(int64_t index, int64_t most) const {
    return dtype == DType::kUInt64 ? min(at<uint64_t>(index), most) : clamp(at<int64_t>(index), 0, most);
  }
};

// Selected elements and their positions, as contiguous [rows / inner, per_row, inner].
struct Selected {
  void *values, *indices;
  int index_bytes;  // 4 or 8.
  int64_t per_row, inner;

  GPUOPS_HD int64_t start_of(int64_t row) const {
    return inner == 1 ? row * per_row : row / inner * per_row * inner + row % inner;
  }

  GPUOPS_HD void set_index(int64_t at, int64_t index) const {
    index_bytes == 4 ? void(static_cast<int32_t*>(indices)[at] = index)
                     : void(static_cast<int64_t*>(indices)[at] = index);
  }
};

struct TopK {
  bool largest, sorted;
  Numbers lengths;    // Optional; one for each row.
  uint64_t padding;   // The bits of the value in places that a short row leaves over. Their index is -1.
  Selected selected;  // `per_row` is k, which is at most the rows' length.
};

struct KthValue {
  int64_t rank;       // From 0, in rising order.
  Selected selected;  // `per_row` is 1.
};

enum class Interpolation { kLinear, kLower, kHigher, kNearest, kMidpoint };

struct Quantiles {
  Numbers q;
  Interpolation interpolation;
  bool ignores_nan;
  void* results;  // [q][row], in the values' dtype if that is a float, and else float64.
};

struct TopKTopP {
  Numbers k, p;  // Each is optional, and has one number, or one for each row.
  void* output;  // [row][element], contiguous.
};

// The sort family, for a backend that leaves large orderings to it. Sorts are stable and rising, by the low
// `bits` of unsigned keys of `key_bytes`. Results last until the call's end.
class Sorts {
 public:
  struct Sorted {
    const void *keys, *values;
  };

  virtual const void* keys(EvenRows, const void* keys, int key_bytes, int bits) = 0;

  // Values have 4 or 8 bytes. If they are null, each key carries its position in its row.
  virtual Sorted pairs(EvenRows, const void* keys, int key_bytes, int bits, const void* values,
                       int value_bytes) = 0;

 protected:
  ~Sorts() = default;
};

// Only `quantiles` is given a mask, or rows of several runs.
void top_k(Context&, Sorts&, const StridedRows&, const TopK&);
void kth_value(Context&, Sorts&, const StridedRows&, const KthValue&);
void quantiles(Context&, Sorts&, const StridedRows&, const Quantiles&);
void top_k_top_p(Context&, const StridedRows&, const TopKTopP&);

}  // namespace gpuops::select
