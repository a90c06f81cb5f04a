// A set of 32-bit or 64-bit keys in global memory, into which all threads of a grid insert at once.
//
// The table is open-addressed, with linear probing. A slot holds a key, or 0 while it is free, so a memset
// clears the table. A key claims a slot with one compare-and-swap, and never moves or leaves. That has two
// uses. A slot's index can stand for its key, in arrays of values that the caller keeps beside the table.
// And whatever a cache holds of a slot is either right or 0, so most probes are ordinary cached loads.
//
// The key 0 cannot be stored. Its slot is the one after the last, which is never read or written. A caller
// that needs to know whether 0 is present keeps that itself, or subtracts a key that it knows to be present.
//
// A look-up has two steps, so that a thread can have the first loads of several keys in flight:
//
//   for each key of a batch:  probes[k] = table.start_probe(keys[k])
//   for each key of a batch:  table.insert(probes[k], ...), or table.find(probes[k]) in a later kernel
//
// An insertion gives up after kLongestProbe slots, so keys that were chosen to collide cannot make the time
// quadratic. The caller must then have another method, such as a sort. A table should be at most half full,
// and is much quicker while it fits in L2. A caller that scrambles its keys at random may use kNoProbeLimit.
#pragma once

#include "core/hash.h"
#include "device/atomic.cuh"

namespace gpuops {

constexpr int kNoProbeLimit = INT32_MAX;

template <class Key, int kProbeLimit = kLongestProbe>
struct HashTable {
  Key* slots;
  uint32_t size;  // From 1 to 2^31.

  struct Probe {
    Key key, held;  // `held` is what was last seen in `slot`.
    uint32_t slot;
  };

  __device__ Probe start_probe(Key key) const {
    const uint32_t slot = key ? home_slot(key, size) : size;
    return {key, key ? slots[slot] : 0, slot};
  }

  // Loads a slot again that seemed free, past L1. When a kernel starts, all its threads see an empty table,
  // and without this every warp would try to claim each frequent key.
  __device__ void refresh(Probe& probe) const {
    if (probe.held == 0 && probe.key != 0) probe.held = load_relaxed(slots + probe.slot);
  }

  // Calls `done(slot, is_new)`, or `give_up()` if the probe is too long. Of all the insertions of one key
  // other than 0, exactly one is new. Any lanes of a warp may call this together. Returning the outcome
  // instead would add a dozen instructions for a key that is already there.
  template <class Done, class GiveUp>
  __device__ __forceinline__ void insert(Probe probe, Done done, GiveUp give_up) const {
    bool is_new = false;
    for (int steps = 0; probe.held != probe.key;) {
      // All lanes walk to a free slot before any claims one, so that the warp waits for only one atomic.
      const uint32_t walking = __activemask();
      walk(probe, steps);
      __syncwarp(walking);
      if (steps == kProbeLimit) return give_up();
      if (probe.held != 0) break;

      // Atomics on one address are served one by one, so one lane acts for all that have reached this slot.
      const uint32_t peers = __match_any_sync(__activemask(), probe.slot);
      const int leader = __ffs(peers) - 1;
      if (lane_index() == leader) {
        const Key before = atomicCAS(reinterpret_cast<AtomicWord<Key>*>(slots + probe.slot), 0, probe.key);
        is_new = before == 0;
        probe.held = is_new ? probe.key : before;
      }
      probe.held = __shfl_sync(peers, probe.held, leader);
    }
    done(probe.slot, is_new);
  }

  // Returns the key's slot, or kNoHashSlot if it is absent. All insertions must be in earlier kernels.
  __device__ uint32_t find(Probe probe) const {
    int steps = 0;
    walk(probe, steps);
    return probe.held == probe.key ? probe.slot : kNoHashSlot;
  }

 private:
  // Moves on to the key or to a free slot, unless `steps` reaches kProbeLimit first.
  __device__ __forceinline__ void walk(Probe& probe, int& steps) const {
    while (probe.held != 0 && probe.held != probe.key && ++steps < kProbeLimit)
      probe.held = slots[probe.slot = next_slot(probe.slot, size)];
  }
};

}  // namespace gpuops
