// Erosion and dilation on the CPU. The kind of window decides the method.
#include "host/threads.h"
#include "morphology/cpu/methods.h"
#include "morphology/sources.h"

namespace gpuops::morphology {
namespace {

void filter_by_best_method(Context& context, const Filter& filter) {
  if (!is_box(filter.window)) return filter_by_footprint(filter);
  const BoxPass deep = pass_through_slices(filter), flat = pass_within_slices(filter);
  // A box of one element needs a pass too, which copies the input.
  const bool takes_depth = deep.changes_anything(), takes_slices = flat.changes_anything() || !takes_depth;
  PassChain chain(context, filter, takes_depth + takes_slices);
  if (takes_depth) filter_in_bands(chain.next(), deep);
  if (takes_slices) filter_in_bands(chain.next(), flat);
}

constexpr auto kTabulate = [](auto* target, int64_t count, auto function) {
  parallel_each(count, 1, [&](int64_t i) { target[i] = function(i); });
};

void find_sources_on_cpu(Context& context, const Filter& filter) {
  find_sources_by_records(context, filter, kTabulate, filter_by_best_method);
}

void sum_on_cpu(Context&, const Filter& filter, const int32_t* sources) {
  sum_by_searching(filter, sources, kTabulate);
}

}  // namespace

GPUOPS_EXPORT(apply_filter, filter_by_best_method);
GPUOPS_EXPORT(find_sources, find_sources_on_cpu);
GPUOPS_EXPORT(sum_to_sources, sum_on_cpu);

}  // namespace gpuops::morphology
