// An output whose size is fixed before it is known how many rows there are to put in it.
//
// That is how an operator with a data-dependent result avoids a wait for the host: rows that do not fit are
// dropped, rows that are left over are padded, and the true count is returned beside it.
#pragma once

#include "core/common.h"

namespace gpuops {

// One element, repeated to 16 bytes, so that it pads with units of any width.
using FillPattern = Vec<uint64_t, 2>;

struct PaddedOutput {
  void* data = nullptr;
  int64_t size = 0;  // In rows.
  FillPattern fill{};
};

// Where the outputs of each group of items start, and how many there are in all. Both are in the device's
// memory. Each backend has its own size of group.
struct GroupOffsets {
  const int64_t* starts;
  int64_t groups;
  const int64_t* total;
};

}  // namespace gpuops
