// A block's cache of hot keys, which keeps most atomics on frequent keys out of global memory.
//
// Global atomics are quick while they are spread out, and slow where many queue on one address. So a block
// adds to a frequent key in shared memory, and adds that total to global memory once, at its end. The cache
// does not count to learn which keys are frequent. Each key has one slot that it may use, and the first key
// to reach a slot keeps it. A key that is frequent enough to matter nearly always comes early enough.
//
// The cache only maps keys to slots. Its user keeps any values that it likes for each slot:
//
//   hot.clear(), and set each slot's values to the identity
//   __syncthreads()
//   for each item:  slot = hot.slot_of(key)
//                   add the item to the slot's values, or to global memory if the slot is kNoSlot
//   __syncthreads()
//   hot.for_each([&](int slot, uint32_t key) { add the slot's values to global memory })
//
// Which keys get slots depends on timing, so a float sum made this way differs in its last bits between runs.
#pragma once

#include "core/common.h"

namespace gpuops {

constexpr int kNoSlot = -1;

enum class SlotChoice {
  // Keys of any pattern spread out, even multiples of a large stride. There may be any number of slots.
  kByHash,
  // Keys below the number of slots never collide, which suits dense ranks. That number is a power of two.
  kByLowBits,
};

template <SlotChoice kChoice = SlotChoice::kByHash>
class HotKeys {
 public:
  static constexpr int kBytesPerSlot = sizeof(uint32_t);

  // `shared` is aligned to 16 bytes, and has a word for each slot. `slots` is a multiple of 4.
  __device__ HotKeys(void* shared, int slots) : tags_(static_cast<uint32_t*>(shared)), slots_(slots) {}

  __device__ int slots() const { return slots_; }

  // All threads of the block call this.
  __device__ void clear() const {
    using Tags = FullVec<uint32_t>;
    const int vectors = ceil_div(slots_, Tags::kSize);
    for (int i = threadIdx.x; i < vectors; i += blockDim.x) reinterpret_cast<Tags*>(tags_)[i] = {};
  }

  // Returns the key's slot, or kNoSlot. If the slot is free and `may_claim` is set, the key takes it. A key
  // may be anything but UINT32_MAX.
  __device__ int slot_of(uint32_t key, bool may_claim = true) const {
    constexpr uint32_t kGoldenRatio = 0x9e3779b1;  // Fibonacci hashing.
    const uint32_t tag = key + 1;
    const uint32_t slot =
        kChoice == SlotChoice::kByHash ? __umulhi(tag * kGoldenRatio, slots_) : key & (slots_ - 1);
    // A tag never changes once it is set, so a load is enough for all but the first visits.
    uint32_t held = *static_cast<volatile uint32_t*>(tags_ + slot);
    if (may_claim && held == 0 && (held = atomicCAS(tags_ + slot, 0, tag)) == 0) return slot;
    return held == tag ? int(slot) : kNoSlot;
  }

  // The slot must be taken.
  __device__ uint32_t key_in(int slot) const { return tags_[slot] - 1; }

  // All threads of the block call this, and one of them calls `visit(slot, key)` for each slot that is taken.
  template <class Visit>
  __device__ __forceinline__ void for_each(Visit visit) const {
    for (int slot = threadIdx.x; slot < slots_; slot += blockDim.x) {
      if (tags_[slot] != 0) visit(slot, key_in(slot));
    }
  }

 private:
  uint32_t* tags_;  // Each slot's key plus 1, or 0 while the slot is free.
  int slots_;
};

}  // namespace gpuops
