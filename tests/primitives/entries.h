// The probes of calling a family through its api.h, as a user's extension does. Both backends compile them.
#pragma once

#include "compact/api.h"
#include "probes.h"
#include "scan/api.h"

namespace probes {
namespace {

// Only a class that derives from Context may ask how many pieces of scratch a context holds.
struct ScratchCounter : Context {
  static int64_t held_by(const Context& context) { return (context.*&ScratchCounter::allocations)(); }
};

// Keeps the int64 values that a mask selects, and sums those in place. The third tensor is on the host, and
// gets the number of pieces of scratch before the scope, within it and after it.
PROBE(sums_of_kept) {
  const int64_t length = a.numbers[0], size = a.numbers[1];
  int64_t *kept = a.as<int64_t>(3), *held = a.as<int64_t>(2);
  context.scratch<char>(1);
  held[0] = ScratchCounter::held_by(context);
  {
    const Context::ScratchScope scope(context);
    compact::CountedMask mask =
        compact::count_nonzero(context, {a.tensors[1], DType::kFloat32, length}, a.as<int64_t>(4));
    compact::gather_rows(context, mask, {a.tensors[0], sizeof(int64_t)}, {kept, size});
    held[1] = ScratchCounter::held_by(context);
  }
  scan::prefix_sums(context, {kept, kept, DType::kInt64, DType::kInt64, 1, size, 1});
  held[2] = ScratchCounter::held_by(context);
}

}  // namespace
}  // namespace probes
