// Gathers, scatters and the search for bins on a GPU. Each has one method, in which a thread takes a few
// entries or samples.
#include "core/divisor.h"
#include "device/launch.cuh"
#include "gradient/steps.h"

namespace gpuops::gradient {
namespace {

constexpr int kThreads = 256;

// A thread takes several items, and reads all their indices before it moves any. That keeps enough loads in
// flight to hide the second, dependent one.
constexpr int kItemsPerThread = 4;
constexpr int kItemsPerBlock = kThreads * kItemsPerThread;

__device__ int64_t item_of_thread(int i) {
  return int64_t(blockIdx.x) * kItemsPerBlock + i * kThreads + threadIdx.x;
}

// An item is one part of one entry. Neighbouring threads take neighbouring items, so the side of the entries
// is always coalesced, and so is the side of the table within a wide element.
struct Items {
  int64_t count;
  Divisor parts, inner, entries_per_outer;
};

template <Direction kDirection, class Index, class Part>
__global__ void __launch_bounds__(kThreads)
    move_kernel(Items items, int64_t length, const Index* __restrict__ indices, const Part* __restrict__ from,
                Part* __restrict__ to) {
  Index own[kItemsPerThread];
#pragma unroll
  for (int i = 0; i < kItemsPerThread; ++i) {
    const int64_t item = item_of_thread(i);
    own[i] = item < items.count ? indices[items.parts.quotient(item)] : -1;
  }
#pragma unroll
  for (int i = 0; i < kItemsPerThread; ++i) {
    const int64_t item = item_of_thread(i);
    if (item >= items.count) return;
    const uint64_t index = own[i], entry = items.parts.quotient(item), parts = items.parts.value();
    const uint64_t row = items.entries_per_outer.quotient(entry) * length + index;
    const uint64_t element = row * items.inner.value() + items.inner.remainder(entry);
    move_part<kDirection>(from, to, index < uint64_t(length), item, element * parts + (item - entry * parts));
  }
}

// A thread's samples are nearly always in one row, whose rule it then sets up once.
template <class Number>
__global__ void __launch_bounds__(kThreads, 4) look_up_kernel(BinLookUp job, Divisor length) {
  int i = 0;
  while (i < kItemsPerThread && item_of_thread(i) < job.rows * job.length) {
    const int64_t row = length.quotient(item_of_thread(i)), end = (row + 1) * job.length;
    visit_row<Number>(job, row, [&](auto look_up) {
      for (; i < kItemsPerThread && item_of_thread(i) < end; ++i) look_up(item_of_thread(i));
    });
  }
}

template <Direction kDirection>
void move(Context& context, const Indexing& indexing, const void* from, void* to) {
  visit_indexing(indexing, from, [&]<class Index, class Part>(Index, Part) {
    const int64_t parts = indexing.element_bytes / sizeof(Part), count = indexing.entries() * parts;
    const Items items{count, Divisor(parts, count), Divisor(indexing.inner, count),
                      Divisor(indexing.count * indexing.inner, count)};
    launch<move_kernel<kDirection, Index, Part>>(context, {ceil_div(count, kItemsPerBlock), kThreads}, items,
                                                 indexing.length,
                                                 static_cast<const Index*>(indexing.indices.data),
                                                 static_cast<const Part*>(from), static_cast<Part*>(to));
  });
}

void clear_and_scatter(Context& context, const Indexing& indexing, const void* entries, void* table,
                       bool is_permutation) {
  if (!is_permutation) clear(context, static_cast<char*>(table), indexing.table_bytes());
  if (indexing.entries() > 0) move<Direction::kScatter>(context, indexing, entries, table);
}

template <class Number>
void look_up_rows(Context& context, const BinLookUp& job) {
  const int64_t count = job.rows * job.length;
  launch<look_up_kernel<Number>>(context, {ceil_div(count, kItemsPerBlock), kThreads}, job,
                                 Divisor(job.length, count));
}

void look_up_any_width(Context& context, const BinLookUp& job) {
  job.number_bytes == 4 ? look_up_rows<uint32_t>(context, job) : look_up_rows<uint64_t>(context, job);
}

}  // namespace

GPUOPS_EXPORT(gather, move<Direction::kGather>);
GPUOPS_EXPORT(scatter, clear_and_scatter);
GPUOPS_EXPORT(look_up_bins, look_up_any_width);

}  // namespace gpuops::gradient
