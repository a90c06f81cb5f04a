// A block's counts or sums, kept in shared memory until it adds them to the output.
//
// If there is no room for every bin, the table is a cache: a slot belongs to the first bin that reaches it,
// and the other bins add to the output directly. Global atomics are slow only where many queue on one
// address, and a bin that is so common comes early enough to get its slot.
#pragma once

#include "device/lane_counters.cuh"
#include "histogram/histogram.h"
#include "histogram/tuning.h"

namespace gpuops::histogram {

template <class Sum>
using Counter = std::conditional_t<std::is_integral_v<Sum>, uint32_t, double>;

// Shared memory cannot add float64s. atomicAdd retries until no other thread has come between, so only one
// gets through at a time. Here a thread takes the sum out, puts it back with its own amount, and goes on with
// whatever another has left there meanwhile. No round is wasted.
__device__ __forceinline__ void add_by_exchange(double* sum, double amount) {
  const auto exchange = [sum](double value) {
    return bit_cast<double>(
        atomicExch(reinterpret_cast<unsigned long long*>(sum), bit_cast<unsigned long long>(value)));
  };
  do amount = exchange(amount + exchange(0));
  while (amount != 0);
}

template <class Sum>
struct TableShape {
  int slots, copies;
  bool is_cache = false;
  int ex = knob("EX", 1);

  // The largest within `bytes` whose clearing and flushing `samples` repay.
  static TableShape cache(int64_t samples, int bytes) {
    const int copies = std::is_integral_v<Sum> ? 1 : knob("WC", tuning::kCachedSumCopies);
    const int fitting =
        min(bytes, knob("KB", 999) * 1024) / (sizeof(uint32_t) + copies * sizeof(Counter<Sum>));
    return {int(clamp<int64_t>(samples / knob("RP", 4), kWarpSize, fitting)) / kWarpSize * kWarpSize, copies,
            true};
  }

  int bytes() const {
    return LaneCounters<Counter<Sum>>::bytes_for(slots, copies) + (is_cache ? slots * sizeof(uint32_t) : 0);
  }
};

template <class Sum>
class SharedTable {
 public:
  __device__ SharedTable(TableShape<Sum> shape, Sum* output)
      : shape_(shape), counters_(dynamic_shared<char>(), shape.slots, shape.copies), output_(output) {}

  // By the whole block, which then needs a barrier.
  __device__ void clear() const {
    counters_.clear();
    if (shape_.is_cache) LaneCounters<>(owners(), shape_.slots, 1).clear();
  }

  // A thread merges neighbouring additions to one bin, since each may have to wait its turn.
  __device__ void add(int bin, Counter<Sum> amount) {
    if (bin != pending_bin_) settle();
    pending_bin_ = bin;
    pending_ += amount;
  }

  // Adds 1 to each that is not kNoBin. With a slot for every bin that is one instruction, which merging would
  // slow.
  template <int N>
  __device__ void add_ones(const Vec<int, N>& bins, int first_bin = 0) {
    visit_flag(shape_.is_cache, [&](auto is_cache) {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (bins[i] != kNoBin) is_cache ? add(first_bin + bins[i], 1) : counters_.add(first_bin + bins[i]);
      }
    });
  }

  // By each thread after its last addition. The block then needs a barrier.
  __device__ void settle() {
    if (pending_ == 0) return;
    const int slot = shape_.is_cache ? claim(pending_bin_) : pending_bin_;
    if (slot == kTaken) {
      atomic_add(output_ + pending_bin_, pending_);
    } else if (std::is_integral_v<Sum> || !shape_.ex) {
      counters_.add(slot, pending_);
    } else {
      add_by_exchange(dynamic_shared<double>() + slot * shape_.copies + (threadIdx.x & (shape_.copies - 1)),
                      pending_);
    }
    pending_ = 0;
  }

  __device__ Counter<Sum> total(int slot) const { return counters_.total(slot); }

  // By the whole block.
  __device__ void flush() const {
    for (int slot = threadIdx.x; slot < shape_.slots; slot += blockDim.x) {
      const Sum sum = total(slot);
      if (sum != 0) atomic_add(output_ + (shape_.is_cache ? owners()[slot] - 1 : slot), sum);
    }
  }

 private:
  static constexpr int kTaken = -1;

  // Each slot's bin plus 1, or 0 while it is free.
  __device__ uint32_t* owners() const {
    return reinterpret_cast<uint32_t*>(dynamic_shared<Counter<Sum>>() + shape_.slots * shape_.copies);
  }

  __device__ int claim(int bin) const {
    const uint32_t name = bin + 1u, slot = __umulhi(name * 0x9e3779b1, shape_.slots);  // Fibonacci hashing.
    uint32_t owner = *static_cast<volatile uint32_t*>(owners() + slot);  // Once set, it never changes.
    if (owner == 0) owner = atomicCAS(owners() + slot, 0, name);
    return owner == 0 || owner == name ? slot : kTaken;
  }

  TableShape<Sum> shape_;
  LaneCounters<Counter<Sum>> counters_;
  Sum* output_;
  int pending_bin_ = kNoBin;
  Counter<Sum> pending_ = 0;
};

}  // namespace gpuops::histogram
