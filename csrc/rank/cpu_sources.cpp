// The sources of a rank filter's results on the CPU: a thread takes whole rows.
#include "host/threads.h"
#include "rank/sources.h"

namespace gpuops::rank {

void find_sources(Context&, Filter filter, int32_t* sources) {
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

}  // namespace gpuops::rank
