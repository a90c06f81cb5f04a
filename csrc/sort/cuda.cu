// Chooses how the GPU sorts, and gathers payloads that do not ride along.
#include "device/launch.cuh"
#include "device/warp/lanes.cuh"
#include "sort/columns.h"
#include "sort/strategies.cuh"

namespace gpuops::sort {
namespace {

// Neighbouring threads write neighbouring units, however many an item has.
template <class Index, class Moved>
__global__ void gather_kernel(EvenRows rows, const Index* indices, int64_t units, int64_t stride,
                              const Moved* input, Moved* output) {
  for (int64_t i = grid_thread_index(); i < rows.elements() * units; i += grid_thread_count()) {
    const int64_t item = units == 1 ? i : i / units, line = stride == 1 ? item : item / stride;
    const int64_t row_start = stride == 1 ? rows.start_around(line) : line - line % rows.length;
    output[i] = input[i + (row_start + int64_t(indices[item]) - line) * stride * units];
  }
}

void copy_single_keys(Context& context, const Keys& keys, const Payload& payload) {
  const auto copy = [&](void* to, const void* from, int width) {
    check_cuda(cudaMemcpyAsync(to, from, keys.rows.count * width, cudaMemcpyDeviceToDevice,
                               static_cast<cudaStream_t>(context.stream)));
  };
  copy(keys.output, keys.input, width_of(keys.dtype));
  payload.input ? copy(payload.output, payload.input, payload.width)
                : clear(context, static_cast<char*>(payload.output), keys.rows.count * payload.width);
}

}  // namespace

void dispatch(Context& context, const Keys& keys, const Payload& payload) {
  if (keys.rows.length == 1) return copy_single_keys(context, keys, payload);
  if (sort_packed_rows(context, keys, 1, payload) || sort_tiny_rows(context, keys, payload)) return;
  visit_width(width_of(keys.dtype), [&]<class Key>(Key) {
    if constexpr (sizeof(Key) >= 4) {
      if (sort_rows_as_buckets<Key>(context, keys, payload)) return;
    }
    if (sort_by_merging(context, keys, payload) || sort_short_rows(context, keys, 1, payload)) return;
    settle_for("sort.long_rows");
    sort_long_rows<Key>(context, keys, nullptr, payload);
  });
}

bool sort_columns_in_place(Context& context, const Keys& keys, int64_t stride, const Payload& payload) {
  return prefers("sort.columns.in_place", true) && (sort_packed_rows(context, keys, stride, payload) ||
                                                    sort_short_rows(context, keys, stride, payload));
}

template <class Index>
void gather(Context& context, EvenRows rows, const Index* indices, int64_t item_bytes, const void* input,
            void* output, int64_t stride) {
  visit_unit(input, item_bytes, [&]<class Moved>(Moved) {
    const int64_t units = item_bytes / sizeof(Moved);
    launch<gather_kernel<Index, Moved>>(context, grid_stride_shape(rows.elements() * units), rows, indices,
                                        units, stride, static_cast<const Moved*>(input),
                                        static_cast<Moved*>(output));
  });
}

template void gather(Context&, EvenRows, const uint32_t*, int64_t, const void*, void*, int64_t);
template void gather(Context&, EvenRows, const uint64_t*, int64_t, const void*, void*, int64_t);

GPUOPS_EXPORT(sort_rows, dispatch);

}  // namespace gpuops::sort
