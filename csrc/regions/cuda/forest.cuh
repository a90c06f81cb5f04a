// Union-find on a forest in global memory, in which each node names its parent and a root names itself.
//
// A parent always comes before its child. So the root of a tree is its first node, whatever the timing was,
// and every walk toward a root ends. A parent that was read too early, or from the L1 cache, is still a node
// of the same tree, so no thread ever waits for another.
#pragma once

#include "device/warp/lanes.cuh"
#include "regions/cuda/tuning.h"

namespace gpuops::regions {

// Collects the pairs of nodes whose trees a warp must join. Some joins take many more steps than others, so a
// lane takes the next pair as soon as it is free. All lanes call each method together.
class Joins {
 public:
  __device__ explicit Joins(uint32_t* parents) : parents_(parents) {
    __shared__ Pair queues[kThreads / kWarpSize][kQueuedJoins];
    queue_ = queues[warp_index()];
  }

  // A lane with no pair passes the same node twice. In a flat forest, the parents show most pairs to be
  // joined already, or to repeat the pair of the lane before.
  __device__ void add(uint32_t a, uint32_t b) {
    const Pair pair = a != b ? Pair{__ldca(parents_ + a), __ldca(parents_ + b)} : Pair{};
    const Pair before = shuffle_up(pair, 1);
    const bool is_new = pair.a != pair.b && (lane_index() == 0 || pair.a != before.a || pair.b != before.b);
    const uint32_t lanes = __ballot_sync(kAllLanes, is_new);
    if (is_new) queue_[size_ + __popc(lanes & lanes_below())] = pair;
    size_ += __popc(lanes);
    if (size_ > kQueuedJoins - kWarpSize) finish();
  }

  __device__ void finish() {
    __syncwarp();
    Climber a{}, b{};
    for (int taken = 0;;) {
      const uint32_t free = __ballot_sync(kAllLanes, a.node == b.node);
      if (free == kAllLanes && taken >= size_) break;
      if (const int slot = taken + __popc(free & lanes_below()); a.node == b.node && slot < size_)
        a = {queue_[slot].a, kNoChild}, b = {queue_[slot].b, kNoChild};
      taken += __popc(free);
      if (a.node != b.node) climb(a, b);
    }
    size_ = 0;
    __syncwarp();
  }

 private:
  static constexpr uint32_t kNoChild = UINT32_MAX;

  struct alignas(8) Pair {
    uint32_t a, b;
  };
  struct Climber {
    uint32_t node, child;
  };

  // The later node climbs one step, and if it is a root, it is hung under the other. The two are joined when
  // they meet. So nobody reads the root of a large tree, which all threads would contend for.
  __device__ void climb(Climber& later, Climber& earlier) const {
    if (later.node < earlier.node) {
      const Climber other = later;
      later = earlier, earlier = other;
    }
    uint32_t parent = __ldca(parents_ + later.node);
    if (parent == later.node) parent = atomicCAS(parents_ + later.node, later.node, earlier.node);
    if (parent == later.node) {
      later = earlier;
      return;
    }
    if (later.child != kNoChild) store_relaxed(parents_ + later.child, parent);  // This shortens the path.
    later = {parent, later.node};
  }

  uint32_t* parents_;
  Pair* queue_;
  int size_ = 0;
};

// All threads of the block call this, to point the nodes of one tile at their roots by pointer jumping.
// Nothing may be joined meanwhile. All lanes call `visit(node, is_root)` together, with consecutive nodes.
//
// A path is first followed in shared memory to its top, which is its last node in the tile. Only the tops go
// on in global memory. They store every step, so that later tiles skip ever farther.
template <class Visit>
__device__ __forceinline__ void flatten_tile(uint32_t* parents, uint32_t first, uint32_t count, Visit visit) {
  __shared__ uint32_t tile[kTileNodes];
  const auto slot = [](int k) { return k * kFlatteningThreads + threadIdx.x; };
  uint32_t* own = parents + first;

  uint32_t ancestors[kNodesPerThread], tops[kNodesPerThread];
#pragma unroll
  for (int k = 0; k < kNodesPerThread; ++k)
    ancestors[k] = first + slot(k) < count ? own[slot(k)] : first + slot(k);
#pragma unroll
  for (int k = 0; k < kNodesPerThread; ++k) {
    visit(first + slot(k), ancestors[k] == first + slot(k));
    tile[slot(k)] = tops[k] = ancestors[k] >= first ? ancestors[k] - first : slot(k);
  }
  for (;;) {
    __syncthreads();
    bool has_moved = false;
#pragma unroll
    for (uint32_t& top : tops) has_moved |= tile[top] != top, top = tile[top];
    if (!__syncthreads_or(has_moved)) break;
#pragma unroll
    for (int k = 0; k < kNodesPerThread; ++k) tile[slot(k)] = tops[k];
  }

  uint32_t climbing = 0;  // It has a bit for each of the thread's nodes.
#pragma unroll
  for (int k = 0; k < kNodesPerThread; ++k) {
    if (ancestors[k] < first) {
      climbing |= 1 << k;
    } else if (ancestors[k] != first + tops[k]) {
      store_relaxed(own + slot(k), ancestors[k] = first + tops[k]);
    }
  }
  for (int step = 0; climbing; ++step) {
    uint32_t next[kNodesPerThread];
#pragma unroll
    for (int k = 0; k < kNodesPerThread; ++k) {
      const uint32_t* parent = parents + ancestors[k];
      next[k] = !(climbing >> k & 1)  ? ancestors[k]
                : step < kCachedSteps ? __ldca(parent)
                                      : load_relaxed(parent);
    }
#pragma unroll
    for (int k = 0; k < kNodesPerThread; ++k) {
      if (next[k] == ancestors[k]) {
        climbing &= ~(1 << k);
      } else {
        store_relaxed(own + slot(k), ancestors[k] = next[k]);
      }
    }
  }

  // The tops now know their roots, and every other node's ancestor is its top.
#pragma unroll
  for (int k = 0; k < kNodesPerThread; ++k) tile[slot(k)] = ancestors[k];
  __syncthreads();
#pragma unroll
  for (int k = 0; k < kNodesPerThread; ++k) {
    const uint32_t root = ancestors[k] >= first ? tile[ancestors[k] - first] : ancestors[k];
    if (root != ancestors[k]) store_relaxed(own + slot(k), root);
  }
}

}  // namespace gpuops::regions
