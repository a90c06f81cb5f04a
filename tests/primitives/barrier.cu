// The probe of the barrier between blocks. In each round, every thread takes over the word of the thread in
// the next block of its group, and adds 1. A block that passed a barrier too soon would read an older word.
#include "device/grid/barrier.cuh"
#include "device/launch.cuh"
#include "probes.h"

namespace probes {
namespace {

constexpr int kThreads = 64;

// `words` is [2][blocks][kThreads]. Group g takes `rounds + 2 * g` rounds, so the groups go their own ways.
__global__ void rotate_kernel(int64_t* words, uint32_t* arrivals, int size, int rounds) {
  const int group = blockIdx.x / size, next = group * size + (blockIdx.x + 1) % size;
  uint32_t passed = 0;
  for (int round = 0; round < rounds + 2 * group; ++round) {
    const int from = round % 2 * gridDim.x + next, to = (round + 1) % 2 * gridDim.x + blockIdx.x;
    words[to * kThreads + threadIdx.x] = words[from * kThreads + threadIdx.x] + 1;
    sync_blocks(arrivals + group, size, passed);
  }
}

// The numbers are the groups, the blocks of each, and the rounds.
PROBE(rotate_among_blocks) {
  const int64_t groups = a.numbers[0];
  uint32_t* arrivals = cleared_scratch<uint32_t>(context, groups);
  const int64_t blocks = groups * a.numbers[1];
  check_cuda(cudaMemcpyAsync(a.tensors[1], a.tensors[0], blocks * kThreads * sizeof(int64_t),
                             cudaMemcpyDeviceToDevice, static_cast<cudaStream_t>(context.stream)));
  launch<rotate_kernel>(context, {.blocks = blocks, .threads = kThreads, .is_cooperative = true},
                        a.as<int64_t>(1), arrivals, int(a.numbers[1]), int(a.numbers[2]));
}

}  // namespace
}  // namespace probes
