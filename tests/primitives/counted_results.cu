// The probes of the parts of compaction: the offsets of groups, and the padding of a result.
#include "device/grid/group_offsets.cuh"
#include "device/padded_output.cuh"
#include "probes.h"

namespace probes {
namespace {

__global__ void pad_kernel(PaddedOutput output, int64_t count, int64_t units) {
  pad<int16_t>(output, count, units);
}

PROBE(pad_rows) {
  const PaddedOutput output{a.tensors[0], a.numbers[0], {UINT64_MAX, UINT64_MAX}};
  launch<pad_kernel>(context, {2, kWarpSize}, output, a.numbers[2], a.numbers[1]);
}

// Items have an output if they are one short of a multiple of three, which the zeros around them are not.
struct CountOutputs {
  __device__ uint32_t operator()(FullVec<uint32_t> items) const {
    return (items[0] % 3 == 2) + (items[1] % 3 == 2) + (items[2] % 3 == 2) + (items[3] % 3 == 2);
  }
};

PROBE(group_offsets) {
  const GroupOffsets offsets = find_offsets<uint32_t, uint64_t>(
      context, ItemGroups<uint32_t>(a.tensors[0], a.numbers[0]), CountOutputs{}, a.as<int64_t>(2));
  check_cuda(cudaMemcpyAsync(a.tensors[1], offsets.starts, offsets.groups * sizeof(int64_t),
                             cudaMemcpyDeviceToDevice, static_cast<cudaStream_t>(context.stream)));
}

}  // namespace
}  // namespace probes
