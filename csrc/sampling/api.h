// Sampling from rows of logits, on pointers: the top-k and top-p filters, and the draw of a token.
//
// A row keeps its k greatest logits, and of those the fewest whose softmax mass reaches p. The order is that
// of sort/api.h: -0 ties with +0, all NaNs tie and are greatest, and of equal logits the earlier comes first.
//
// The rows are floats, in one run and without a mask. There must be at least one row and one logit. All
// arrays are on the context's device, unless `Numbers` says otherwise, and are aligned to the size of their
// elements. No output may overlap an input. No entry checks its arguments or waits for the GPU.
#pragma once

#include "core/entry.h"
#include "core/numbers.h"
#include "core/strided_rows.h"

namespace gpuops::sampling {

// All Numbers have one value, or one for each row.
struct Filter {
  Numbers k;  // Optional. A k below 1 keeps all.
  Numbers p;  // Optional. A p of 1 or more keeps all.
};

struct Draw {
  Numbers uniform;      // Each is in [0, 1).
  Numbers temperature;  // Optional. A row whose temperature is not above 0 gives its first greatest logit.
  int64_t* tokens;      // It gets a position for each row.
};

// `output` is [rows, length] and contiguous. It gets the logits, with -inf for those that are dropped.
inline Entry<void(Context&, const StridedRows&, const Filter&, void* output)> top_k_top_p{"sampling",
                                                                                          "top_k_top_p"};

// Each row gives the first position at which the running share of its kept tokens' mass exceeds its uniform.
inline Entry<void(Context&, const StridedRows&, const Filter&, const Draw&)> sample{"sampling", "sample"};

}  // namespace gpuops::sampling
