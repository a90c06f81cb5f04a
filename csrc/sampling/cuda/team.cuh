// The blocks that share a row, and how they exchange what they find.
//
// A block writes only its own exchange, and after a barrier the others read it. If the team is a thread-block
// cluster, they reach its shared memory directly. Otherwise the team is part of a cooperative launch, and
// each block has a *mirror* in global memory that stands in for its exchange.
#pragma once

#include "device/grid/barrier.cuh"
#include "device/grid/cluster.cuh"
#include "sampling/cuda/layout.cuh"
#include "sampling/cuda/totals.cuh"

namespace gpuops::sampling {

template <class T>
__device__ __forceinline__ T* shared_from(int offset) {
  return reinterpret_cast<T*>(dynamic_shared<char>() + offset);
}

// All threads of the team call the functions that have a barrier together.
class Team {
 public:
  __device__ explicit Team(const Layout& layout)
      : layout_(layout), index_(blockIdx.x / layout.blocks), rank_(blockIdx.x - index_ * layout.blocks) {}

  __device__ uint32_t index() const { return index_; }
  __device__ int rank() const { return rank_; }
  __device__ int size() const { return layout_.blocks; }
  __device__ bool has_mirrors() const { return layout_.mirrors; }

  // These two return the array at an offset in a block's exchange, as the team sees it. They hide the offset,
  // or the compiler would work out all addresses before the search's loop, and hold them in registers.
  template <class T>
  __device__ __forceinline__ const T* of_block(uint32_t rank, uint32_t offset) const {
    keep_in_register(offset);
    return has_mirrors() ? mirror<T>(rank, offset) : in_block(shared_from<T>(offset), rank);
  }

  template <class T>
  __device__ __forceinline__ T* own(uint32_t offset) const {
    keep_in_register(offset);
    return has_mirrors() ? mirror<T>(rank_, offset) : shared_from<T>(offset);
  }

  __device__ __forceinline__ void sync() const {
    if (has_mirrors()) return sync_through_memory(layout_.arrivals + index_, size());
    if (size() == 1) return __syncthreads();
    offer_shared_to_cluster();
    await_cluster();
  }

  // No block of a cluster may end while another still reads its exchange. So each calls the first of these
  // after its last read, and the second before it ends.
  __device__ __forceinline__ void stop_reading() const {
    if (!has_mirrors() && size() > 1) offer_shared_to_cluster();
  }

  __device__ __forceinline__ void await_readers() const {
    if (!has_mirrors() && size() > 1) await_cluster();
  }

  // This must come before the first barrier.
  __device__ __forceinline__ void start() const {
    if (threadIdx.x == 0) barriers() = 0;
  }

  // Adds up a value of each thread, and returns `decide(of_block, of_warp)` to all threads. Only the first
  // warp calls that, since a read of another block costs several cycles for each lane. Its lane r gets the
  // total of block r, and that of this block's warp r, or T{} where there is none.
  template <class T, class Decide>
  __device__ __forceinline__ auto combine(T value, Decide decide) {
    using Words = Vec<uint32_t, sizeof(T) / 4>;
    using Decision = decltype(decide(value, value));
    static_assert(sizeof(T) <= kTotalBytes && sizeof(Decision) <= kTotalBytes);
    Words* of_warps = shared_from<Words>(layout_.exchange.of_warps);
    value = total_of_warp(value);
    if (lane_index() == 0) of_warps[warp_index()] = bit_cast<Words>(value);
    __syncthreads();
    // When a slot's turn comes again, every block has passed a barrier since it read the slot.
    const int slot = Exchange::kTotals + (turn_ ^= 1) * kTotalBytes;
    T of_warp{}, of_block{};
    if (warp_index() == 0) {
      if (lane_index() < warp_count()) of_warp = bit_cast<T>(of_warps[lane_index()]);
      value = total_of_warp(of_warp);
      if (lane_index() == 0) *own<Words>(slot) = bit_cast<Words>(of_block = value);
    }
    if (size() > 1) sync();
    auto* decision = shared_from<Vec<uint32_t, sizeof(Decision) / 4>>(Exchange::kDecision);
    if (warp_index() == 0) {
      if (size() > 1 && lane_index() < size())
        of_block = bit_cast<T>(*this->of_block<Words>(lane_index(), slot));
      const Decision own = decide(of_block, of_warp);
      if (lane_index() == 0) *decision = bit_cast<Vec<uint32_t, sizeof(Decision) / 4>>(own);
    }
    __syncthreads();
    return bit_cast<Decision>(*decision);
  }

  template <class T>
  __device__ __forceinline__ T total(T value) {
    return combine(value, [](const T& of_block, const T&) { return total_of_warp(of_block); });
  }

 private:
  template <class T>
  __device__ __forceinline__ T* mirror(int rank, int offset) const {
    return reinterpret_cast<T*>(layout_.mirrors +
                                ((blockIdx.x - rank_ + rank) * layout_.exchange.bytes + offset));
  }

  __device__ static uint32_t& barriers() {
    __shared__ uint32_t passed;
    return passed;
  }

  __device__ __noinline__ static void sync_through_memory(uint32_t* arrivals, uint32_t blocks) {
    sync_blocks(arrivals, blocks, barriers());
  }

  const Layout& layout_;
  uint32_t index_;
  int rank_, turn_ = 0;
};

}  // namespace gpuops::sampling
