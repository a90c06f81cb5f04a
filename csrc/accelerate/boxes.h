// The stand-in for torchvision's non-maximum suppression, which its batched_nms and its detectors call too.
#pragma once

#include "accelerate/override.h"
#include "accelerate/special_values.h"
#include "nms/api.h"

namespace gpuops::accelerate {

// What at::_ops has for each of torch's own operators.
struct TorchvisionNms {
  using schema = Tensor(const Tensor&, const Tensor&, double);
  static constexpr const char *name = "torchvision::nms", *overload_name = "";

  static Tensor redispatch(DispatchKeySet keys, const Tensor& boxes, const Tensor& scores, double threshold) {
    return handle_of<TorchvisionNms>().typed<schema>().redispatch(keys, boxes, scores, threshold);
  }
};

inline Answer suppress(Outs, const Tensor& boxes, const Tensor& scores, double threshold) {
  static const Operator nms("gpuops::nms");
  // Of float16 boxes, torchvision rounds some of the sides to float16. On the CPU it refuses mixed dtypes.
  if (boxes.scalar_type() != at::kFloat && boxes.scalar_type() != at::kDouble) return kDtype;
  if (boxes.is_cuda() ? !is_number(scores.scalar_type()) : scores.scalar_type() != boxes.scalar_type())
    return kDtype;
  if (boxes.dim() != 2 || boxes.size(1) != 4 || scores.sizes() != boxes.sizes().slice(0, 1))
    return kArguments;
  if (std::isnan(threshold)) return kArguments;
  if (boxes.size(0) == 0 || boxes.size(0) > nms::kMostBoxes) return kShape;
  if (is_flushed(boxes)) return kFlushing;
  if (is_capturing(boxes.device())) return kCapture;
  if (!pays(true)) return kSlower;  // Ours is the quicker even for one box.
  return nms(boxes, scores, threshold)[0];
}

}  // namespace gpuops::accelerate
