// Finds black and white on the GPU. image/scale.h has the rule.
#include "device/atomic.cuh"
#include "device/grid/extremes.cuh"
#include "image/cuda/planes.cuh"
#include "image/scale.h"

namespace gpuops::image {
namespace {

template <class T>
struct SurveyReader {
  using Float = Real<T>;
  static constexpr int kThreads = PlanePieces::kThreads;

  PlanePieces pieces;
  const uint8_t* mask;
  double byte_step;
  bool is_whole;
  uint64_t* is_finer_than_bytes;

  template <class Scan>
  __device__ __forceinline__ void read(Scan scan) const {
    const int64_t plane = pieces.plane();
    const uint8_t* is_counted = mask ? mask + plane * pieces.images.pixels() : nullptr;
    const ByteLevels<T> levels(byte_step, is_whole);
    bool is_finer = false;
    scan(plane, [&](auto add) {
      pieces.for_each_sample<T>([&](int64_t pixel, int64_t, T sample) {
        if (is_counted && !is_counted[pixel]) return;
        add(Float(sample));
        is_finer |= levels.is_between_levels(Float(sample));
      });
    });
    if (__any_sync(kAllLanes, is_finer) && lane_index() == 0) atomic_max(is_finer_than_bytes + plane, 1);
  }
};

__global__ void decide_kernel(ScaleRule rule, Surveys surveys, int64_t images, int channels, Scale* scales) {
  for (int64_t image = grid_thread_index(); image < images; image += grid_thread_count())
    rule.decide(surveys, image * channels, channels, scales);
}

}  // namespace

const Scale* find_scales(Context& context, const Images& images, const uint8_t* mask, const ScaleRule& rule) {
  constexpr int kExtremesWords = sizeof(SharedExtremes) / sizeof(uint64_t);
  const int64_t planes = images.planes();
  uint64_t* words = cleared_scratch<uint64_t>(context, planes * (kExtremesWords + 1));
  const Surveys surveys{reinterpret_cast<SharedExtremes*>(words), words + planes * kExtremesWords};
  const PlanePieces pieces(images);
  visit_sample(images.dtype, [&]<class T>(T) {
    const SurveyReader<T> reader{pieces, mask, rule.byte_step, rule.is_whole, surveys.is_finer_than_bytes};
    find_row_extremes(context, pieces.blocks(), reader, surveys.extremes);
  });
  Scale* scales = context.scratch<Scale>(planes);
  launch<decide_kernel>(context, grid_stride_shape(images.count), rule, surveys, images.count,
                        images.channels, scales);
  return scales;
}

}  // namespace gpuops::image
