// The packing, ordering and gathering of slices on a GPU. slices.h explains the packing.
#include "core/divisor.h"
#include "core/search.h"
#include "device/atomic.cuh"
#include "device/grid/barrier.cuh"
#include "device/launch.cuh"
#include "device/warp/reduce.cuh"
#include "unique/slices.h"

namespace gpuops::unique {
namespace {

constexpr int kThreads = 256;

// A thread keeps to one column, and neighbours read neighbouring columns.
template <class Bits>
__global__ __launch_bounds__(kThreads) void ranges_kernel(TypedSlices<Bits> slices, ColumnRange* ranges) {
  __shared__ ColumnRange of_threads[kThreads];
  const int columns = slices.packed_columns(), per_block = kThreads / columns;
  ColumnRange range{};
  if (threadIdx.x < per_block * columns) {
    const int64_t offset = slices.offset_of(threadIdx.x % columns), step = int64_t(gridDim.x) * per_block;
#pragma unroll 8
    for (int64_t slice = blockIdx.x * per_block + threadIdx.x / columns; slice < slices.length; slice += step)
      range.add(slices.ordered_at(slice, offset));
  }
  for (int reach = 1 << bit_width(uint64_t(per_block - 1)) >> 1; reach > 0; reach /= 2) {
    if (threadIdx.x >= reach * columns) of_threads[threadIdx.x] = range;
    __syncthreads();
    if (threadIdx.x < min(reach, per_block - reach) * columns)
      range.merge(of_threads[threadIdx.x + reach * columns]);
    __syncthreads();
  }
  if (threadIdx.x >= columns) return;
  ColumnRange& shared = ranges[threadIdx.x];
  atomic_max(&shared.inverted_least, range.inverted_least), atomic_max(&shared.greatest, range.greatest);
  atomic_or(&shared.ones, range.ones), atomic_or(&shared.zeros, range.zeros);
}

template <class Bits>
__global__ __launch_bounds__(kThreads) void pack_kernel(TypedSlices<Bits> slices, const ColumnRange* ranges,
                                                        uint64_t* __restrict__ keys, int32_t* has_ties) {
  __shared__ ColumnRange own_ranges[kMostPackedColumns];
  __shared__ Packing packing;
  if (threadIdx.x < slices.packed_columns()) own_ranges[threadIdx.x] = ranges[threadIdx.x];
  __syncthreads();
  if (threadIdx.x == 0) {
    const bool is_exact = packing.lay_out(slices, own_ranges);
    if (blockIdx.x == 0) *has_ties = !is_exact;
  }
  __syncthreads();
  for (int64_t slice = grid_thread_index(); slice < slices.length; slice += grid_thread_count())
    keys[slice] = packing.key_of(slices, slice);
}

struct Ties {
  Indices spare;
  Indices begins, ends;  // These bound the run of equal keys around each position.
  uint64_t* longest;
  uint32_t* arrivals;
};

constexpr int kTieThreads = 1024;

// This is a merge sort within each run of equal keys, with a barrier of the whole grid after each round. In a
// round, a slice finds its position by a binary search of the other half.
template <class Bits>
__global__ __launch_bounds__(kTieThreads, 1) void ties_kernel(Needed needed, TypedSlices<Bits> slices,
                                                              const uint64_t* sorted, Indices order,
                                                              Ties ties) {
  if (!*needed) return;
  uint32_t barriers = 0;
  uint64_t longest = 0;
  for (int64_t i = grid_thread_index(); i < slices.length; i += grid_thread_count()) {
    const auto is_tied = [&](int64_t other) {
      return other >= 0 && other < slices.length && sorted[other] == sorted[i];
    };
    const int64_t begin = i + 1 - galloping_search([&](int64_t distance) { return is_tied(i - distance); });
    const int64_t end = i + galloping_search([&](int64_t distance) { return is_tied(i + distance); });
    ties.begins.set(i, begin), ties.ends.set(i, end);
    longest = max(longest, end - begin);
  }
  longest = warp_max(longest);
  if (lane_index() == 0) atomic_max(ties.longest, longest);
  sync_blocks(ties.arrivals, gridDim.x, barriers);

  // An even number of rounds ends where it began.
  const int rounds = round_up(bit_width(load_relaxed(ties.longest) - 1), 2);
  for (int round = 0; round < rounds; ++round) {
    const Indices from = round % 2 ? ties.spare : order, to = round % 2 ? order : ties.spare;
    const int64_t half = int64_t(1) << round;
    for (int64_t i = grid_thread_index(); i < slices.length; i += grid_thread_count()) {
      const int64_t slice = from[i], left = i - ((i - ties.begins[i]) & (2 * half - 1));
      const int64_t right = left + half, end = min(right + half, ties.ends[i]);
      const bool is_left = i < right;
      int64_t target = i;
      if (right < end && slices.compare(from[right - 1], from[right]) > 0) {
        const int64_t others = is_left ? right : left;  // The start of the other half.
        const auto precedes = [&](int64_t k) { return slices.compare(from[others + k], slice) < !is_left; };
        target += others + binary_search((is_left ? end : right) - others, precedes) - right;
      }
      to.set(target, slice);
    }
    sync_blocks(ties.arrivals, gridDim.x, barriers);
  }
}

template <class Bits>
__global__ __launch_bounds__(kThreads) void slice_heads_kernel(Needed needed, TypedSlices<Bits> slices,
                                                               const uint64_t* sorted, Order order,
                                                               Marks marks) {
  if (needed && !*needed) return;
  for (int64_t i = grid_thread_index(); i < marks.groups * Marks::kGroupSize; i += grid_thread_count()) {
    const uint32_t word =
        __ballot_sync(kAllLanes, i < slices.length && (i == 0 || slices.is_head(i, sorted, order)));
    if (lane_index() == 0) marks.words[i / 32] = word;
  }
}

template <class Bits>
__global__ void gather_kernel(TypedSlices<Bits> slices, Divisor inner, Divisor rows,
                              const int64_t* __restrict__ index, Bits* __restrict__ values, Bits fill) {
#pragma unroll 4
  for (int64_t i = grid_thread_index(); i < slices.outer * rows.value() * slices.inner;
       i += grid_thread_count()) {
    const int64_t line = inner.quotient(i), plane = rows.quotient(line),
                  slice = index[line - plane * rows.value()];
    values[i] =
        slice < 0 ? fill : slices.elements.data[i + (plane * slices.length + slice - line) * slices.inner];
  }
}

}  // namespace

void pack_slices(Context& context, const Slices& untyped, uint64_t* keys, int32_t* has_ties) {
  visit_slices(untyped, [&]<class Bits>(const TypedSlices<Bits>& slices) {
    // Each block has a cost of its own, so there are no more than run at once.
    const auto shape = [](int64_t threads) {
      return LaunchShape{min(ceil_div(threads, kThreads), current_device().resident_blocks(kThreads, 0)),
                         kThreads};
    };
    ColumnRange* ranges = cleared_scratch<ColumnRange>(context, slices.packed_columns());
    launch<ranges_kernel<Bits>>(context, shape(ceil_div(slices.length * slices.packed_columns(), 16)), slices,
                                ranges);
    launch<pack_kernel<Bits>>(context, shape(slices.length), slices, ranges, keys, has_ties);
  });
}

void break_ties(Context& context, Needed needed, const Slices& untyped, const uint64_t* sorted, Order order) {
  const auto like_order = [&] {
    return Indices{context.scratch<char>(untyped.length * order.width), order.width};
  };
  uint64_t* words = cleared_scratch<uint64_t>(context, 2);
  const Ties ties{like_order(), like_order(), like_order(), words, reinterpret_cast<uint32_t*>(words + 1)};
  const int64_t blocks = min(ceil_div(untyped.length, kTieThreads), current_device().multiprocessors);
  visit_slices(untyped, [&]<class Bits>(const TypedSlices<Bits>& slices) {
    launch<ties_kernel<Bits>>(context, {blocks, kTieThreads, 0, blocks > 1}, needed, slices, sorted,
                              Indices(order), ties);
  });
}

void mark_slice_heads(Context& context, Needed needed, const Slices& untyped, const uint64_t* sorted,
                      Order order, const Marks& marks) {
  visit_slices(untyped, [&]<class Bits>(const TypedSlices<Bits>& slices) {
    launch<slice_heads_kernel<Bits>>(context, grid_stride_shape(marks.groups * Marks::kGroupSize, kThreads),
                                     needed, slices, sorted, order, marks);
  });
}

void copy_slices(Context& context, const Slices& untyped, const int64_t* index, const PaddedOutput& values) {
  const int64_t elements = values.size * untyped.columns();
  visit_slices(untyped, [&]<class Bits>(const TypedSlices<Bits>& slices) {
    launch<gather_kernel<Bits>>(context, grid_stride_shape(elements), slices, Divisor(slices.inner, elements),
                                Divisor(values.size, elements), index, static_cast<Bits*>(values.data),
                                bit_cast<FullVec<Bits>>(values.fill)[0]);
  });
}

}  // namespace gpuops::unique
