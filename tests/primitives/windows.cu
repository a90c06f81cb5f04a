// The probe of the GPU's sliding windows.
#include "device/slide_by_threads.cuh"
#include "device/slide_by_warps.cuh"
#include "probes.h"
#include "windows.h"

namespace probes {
namespace {

struct PairsOnDevice : Pairs {
  using Pairs::result;

  __device__ void tabulate(int) const {}
  static int staged_bytes(int) { return 0; }
  __device__ void stage(void*, int) const {}

  template <class Sum>
  __device__ Pairs in_thread(const void*, int) const {
    return *this;
  }

  template <class Sum>
  __device__ PairsOnDevice in_warp(int) const {
    return *this;
  }

  template <class CountOf>
  __device__ int64_t read(int64_t sum, CountOf count_of) const {
    return result(sum, count_of);
  }

  __device__ int64_t result(int64_t reading) const { return reading; }
};

__global__ void codes_kernel(const uint8_t* levels, PaddedLayout layout, LevelCoding coding, uint32_t* codes,
                             CodeRange* range) {
  codes[layout.start_of(0, 1) + blockIdx.x * layout.row_pitch + threadIdx.x] =
      coding.of_level(levels[grid_thread_index()]);
  if (grid_thread_index() == 0) *range = {~uint64_t(coding.of_level(0)), coding.of_level(255)};
}

// The footprint is on the host.
PROBE(slide) {
  const Extent image{1, a.numbers[0], a.numbers[1]};
  const Window window{{1, a.numbers[2], a.numbers[3]}, a.as<uint8_t>(1), true};
  const LevelCoding coding = LevelCoding::for_window(window);
  const bool is_by_threads = a.numbers[4];
  const PairsOnDevice pairs{{is_by_threads ? coding.of_level(3) : 0}};
  if (is_by_threads)
    return SlideByThreads<PairsOnDevice>(image, window, 256)
        .run(context, a.as<uint8_t>(0), 1, pairs, a.as<int64_t>(2));
  const PaddedLayout layout(image, window.extent);
  uint32_t* codes = cleared_scratch<uint32_t>(context, layout.size(1));
  CodeRange* range = context.scratch<CodeRange>(1);
  launch<codes_kernel>(context, {image.height, int(image.width)}, a.as<uint8_t>(0), layout, coding, codes,
                       range);
  slide_by_warps(context, codes, range, 1, image, window, 256, pairs, a.as<int64_t>(2));
}

}  // namespace
}  // namespace probes
