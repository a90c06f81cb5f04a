// The probes of the parts of compaction: packing a chunk, padding a result, and the offsets of groups.
#include "core/dtype.h"
#include "device/grid/group_offsets.cuh"
#include "device/packing.cuh"
#include "device/padded_output.cuh"
#include "probes.h"

namespace probes {
namespace {

struct IsMultipleOfThree {
  template <class T>
  __device__ bool operator()(T value) const {
    return value % 3 == 0;
  }

  __device__ uint32_t operator()(FullVec<uint32_t> values) const {
    return (*this)(values[0] + 1) + (*this)(values[1] + 1) + (*this)(values[2] + 1) + (*this)(values[3] + 1);
  }
};

template <class T>
__global__ void pack_kernel(const T* input, Span span, PaddedOutput output) {
  __shared__ Chunk<T> chunk;
  chunk.load(input, span);
  commit_copies();
  await_copies<0>();
  __syncwarp();
  const int kept = pack(chunk, span, IsMultipleOfThree{});
  __syncwarp();
  for (int i = lane_index(); i < kept; i += kWarpSize) static_cast<T*>(output.data)[i] = chunk.elements()[i];
  pad<T>(output, kept);
}

PROBE(pack_chunk) {
  visit_width(a.numbers[0], [&]<class T>(T) {
    launch<pack_kernel<T>>(context, {1, kWarpSize}, a.as<T>(0), Span{0, int(a.numbers[1]), int(a.numbers[2])},
                           PaddedOutput{a.tensors[1], Chunk<T>::kSize, {UINT64_MAX, UINT64_MAX}});
  });
}

// Items have an output if they are one short of a multiple of three, which the zeros around them are not.
PROBE(group_offsets) {
  const GroupOffsets offsets = find_offsets<uint32_t, uint64_t>(
      context, ItemGroups<uint32_t>(a.tensors[0], a.numbers[0]), IsMultipleOfThree{}, a.as<int64_t>(2));
  check_cuda(cudaMemcpyAsync(a.tensors[1], offsets.starts, offsets.groups * sizeof(int64_t),
                             cudaMemcpyDeviceToDevice, static_cast<cudaStream_t>(context.stream)));
}

}  // namespace
}  // namespace probes
