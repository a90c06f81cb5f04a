// A histogram in shared memory with up to 32 copies of each counter.
//
// The copies of a counter are neighbours, and a lane always uses the same one. With 32 copies each lane stays
// in its own bank, so a warp's atomic takes one cycle on any data.
#pragma once

#include <bit>

#include "device/atomic.cuh"

namespace gpuops {

template <class Count = uint32_t>
class LaneCounters {
 public:
  // Returns the most copies that fit in `bytes`, or 0 if none do. Each copy must be cleared and summed, so
  // there are fewer if the block will add only a few `samples`.
  static int copies_for(int64_t slots, int64_t samples, int bytes) {
    const int64_t fitting = bytes / (slots * sizeof(Count)), repaid = max(samples / (slots * 4), 1);
    return std::bit_floor(uint64_t(min(min(fitting, repaid), kWarpSize)));
  }

  static int bytes_for(int64_t slots, int copies) {
    return round_up(slots * copies * sizeof(Count), kVectorBytes);
  }

  // `shared` is aligned to 16 bytes, and `copies` is a power of two.
  __device__ LaneCounters(void* shared, int slots, int copies)
      : all_(static_cast<Count*>(shared)),
        mine_(reinterpret_cast<char*>(all_ + (threadIdx.x & (copies - 1)))),
        slots_(slots),
        copies_(copies),
        pitch_(copies * sizeof(Count)) {}

  // All threads of the block call this, and then need a barrier.
  __device__ void clear() const {
    const int vectors = ceil_div(slots_ * copies_, FullVec<Count>::kSize);
    for (int i = threadIdx.x; i < vectors; i += blockDim.x) reinterpret_cast<FullVec<Count>*>(all_)[i] = {};
  }

  // A view in which `slot` is slot 0.
  __device__ LaneCounters from(int slot) const {
    LaneCounters view = *this;
    view.mine_ += slot * pitch_;
    return view;
  }

  __device__ void add(int slot, Count amount = 1) const {
    atomic_add(reinterpret_cast<Count*>(mine_ + slot * pitch_), amount);
  }

  __device__ Count total(int slot) const {
    Count sum = 0;
    // Neighbouring threads start at different copies, and so in different banks.
    for (int copy = 0; copy < copies_; ++copy) sum += all_[slot * copies_ + ((copy + slot) & (copies_ - 1))];
    return sum;
  }

 private:
  Count* all_;
  char* mine_;
  int slots_, copies_, pitch_;
};

}  // namespace gpuops
