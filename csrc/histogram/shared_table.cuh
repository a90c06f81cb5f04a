// A block's counts or sums, kept in shared memory until it adds them to the output.
//
// If there is no room for every bin, the table is a cache, and bins without a slot add to the output
// directly. Atomics are slow only where many queue on one address, and a bin that is so common comes early
// enough to get its slot.
//
// Adding to a float64 in shared memory is a loop that starts again whenever another thread came between. So a
// table of sums with few copies has a small cache in front of it, with a copy for each lane. A bin moves
// there once two threads have met on it.
#pragma once

#include "device/lane_counters.cuh"
#include "histogram/histogram.h"
#include "histogram/tuning.h"

namespace gpuops::histogram {

template <class Sum>
using Counter = std::conditional_t<std::is_integral_v<Sum>, uint32_t, double>;

constexpr int kNoSlot = -1;

// Counters whose slots belong to the first bin that reaches them.
template <class Count>
class BinCache {
 public:
  GPUOPS_HD static int bytes_for(int slots, int copies) {
    return slots * (copies * sizeof(Count) + sizeof(uint32_t));
  }

  // In whole vectors.
  static int slots_in(int bytes, int copies) { return bytes / bytes_for(4, copies) * 4; }

  __device__ BinCache(char* shared, int slots, int copies)
      : counters_(shared, slots, copies),
        owners_(reinterpret_cast<uint32_t*>(shared + slots * copies * sizeof(Count))),
        slots_(slots) {}

  __device__ void clear() const { counters_.clear(), LaneCounters<>(owners_, slots_, 1).clear(); }

  // The slot that a bin has, or can take if `may_claim`.
  __device__ int slot_of(int bin, bool may_claim = true) const {
    const uint32_t name = bin + 1u, slot = __umulhi(name * 0x9e3779b1, slots_);  // Fibonacci hashing.
    uint32_t owner = *static_cast<volatile uint32_t*>(owners_ + slot);  // Once set, it never changes.
    if (may_claim && owner == 0 && (owner = atomicCAS(owners_ + slot, 0, name)) == 0) return slot;
    return owner == name ? slot : kNoSlot;
  }

  // Returns whether it could.
  __device__ bool add(int bin, Count amount, bool may_claim = true) const {
    const int slot = slot_of(bin, may_claim);
    if (slot != kNoSlot) counters_.add(slot, amount);
    return slot != kNoSlot;
  }

  // Calls `add(bin, total)`.
  template <class Add>
  __device__ void flush(Add add) const {
    for (int slot = threadIdx.x; slot < slots_; slot += blockDim.x) {
      if (const Count total = counters_.total(slot); total != 0) add(owners_[slot] - 1, total);
    }
  }

 private:
  LaneCounters<Count> counters_;
  uint32_t* owners_;  // Each slot's bin plus 1, or 0 while it is free.
  int slots_;
};

template <class Sum>
struct TableShape {
  using Cache = BinCache<Counter<Sum>>;

  int slots, copies;
  bool is_cache = false;
  int front_slots = 0;

  // A counter for every bin. `bytes` is all that the block may have.
  static TableShape whole(int bins, int copies, int bytes) {
    TableShape shape{bins, copies};
    if (copies < tuning::kLeastCopiesOfSums) shape.front_slots = front_slots_in(bytes - shape.bytes());
    return shape;
  }

  // The largest within `bytes` whose clearing and flushing `samples` repay.
  static TableShape cache(int64_t samples, int bytes) {
    const int front_slots = front_slots_in(bytes / 4);
    const int64_t repaid = Cache::bytes_for(clamp(samples / 4, kWarpSize, 1 << 16), 1);
    return {Cache::slots_in(min(repaid, bytes - Cache::bytes_for(front_slots, kWarpSize)), 1), 1, true,
            front_slots};
  }

  GPUOPS_HD int front_bytes() const { return Cache::bytes_for(front_slots, kWarpSize); }

  int bytes() const {
    return front_bytes() +
           (is_cache ? Cache::bytes_for(slots, 1) : LaneCounters<Counter<Sum>>::bytes_for(slots, copies));
  }

 private:
  static int front_slots_in(int bytes) {
    return std::is_integral_v<Sum> ? 0 : clamp(Cache::slots_in(bytes, kWarpSize), 0, tuning::kMostFrontSlots);
  }
};

template <class Sum>
class SharedTable {
 public:
  __device__ SharedTable(TableShape<Sum> shape, Sum* output, char* shared = dynamic_shared<char>())
      : has_front_(!std::is_integral_v<Sum> && shape.front_slots > 0),
        is_cache_(shape.is_cache),
        slots_(shape.slots),
        copies_(shape.copies),
        own_copy_(reinterpret_cast<unsigned long long*>(behind_front(shape, shared)) +
                  (threadIdx.x & (shape.copies - 1))),
        front_(shared, shape.front_slots, kWarpSize),
        cache_(behind_front(shape, shared), shape.slots, 1),
        counters_(behind_front(shape, shared), shape.slots, shape.copies),
        output_(output) {}

  // By the whole block, which then needs a barrier.
  __device__ void clear() const {
    if (has_front_) front_.clear();
    is_cache_ ? cache_.clear() : counters_.clear();
  }

  // A thread merges neighbouring additions to one bin, since each may have to wait its turn.
  __device__ void add(int bin, Counter<Sum> amount) {
    if (bin != pending_bin_) add_pending();
    pending_bin_ = bin;
    pending_ += amount;
  }

  // Adds 1 to each that is not kNoBin. With a slot for every bin that is one instruction, which merging would
  // slow.
  template <int N>
  __device__ void add_ones(const Vec<int, N>& bins, int first_bin = 0) {
    visit_flag(is_cache_, [&](auto is_cache) {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (bins[i] != kNoBin) is_cache ? add(first_bin + bins[i], 1) : counters_.add(first_bin + bins[i]);
      }
    });
  }

  // By the whole block after its last addition. It then needs a barrier.
  __device__ void settle() {
    add_pending();
    if (!has_front_) return;
    __syncthreads();
    front_.flush([&](int bin, Counter<Sum> total) { add_behind_front(bin, total); });
  }

  // Of a table that is no cache.
  __device__ Counter<Sum> total(int bin) const { return counters_.total(bin); }

  // By the whole block.
  __device__ void flush() const {
    if (is_cache_)
      return cache_.flush([&](int bin, Counter<Sum> total) { atomic_add(output_ + bin, total); });
    for (int bin = threadIdx.x; bin < slots_; bin += blockDim.x) {
      if (const Sum sum = total(bin); sum != 0) atomic_add(output_ + bin, sum);
    }
  }

 private:
  __device__ static char* behind_front(TableShape<Sum> shape, char* shared) {
    return shared + (std::is_integral_v<Sum> ? 0 : shape.front_bytes());
  }

  __device__ void add_pending() {
    if (pending_ == 0) return;
    if (!has_front_ || !front_.add(pending_bin_, pending_, false))
      add_behind_front(pending_bin_, pending_, has_front_);
    pending_ = 0;
  }

  __device__ void add_behind_front(int bin, Counter<Sum> amount, bool may_move = false) const {
    const int slot = is_cache_ ? cache_.slot_of(bin) : bin;
    if (slot == kNoSlot) return void(atomic_add(output_ + bin, amount));
    if (may_move && (adds_at_first_try(slot, amount) || front_.add(bin, amount))) return;
    counters_.add(slot, amount);
  }

  __device__ bool adds_at_first_try(int slot, double amount) const {
    auto* sum = own_copy_ + slot * copies_;
    const unsigned long long seen = *static_cast<volatile unsigned long long*>(sum);
    return atomicCAS(sum, seen, bit_cast<unsigned long long>(bit_cast<double>(seen) + amount)) == seen;
  }

  bool has_front_, is_cache_;
  int slots_, copies_;
  unsigned long long* own_copy_;  // Of the first slot.
  BinCache<Counter<Sum>> front_, cache_;
  LaneCounters<Counter<Sum>> counters_;
  Sum* output_;
  int pending_bin_ = kNoBin;
  Counter<Sum> pending_ = 0;
};

}  // namespace gpuops::histogram
