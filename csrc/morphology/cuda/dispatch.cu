// Chooses how the GPU erodes and dilates. morphology/cuda/methods.cuh lists the methods.
#include "core/method.h"
#include "device/batched.cuh"
#include "device/launch.cuh"
#include "morphology/cuda/methods.cuh"
#include "morphology/sources.h"

namespace gpuops::morphology {
namespace {

constexpr int kThreads = 256;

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

// A thread has kBatch elements in flight. That helps only a function that has no loop of its own.
template <int kBatch, class T, class Function>
__global__ void __launch_bounds__(kThreads, 4) tabulate_kernel(T* target, int64_t count, Function function) {
  const int64_t start = int64_t(blockIdx.x) * kBatch * kThreads;
  for_each_batched<kBatch>(
      threadIdx.x, kThreads, min(count - start, kBatch * kThreads),
      [&](int i) { return function(start + i); }, [&](int i, T value) { target[start + i] = value; });
}

template <int kBatch>
struct Tabulate {
  Context& context;

  template <class T, class Function>
  void operator()(T* target, int64_t count, Function function) const {
    launch<tabulate_kernel<kBatch, T, Function>>(context, {ceil_div(count, kBatch * kThreads), kThreads},
                                                 target, count, function);
  }
};

void find_sources_on_gpu(Context& context, const Filter& filter) {
  find_sources_by_records(context, filter, Tabulate<4>{context}, filter_by_best_method);
}

void sum_on_gpu(Context& context, const Filter& filter, const int32_t* sources) {
  sum_by_searching(filter, sources, Tabulate<1>{context});
}

}  // namespace

GPUOPS_EXPORT(apply_filter, filter_by_best_method);
GPUOPS_EXPORT(find_sources, find_sources_on_gpu);
GPUOPS_EXPORT(sum_to_sources, sum_on_gpu);

}  // namespace gpuops::morphology
