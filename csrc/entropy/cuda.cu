// Chooses how the GPU slides the window, and gives the general kernels their statistic.
#include "device/slide_by_threads.cuh"
#include "device/slide_by_warps.cuh"
#include "entropy/strategies.cuh"

namespace gpuops::entropy {
namespace {

struct Entropy {
  using Result = float;

  int64_t* terms;  // n log n
  int32_t* steps;  // From each term to the next.

  Entropy(Context& context, const Window& window)
      : terms(context.scratch<int64_t>(window.extent.size() + 1)),
        steps(context.scratch<int32_t>(window.extent.size() + 1)) {}

  __device__ void tabulate(int n) const {
    terms[n] = n_log_n(n);
    steps[n] = n_log_n(n + 1) - n_log_n(n);
  }

  static int staged_bytes(int area) { return area * sizeof(int32_t); }

  __device__ void stage(void* shared, int area) const {
    for (int n = threadIdx.x; n < area; n += blockDim.x) static_cast<int32_t*>(shared)[n] = steps[n];
  }

  template <class Sum>
  struct InThread {
    const int64_t* terms;
    const int32_t* steps;
    int area;
    Sum whole;  // With `scale`, all that a window with nothing missing needs.
    float scale;

    __device__ int step(int count) const { return steps[count]; }

    template <class CountOf>
    __device__ float result(Sum sum, CountOf count_of) const {
      const int missing = count_of(0);
      return missing ? entropy_of(sum, area, missing, terms) : (whole - sum) * scale;
    }
  };

  template <class Sum>
  __device__ InThread<Sum> in_thread(const void* shared, int area) const {
    return {terms, static_cast<const int32_t*>(shared), area, Sum(terms[area]),
            1 / (float(max(area, 1)) * (1 << kFractionBits))};
  }

  template <class Sum>
  struct InWarp {
    struct Reading {
      Sum sum;
      int missing;
    };

    const Entropy& tables;
    int area;

    __device__ int step(int count) const { return __ldg(tables.steps + count); }

    template <class CountOf>
    __device__ Reading read(Sum sum, CountOf count_of) const {
      return {sum, count_of(0)};
    }

    __device__ float result(Reading reading) const {
      return entropy_of(reading.sum, area, reading.missing, tables.terms);
    }
  };

  template <class Sum>
  __device__ InWarp<Sum> in_warp(int area) const {
    return {*this, area};
  }
};

}  // namespace

void compute(Context& context, const Volumes& volumes, const Levels& levels, const Window& window,
             float* entropy) {
  if (slide_in_registers(context, volumes, levels, window, entropy)) return;
  const Entropy statistic(context, window);
  const LevelCoding coding = LevelCoding::for_window(window);
  const Extent extent = volumes.extent;

  if (const SlideByThreads<Entropy> slide(extent, window, levels.count);
      slide.fits() && prefers("entropy.by_threads", true)) {
    // Entropy does not depend on which level is which, so signed bytes may be read as unsigned.
    if (levels.is_by_value && levels.count == 256 && !volumes.mask)
      return slide.run(context, static_cast<const uint8_t*>(volumes.data), volumes.count, statistic, entropy);
    const uint16_t* codes =
        quantise<uint16_t>(context, volumes, levels, PaddedLayout(extent, {1, 1, 1}), coding);
    return slide.run(context, codes, volumes.count, statistic, entropy);
  }

  settle_for("entropy.by_warps");
  CodeRange* range = cleared_scratch<CodeRange>(context, 1);
  const uint32_t* codes =
      quantise<uint32_t>(context, volumes, levels, PaddedLayout(extent, window.extent), coding, range);
  slide_by_warps(context, codes, range, volumes.count, extent, window, levels.count, statistic, entropy);
}

}  // namespace gpuops::entropy
