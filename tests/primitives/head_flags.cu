// The probes of head flags.
#include "core/segments.h"
#include "device/grid/head_flags.cuh"
#include "probes.h"

namespace probes {
namespace {

Segments segments_in(const Arguments& a) {
  return {{a.tensors[0], int(a.numbers[0])}, a.numbers[1], a.numbers[2]};
}

PROBE(head_flags) {
  const int64_t flags = a.numbers[2] + 1;
  check_cuda(cudaMemcpyAsync(a.tensors[1], find_head_flags(context, segments_in(a), flags),
                             ceil_div(flags, kFlagsInWord) * sizeof(uint32_t), cudaMemcpyDeviceToDevice,
                             static_cast<cudaStream_t>(context.stream)));
}

__global__ void visit_kernel(Segments segments, uint32_t* words, int* visited) {
  flag_offsets(segments, words, [&](int64_t i, int64_t offset) { atomicAdd(visited + i, int(offset) + 1); });
}

PROBE(flags_and_visits) {
  launch<visit_kernel>(context, {2, 2 * kWarpSize}, segments_in(a), a.as<uint32_t>(1), a.as<int>(2));
}

}  // namespace
}  // namespace probes
