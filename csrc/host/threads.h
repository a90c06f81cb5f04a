// Work on torch's own thread pool, so that torch.set_num_threads and DataLoader workers are respected.
#pragma once

#include <ATen/Parallel.h>

#include "host/simd.h"

namespace gpuops {

// Below this many simple steps, waking a thread costs more than it saves.
constexpr int64_t kGrain = 32768;

inline int thread_count() { return at::in_parallel_region() ? 1 : at::get_num_threads(); }

// How many threads to give `work` steps.
inline int threads_for(int64_t work) { return clamp(work / kGrain, 1, thread_count()); }

// Where part `part` of `parts` even parts of `count` items starts.
inline int64_t part_start(int64_t count, int64_t parts, int64_t part) {
  return count / parts * part + min(part, count % parts);
}

// Calls `body(begin, end)`, compiled for the best instruction set, on parts of [0, count). Each item costs
// about `work` steps.
template <class Body>
void parallel_ranges(int64_t count, int64_t work, const Body& body) {
  at::parallel_for(0, count, ceil_div(kGrain, max(work, 1)),
                   [&](int64_t begin, int64_t end) { with_best_isa([&] { body(begin, end); }); });
}

// The same for `body(index)`.
template <class Body>
void parallel_each(int64_t count, int64_t work, const Body& body) {
  parallel_ranges(count, work, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) body(index);
  });
}

}  // namespace gpuops
