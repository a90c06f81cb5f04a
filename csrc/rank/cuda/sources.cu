// Finds the sources of a rank filter's results on a GPU. A thread takes one result. Neighbouring windows
// overlap, so L1 serves nearly all of the reads.
#include "core/divisor.h"
#include "device/window.cuh"
#include "rank/sources.h"

namespace gpuops::rank {
namespace {

constexpr int kThreads = 256;

template <class Search>
__global__ void __launch_bounds__(kThreads, 4)
    sources_kernel(Search search, int64_t count, Divisor depth, Divisor height, Divisor width,
                   int32_t* sources) {
  const int64_t position = int64_t(blockIdx.x) * kThreads + threadIdx.x;
  if (position >= count) return;
  const int64_t row = width.quotient(position), plane = height.quotient(row);
  sources[position] =
      search(depth.quotient(plane), depth.remainder(plane), height.remainder(row), width.remainder(position));
}

void launch_search(Context& context, const Filter& given, int32_t* sources) {
  Filter filter = given;
  filter.window = on_device(context, given.window);
  const Extent image = filter.extent;
  const int64_t count = filter.volumes * image.size();
  visit_source_search(filter, [&]<class Search>(const Search& search) {
    launch<sources_kernel<Search>>(context, {ceil_div(count, kThreads), kThreads}, search, count,
                                   Divisor(image.depth, count), Divisor(image.height, count),
                                   Divisor(image.width, count), sources);
  });
}

}  // namespace

GPUOPS_EXPORT(find_sources, launch_search);

}  // namespace gpuops::rank
