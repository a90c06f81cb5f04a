// Finds the sources of a rank filter's results on the CPU. A thread takes whole rows.
#include "rank/sources.h"
#include "host/threads.h"

namespace gpuops::rank {

namespace {

void search_rows(Context&, const Filter& filter, int32_t* sources) {
  const Extent image = filter.extent;
  const int64_t rows = filter.volumes * image.depth * image.height;
  visit_source_search(filter, [&](const auto& search) {
    parallel_each(rows, image.width * filter.window.extent.size(), [&](int64_t row) {
      const int64_t plane = row / image.height, volume = plane / image.depth;
      const int z = plane % image.depth, y = row % image.height;
      for (int x = 0; x < image.width; ++x) sources[row * image.width + x] = search(volume, z, y, x);
    });
  });
}

}  // namespace

GPUOPS_EXPORT(find_sources, search_rows);

}  // namespace gpuops::rank
