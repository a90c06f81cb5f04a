// Chooses how the GPU sorts, and holds the small kernels that run before and after.
#include "device/launch.cuh"
#include "sort/ranking.cuh"

namespace gpuops::sort {
namespace {

// Neighbouring threads write neighbouring units, however many an item has.
template <class Index, class Moved>
__global__ void gather_kernel(int64_t items, int64_t length, const Index* indices, int64_t units,
                              const Moved* input, Moved* output) {
  for (int64_t i = grid_thread_index(); i < items * units; i += grid_thread_count()) {
    const int64_t item = units == 1 ? i : i / units, row_start = items == length ? 0 : item - item % length;
    output[i] = input[i + (row_start + int64_t(indices[item]) - item) * units];
  }
}

__global__ void group_keys_kernel(const void* ids, DType dtype, int64_t count, uint32_t size,
                                  uint32_t* keys) {
  for (int64_t i = grid_thread_index(); i < count; i += grid_thread_count())
    keys[i] = group_key(read_as<int64_t>(dtype, ids, i), size);
}

// How many keys are less than `key`. Each step waits for memory, so it probes seven places and not one.
__device__ int64_t count_below(const uint32_t* sorted, int64_t count, uint32_t key) {
  constexpr int kWays = 8;
  int64_t below = 0;
  while (count > 0) {
    const int64_t step = count / kWays + 1;
    int passed = 0;
#pragma unroll
    for (int way = 1; way < kWays; ++way)
      passed += (sorted[below + min(way * step, count) - 1] < key) & (way * step <= count);
    below += passed * step;
    count = min(count - passed * step, step - 1);
  }
  return below;
}

// A warp finds 32 offsets, and so 31 counts.
__global__ void measure_groups_kernel(const uint32_t* sorted, int64_t count, uint32_t size, int64_t* counts,
                                      int64_t* offsets) {
  const int64_t id = grid_thread_index() - grid_thread_index() / kWarpSize;
  const int64_t offset = count_below(sorted, count, id), next = shuffle(offset, lane_index() + 1);
  if (lane_index() == kWarpSize - 1) return;
  if (id <= size) offsets[id] = offset;
  if (id < size) counts[id] = next - offset;
}

}  // namespace

void sort_rows(Context& context, const Keys& keys, const Payload& payload) {
  if (sort_on_chip(context, keys, payload)) return;
  visit_width(width_of(keys.dtype), [&]<class Key>(Key) { sort_in_sweeps<Key>(context, keys, payload); });
}

template <class Index>
void gather(Context& context, int64_t rows, int64_t length, const Index* indices, int64_t item_bytes,
            const void* input, void* output) {
  visit_unit(input, item_bytes, [&]<class Moved>(Moved) {
    const int64_t items = rows * length, units = item_bytes / sizeof(Moved);
    launch<gather_kernel<Index, Moved>>(context, grid_stride_shape(items * units), items, length, indices,
                                        units, static_cast<const Moved*>(input), static_cast<Moved*>(output));
  });
}

template void gather(Context&, int64_t, int64_t, const uint32_t*, int64_t, const void*, void*);
template void gather(Context&, int64_t, int64_t, const uint64_t*, int64_t, const void*, void*);

void write_group_keys(Context& context, const void* ids, DType dtype, int64_t count, uint32_t size,
                      uint32_t* keys) {
  launch<group_keys_kernel>(context, grid_stride_shape(count), ids, dtype, count, size, keys);
}

void measure_groups(Context& context, const uint32_t* sorted, int64_t count, uint32_t size, int64_t* counts,
                    int64_t* offsets) {
  constexpr int kWarps = 2;
  const int64_t blocks = ceil_div(int64_t(size) + 1, kWarps * (kWarpSize - 1));
  launch<measure_groups_kernel>(context, {blocks, kWarps * kWarpSize}, sorted, count, size, counts, offsets);
}

}  // namespace gpuops::sort
