// Gathers, scatters and the search for bins on a GPU.
#include "core/divisor.h"
#include "device/launch.cuh"
#include "gradient/gradient.h"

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

__global__ void __launch_bounds__(kThreads)
    find_bins_kernel(BinSearch search, Divisor length, int32_t* bins) {
  for (int i = 0; i < kItemsPerThread; ++i) {
    const int64_t position = item_of_thread(i);
    if (position >= search.rows * search.length) return;
    search.visit_row(length.quotient(position), [&](auto bin_of) { bins[position] = bin_of(position); });
  }
}

}  // namespace

template <Direction kDirection>
void move(Context& context, const Indexing& indexing, const void* from, void* to) {
  visit_indexing(indexing, from, [&]<class Index, class Part>(Index, Part) {
    const int64_t parts = indexing.element_bytes / sizeof(Part), count = indexing.entries() * parts;
    const Items items{count, Divisor(parts, count), Divisor(indexing.inner, count),
                      Divisor(indexing.count * indexing.inner, count)};
    launch<move_kernel<kDirection, Index, Part>>(context, {ceil_div(count, kItemsPerBlock), kThreads}, items,
                                                 indexing.length, static_cast<const Index*>(indexing.indices),
                                                 static_cast<const Part*>(from), static_cast<Part*>(to));
  });
}

template void move<Direction::kGather>(Context&, const Indexing&, const void*, void*);
template void move<Direction::kScatter>(Context&, const Indexing&, const void*, void*);

void clear_bytes(Context& context, void* data, int64_t bytes) {
  clear(context, static_cast<char*>(data), bytes);
}

void find_bins(Context& context, const BinSearch& search, int32_t* bins) {
  const int64_t count = search.rows * search.length;
  launch<find_bins_kernel>(context, {ceil_div(count, kItemsPerBlock), kThreads}, search,
                           Divisor(search.length, count), bins);
}

}  // namespace gpuops::gradient
