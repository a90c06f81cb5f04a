// Chooses how the GPU erodes and dilates. morphology/cuda/methods.cuh lists the methods.
#include "core/method.h"
#include "device/launch.cuh"
#include "device/warp/lanes.cuh"
#include "morphology/cuda/methods.cuh"
#include "morphology/sources.h"

namespace gpuops::morphology {
namespace {

// A tile has about 32 x 256 elements. Planes that would fill less than a sixteenth of it are quicker as
// lines.
bool are_tiles_filled(const BoxPass& pass) { return min(pass.height, 32) * min(pass.width, 256) >= 512; }

void filter_by_box(Context& context, const Filter& filter) {
  const BoxPass deep = pass_through_slices(filter), flat = pass_within_slices(filter);
  // Tiles take the axes whose halos they can hold, and lines take the others.
  BoxPass tiled = flat;
  if (!fits_down_a_tile(filter.dtype, flat.down)) tiled.down = {};
  if (!fits_across_a_tile(flat.across)) tiled.across = {};
  const bool takes_tiles =
      tiled.changes_anything() && prefers("morphology.box.tiles", are_tiles_filled(flat));
  if (!takes_tiles) settle_for("morphology.box.lines"), tiled.down = tiled.across = {};

  const bool takes_depth = deep.changes_anything(), takes_rows = flat.across.size() > tiled.across.size();
  // A box of one element needs a pass too, which copies the input.
  const bool takes_columns =
      flat.down.size() > tiled.down.size() || !(takes_depth || flat.changes_anything());
  PassChain chain(context, filter, takes_depth + takes_columns + takes_rows + takes_tiles);
  if (takes_depth) filter_columns(context, chain.next(), deep);
  if (takes_columns) filter_columns(context, chain.next(), flat);
  if (takes_rows) filter_rows(context, chain.next(), flat);
  if (takes_tiles) filter_in_tiles(context, chain.next(), tiled);
}

void filter_by_best_method(Context& context, const Filter& filter) {
  is_box(filter.window) ? filter_by_box(context, filter) : filter_by_footprint(context, filter);
}

template <class T, class Function>
__global__ void tabulate_kernel(T* target, int64_t count, Function function) {
  constexpr int kBatch = 4;  // A thread has this many loads in flight.
  for (int64_t first = grid_thread_index(); first < count; first += kBatch * grid_thread_count()) {
    T values[kBatch];
#pragma unroll
    for (int k = 0; k < kBatch; ++k) values[k] = function(min(first + k * grid_thread_count(), count - 1));
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      if (const int64_t i = first + k * grid_thread_count(); i < count) target[i] = values[k];
    }
  }
}

void find_sources_on_gpu(Context& context, const Filter& filter) {
  const auto tabulate = [&]<class T, class Function>(T* target, int64_t count, Function function) {
    launch<tabulate_kernel<T, Function>>(context, grid_stride_shape(count), target, count, function);
  };
  find_sources_by_records(context, filter, tabulate, filter_by_best_method);
}

}  // namespace

GPUOPS_EXPORT(apply_filter, filter_by_best_method);
GPUOPS_EXPORT(find_sources, find_sources_on_gpu);

}  // namespace gpuops::morphology
