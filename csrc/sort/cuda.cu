// Chooses how the GPU sorts, and gathers payloads that do not ride along.
#include "device/launch.cuh"
#include "device/warp.cuh"
#include "sort/strategies.cuh"

namespace gpuops::sort {
namespace {

// Neighbouring threads write neighbouring units, however many an item has.
template <class Index, class Moved>
__global__ void gather_kernel(EvenRows rows, const Index* indices, int64_t units, const Moved* input,
                              Moved* output) {
  for (int64_t i = grid_thread_index(); i < rows.elements() * units; i += grid_thread_count()) {
    const int64_t item = units == 1 ? i : i / units, row_start = rows.start_around(item);
    output[i] = input[i + (row_start + int64_t(indices[item]) - item) * units];
  }
}

}  // namespace

void sort_rows(Context& context, const Keys& keys, const Payload& payload) {
  if (sort_on_chip(context, keys, payload)) return;
  settle_for("sort.long_rows");
  visit_width(width_of(keys.dtype), [&]<class Key>(Key) { sort_long_rows<Key>(context, keys, payload); });
}

template <class Index>
void gather(Context& context, EvenRows rows, const Index* indices, int64_t item_bytes, const void* input,
            void* output) {
  visit_unit(input, item_bytes, [&]<class Moved>(Moved) {
    const int64_t units = item_bytes / sizeof(Moved);
    launch<gather_kernel<Index, Moved>>(context, grid_stride_shape(rows.elements() * units), rows, indices,
                                        units, static_cast<const Moved*>(input), static_cast<Moved*>(output));
  });
}

template void gather(Context&, EvenRows, const uint32_t*, int64_t, const void*, void*);
template void gather(Context&, EvenRows, const uint64_t*, int64_t, const void*, void*);

}  // namespace gpuops::sort
