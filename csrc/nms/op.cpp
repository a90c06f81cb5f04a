// The binding of non-maximum suppression.
#include "binding/counted_result.h"
#include "nms/api.h"

namespace gpuops::nms {
namespace {

std::tuple<Tensor, Tensor> nms(const Tensor& boxes, const Tensor& scores, double iou_threshold,
                               const OptionalTensor& groups, std::optional<int64_t> size) {
  Call call("nms", "boxes", boxes);
  call.require(boxes.dim() == 2 && boxes.size(1) == 4, "boxes must have the shape [n, 4], got ",
               boxes.sizes());
  const int64_t count = boxes.size(0);
  call.require(count <= kMostBoxes, "boxes must have at most ", kMostBoxes, " rows, got ", count);
  call.require(!std::isnan(iou_threshold), "iou_threshold must be a number, got nan");

  c10::SmallVector<Tensor, 3> copies;
  const auto array_of = [&](const Tensor& tensor, DType dtype) {
    return Array{copies.emplace_back(tensor.contiguous()).const_data_ptr(), dtype};
  };
  const auto one_for_each_box = [&](const char* argument, const Tensor& tensor, DType dtype) {
    call.require(tensor.dim() == 1 && tensor.size(0) == count, argument, " must have the shape [", count,
                 "], as boxes has that many rows, got ", tensor.sizes());
    return array_of(tensor, dtype);
  };
  const Detections detections{
      array_of(boxes, call.real_dtype("boxes", boxes)),
      one_for_each_box("scores", scores, call.real_dtype("scores", scores)),
      is_given(groups) ? one_for_each_box("groups", *groups, call.integer_dtype("groups", *groups)) : Array{},
      count, iou_threshold};

  // Without a size, the result has room for all boxes and is cut short afterwards. No kernel then has to
  // wait for the host.
  ResultCount kept(call, size);
  const Tensor indices = call.empty({size.value_or(count)}, at::kLong);
  suppress(call, detections, {indices.mutable_data_ptr<int64_t>(), indices.size(0), kept.target()});
  indices.unsafeGetTensorImpl()->set_sizes_contiguous({kept.rows()});
  return {indices, kept.tensor};
}

}  // namespace

GPUOPS_KERNELS(library) { library.impl("nms", nms); }

}  // namespace gpuops::nms
