// The overrides of the functions that gather or reduce rows.
#include <ATen/ops/_embedding_bag_dense_backward.h>
#include <ATen/ops/_index_put_impl.h>
#include <ATen/ops/embedding_dense_backward.h>
#include <ATen/ops/segment_reduce.h>

#include "accelerate/gathering.h"
#include "accelerate/override.h"
#include "accelerate/packing.h"
#include "accelerate/reducing.h"
#include "accelerate/segments.h"

namespace gpuops::accelerate {
namespace {

// torch has one operator for x[mask] and x[ids].
Answer index(Outs outs, const Tensor& input, const c10::List<OptionalTensor>& indices) {
  if (!has_mask(indices)) return index_by_ids(outs, input, indices);
  return indices.size() == 1 ? index_by_mask(outs, input, indices)
                             : index_by_later_mask(outs, input, indices);
}

}  // namespace

// The overloads that are missing here call these.
TORCH_LIBRARY_FRAGMENT(aten, aten) {
  namespace ops = at::_ops;
  using enum Function;
  override_kernels<kIndexByMask, index, ops::index_Tensor>(aten);
  override_kernels<kIndexSelect, index_select, ops::index_select, ops::index_select_out>(aten);
  override_kernels<kGather, gather, ops::gather, ops::gather_out>(aten);
  override_kernels<kIndexAdd, index_add, ops::index_add, ops::index_add_, ops::index_add_out>(aten);
  override_kernels<kIndexReduce, index_reduce, ops::index_reduce, ops::index_reduce_, ops::index_reduce_out>(
      aten);
  override_kernels<kScatterAdd, scatter_add, ops::scatter_add, ops::scatter_add_, ops::scatter_add_out>(aten);
  override_kernels<kScatterReduce, scatter_reduce, ops::scatter_reduce_two, ops::scatter_reduce__two,
                   ops::scatter_reduce_two_out>(aten);
  override_kernels<kIndexPut, index_put, ops::_index_put_impl_>(aten);
  override_kernels<kSegmentReduce, segment_reduce, ops::segment_reduce>(aten);
  override_kernels<kEmbeddingBackward, embedding_backward, ops::embedding_dense_backward>(aten);
  override_kernels<kEmbeddingBagBackward, embedding_bag_backward, ops::_embedding_bag_dense_backward>(aten);
}

}  // namespace gpuops::accelerate
