// A block's sums by bin, kept in shared memory until it adds them to an array in global memory.
//
// The table has a counter for every bin if those fit. Otherwise it is a cache of hot bins (hot_keys.cuh), and
// the bins that get no slot add to the output directly. Either way, the time hardly depends on how the
// additions are spread over the bins.
//
//   host     shape = TableShape<Count>::whole(...) or ::cache(...), and launch with shape.bytes()
//   kernel   SharedTable<Count, Sum> table(shape, output);
//            table.clear();   __syncthreads();
//            table.add(bin, amount), by any thread, any number of times
//            table.finish();  __syncthreads();
//            table.flush();
//
// Count is the type in shared memory: uint32_t, uint64_t or double. Sum is that of the output, which may be
// any type that atomic_add takes. The output is added to, so it must be cleared first.
//
// Adding to 64 bits in shared memory is a compare-and-swap loop, which starts again whenever another thread
// came between. So such a table, unless it has many copies, has a small cache in front of it with a copy for
// each lane. A bin moves to that front cache once two threads have collided on it.
#pragma once

#include "core/bin_rule.h"
#include "device/block/hot_keys.cuh"
#include "device/block/lane_counters.cuh"

namespace gpuops {

// A cache of hot bins, with lane counters for each slot.
template <class Count>
class BinCache {
 public:
  GPUOPS_HD static int bytes_for(int slots, int copies) {
    return slots * (copies * sizeof(Count) + HotKeys<>::kBytesPerSlot);
  }

  // The result is a multiple of 4, so that both arrays are whole vectors.
  static int slots_in(int bytes, int copies) { return bytes / bytes_for(4, copies) * 4; }

  __device__ BinCache(char* shared, int slots, int copies)
      : counters_(shared, slots, copies), hot_(shared + slots * copies * sizeof(Count), slots) {}

  __device__ void clear() const { counters_.clear(), hot_.clear(); }
  __device__ int slot_of(int bin) const { return hot_.slot_of(bin); }

  // Returns whether the bin has a slot, and so was added to.
  __device__ bool add(int bin, Count amount, bool may_claim = true) const {
    const int slot = hot_.slot_of(bin, may_claim);
    if (slot != kNoSlot) counters_.add(slot, amount);
    return slot != kNoSlot;
  }

  // Calls `add(bin, total)` for the bins whose total is not 0.
  template <class Add>
  __device__ void flush(Add add) const {
    for (int slot = threadIdx.x; slot < hot_.slots(); slot += blockDim.x) {
      if (const Count total = counters_.total(slot); total != 0) add(hot_.key_in(slot), total);
    }
  }

 private:
  LaneCounters<Count> counters_;
  HotKeys<> hot_;
};

template <class Count>
struct TableShape {
  using Cache = BinCache<Count>;
  static constexpr bool kMayHaveFront = sizeof(Count) == 8;
  // With fewer copies of each counter than this, a table gets a front cache, of up to so many slots.
  static constexpr int kLeastCopies = 8, kMostFrontSlots = 200;

  int slots, copies;
  bool is_cache = false;
  int front_slots = 0;

  // This table has a counter for every bin. `bytes` is all the shared memory that the block may have, and
  // LaneCounters<Count>::copies_for says how many copies fit in it.
  static TableShape whole(int bins, int copies, int bytes) {
    TableShape shape{bins, copies};
    if (copies < kLeastCopies) shape.front_slots = front_slots_in(bytes - shape.bytes());
    return shape;
  }

  // This table is a cache within `bytes`. It must be cleared and flushed, so a block that
  // adds only a few `samples` gets a small one.
  static TableShape cache(int64_t samples, int bytes) {
    const int front_slots = front_slots_in(bytes / 4);
    const int64_t repaid = Cache::bytes_for(clamp(samples / 4, kWarpSize, 1 << 16), 1);
    return {Cache::slots_in(min(repaid, bytes - Cache::bytes_for(front_slots, kWarpSize)), 1), 1, true,
            front_slots};
  }

  GPUOPS_HD int front_bytes() const { return Cache::bytes_for(front_slots, kWarpSize); }

  int bytes() const {
    return front_bytes() +
           (is_cache ? Cache::bytes_for(slots, 1) : LaneCounters<Count>::bytes_for(slots, copies));
  }

 private:
  static int front_slots_in(int bytes) {
    return kMayHaveFront ? clamp(Cache::slots_in(bytes, kWarpSize), 0, kMostFrontSlots) : 0;
  }
};

template <class Count, class Sum = Count>
class SharedTable {
 public:
  __device__ SharedTable(TableShape<Count> shape, Sum* output, char* shared = dynamic_shared<char>())
      : has_front_(TableShape<Count>::kMayHaveFront && shape.front_slots > 0),
        is_cache_(shape.is_cache),
        slots_(shape.slots),
        copies_(shape.copies),
        own_copy_(reinterpret_cast<unsigned long long*>(behind_front(shape, shared)) +
                  (threadIdx.x & (shape.copies - 1))),
        front_(shared, shape.front_slots, kWarpSize),
        cache_(behind_front(shape, shared), shape.slots, 1),
        counters_(behind_front(shape, shared), shape.slots, shape.copies),
        output_(output) {}

  // All threads of the block call this, and then need a barrier.
  __device__ void clear() const {
    if (has_front_) front_.clear();
    is_cache_ ? cache_.clear() : counters_.clear();
  }

  // `bin` is at least 0. A thread merges neighbouring additions to one bin, since each may have to wait its
  // turn.
  __device__ void add(int bin, Count amount) {
    if (bin != pending_bin_) add_pending();
    pending_bin_ = bin;
    pending_ += amount;
  }

  // Adds 1 to each bin that is not kNoBin. With a counter for every bin, that is one instruction, which
  // merging would only slow.
  template <int N>
  __device__ void add_ones(const Vec<int, N>& bins, int first_bin = 0) {
    visit_flag(is_cache_, [&](auto is_cache) {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (bins[i] != kNoBin) is_cache ? add(first_bin + bins[i], 1) : counters_.add(first_bin + bins[i]);
      }
    });
  }

  // All threads of the block call this after their last addition, and then need a barrier.
  __device__ void finish() {
    add_pending();
    if (!has_front_) return;
    __syncthreads();
    front_.flush([&](int bin, Count total) { add_behind_front(bin, total); });
  }

  // The table must not be a cache.
  __device__ Count total(int bin) const { return counters_.total(bin); }

  // All threads of the block call this, to add the table to the output.
  __device__ void flush() const {
    if (is_cache_) return cache_.flush([&](int bin, Count total) { atomic_add(output_ + bin, total); });
    for (int bin = threadIdx.x; bin < slots_; bin += blockDim.x) {
      if (const Sum sum = total(bin); sum != 0) atomic_add(output_ + bin, sum);
    }
  }

 private:
  __device__ static char* behind_front(TableShape<Count> shape, char* shared) {
    return shared + (TableShape<Count>::kMayHaveFront ? shape.front_bytes() : 0);
  }

  __device__ void add_pending() {
    if (pending_ == 0) return;
    if (!has_front_ || !front_.add(pending_bin_, pending_, false))
      add_behind_front(pending_bin_, pending_, has_front_);
    pending_ = 0;
  }

  __device__ void add_behind_front(int bin, Count amount, bool may_move = false) const {
    const int slot = is_cache_ ? cache_.slot_of(bin) : bin;
    if (slot == kNoSlot) return void(atomic_add(output_ + bin, amount));
    if constexpr (TableShape<Count>::kMayHaveFront) {
      if (may_move && (adds_at_first_try(slot, amount) || front_.add(bin, amount))) return;
    }
    counters_.add(slot, amount);
  }

  __device__ bool adds_at_first_try(int slot, Count amount) const {
    auto* sum = own_copy_ + slot * copies_;
    const unsigned long long seen = *static_cast<volatile unsigned long long*>(sum);
    return atomicCAS(sum, seen, bit_cast<unsigned long long>(bit_cast<Count>(seen) + amount)) == seen;
  }

  bool has_front_, is_cache_;
  int slots_, copies_;
  unsigned long long* own_copy_;  // This lane's copy of the first slot.
  BinCache<Count> front_, cache_;
  LaneCounters<Count> counters_;
  Sum* output_;
  int pending_bin_ = kNoBin;
  Count pending_ = 0;
};

}  // namespace gpuops
