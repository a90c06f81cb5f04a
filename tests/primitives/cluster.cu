// The probe of clusters. In each round, every thread takes over the shared word of the thread in the next
// block of its cluster, and adds 1. A block that passed a barrier too soon would read an older word.
#include "device/grid/cluster.cuh"
#include "device/launch.cuh"
#include "probes.h"

namespace probes {
namespace {

constexpr int kThreads = 64;

__global__ void rotate_kernel(const int64_t* input, int64_t* output, int64_t* sizes, int rounds) {
  __shared__ int64_t words[2][kThreads];
  const int at = blockIdx.x * kThreads + threadIdx.x;
  words[0][threadIdx.x] = input[at];
  offer_shared_to_cluster(), await_cluster();
  for (int round = 0; round < rounds; ++round) {
    const int64_t* next = in_block(words[round % 2], (cluster_rank() + 1) % cluster_size());
    words[(round + 1) % 2][threadIdx.x] = next[threadIdx.x] + 1;
    offer_shared_to_cluster(), await_cluster();
  }
  output[at] = words[rounds % 2][threadIdx.x];
  if (threadIdx.x == 0) sizes[blockIdx.x] = cluster_size();
}

// The numbers are the blocks, the wanted size of a cluster, which is a power of two, and the rounds.
PROBE(rotate_in_clusters) {
  int size = a.numbers[1];
  while (size > largest_cluster<rotate_kernel>()) size /= 2;
  launch<rotate_kernel>(context, {.blocks = a.numbers[0], .threads = kThreads, .cluster_blocks = size},
                        a.as<int64_t>(0), a.as<int64_t>(1), a.as<int64_t>(2), int(a.numbers[2]));
}

}  // namespace
}  // namespace probes
