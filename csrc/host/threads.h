// Parallel loops on the threads that the current call lends. A loop inside another runs on one thread.
#pragma once

#include "core/context.h"
#include "host/simd.h"

namespace gpuops {

// Below this many simple steps, waking a thread costs more than it saves.
constexpr int64_t kGrain = 32768;

inline int thread_count() { return Context::current() ? Context::current()->thread_count() : 1; }

// How many threads to give `work` steps.
inline int threads_for(int64_t work) { return clamp(work / kGrain, 1, thread_count()); }

// Where part `part` of `parts` even parts of `count` items starts.
inline int64_t part_start(int64_t count, int64_t parts, int64_t part) {
  return count / parts * part + min(part, count % parts);
}

// How far apart to put the threads' own tables of `count` items. Threads that write to the same cache line
// keep taking it from each other, and CPUs fetch lines in pairs.
template <class Item>
int64_t unshared_stride(int64_t count) {
  return count + ceil_div(2 * kCacheLineBytes, int(sizeof(Item)));
}

// Calls `body(begin, end)` on parts of [0, count), each of at least `grain` items.
template <class Body>
void parallel_for(int64_t count, int64_t grain, const Body& body) {
  const auto task = [](const void* state, int64_t begin, int64_t end) {
    (*static_cast<const Body*>(state))(begin, end);
  };
  if (count > grain && Context::current()) return Context::current()->parallel_for(count, grain, task, &body);
  if (count > 0) task(&body, 0, count);
}

// The same, compiled for the best instruction set. Each item costs about `work` steps.
template <class Body>
void parallel_ranges(int64_t count, int64_t work, const Body& body) {
  parallel_for(count, ceil_div(kGrain, max(work, 1)),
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
