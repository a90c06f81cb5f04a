// On the CPU, columns are always transposed into rows.
#include "host/threads.h"
#include "sort/columns.h"

namespace gpuops::sort {

bool sort_columns_in_place(Context&, const Keys&, int64_t, const Payload&) { return false; }

void transpose(Context&, const Transposition& job) {
  // Few lines, since a width that is a power of two puts them all in one set of the cache.
  constexpr int64_t kTileHeight = 16, kTileWidth = 256;
  const int64_t down = ceil_div(job.height, kTileHeight), across = ceil_div(job.width, kTileWidth);
  const int64_t tile_size = min(job.height, kTileHeight) * min(job.width, kTileWidth);
  job.visit_types([&]<class From, class To>(From, To) {
    parallel_for(job.slabs * across * down, kGrain / tile_size, [&](int64_t begin, int64_t end) {
      for (int64_t tile = begin; tile < end; ++tile) {
        const int64_t top = tile % down * kTileHeight, left = tile / down % across * kTileWidth;
        const int64_t slab = tile / down / across * job.height * job.width;
        const From* input = static_cast<const From*>(job.input) + slab;
        To* output = static_cast<To*>(job.output) + slab;
        const int64_t bottom = min(top + kTileHeight, job.height), right = min(left + kTileWidth, job.width);
        for (int64_t x = left; x < right; ++x) {
          for (int64_t y = top; y < bottom; ++y) output[x * job.height + y] = input[y * job.width + x];
        }
      }
    });
  });
}

}  // namespace gpuops::sort
