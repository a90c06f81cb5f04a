// Hashes of integers, and the order in which a key probes the slots of a hash table.
#pragma once

#include "core/common.h"

namespace gpuops {

// These are MurmurHash3's finalisers, in which every bit of the key moves every bit of the hash.
GPUOPS_HD uint32_t hash(uint32_t key) {
  key = (key ^ key >> 16) * 0x85ebca6b;
  key = (key ^ key >> 13) * 0xc2b2ae35;
  return key ^ key >> 16;
}

GPUOPS_HD uint32_t hash(uint64_t key) {
  key = (key ^ key >> 33) * 0xff51afd7ed558ccd;
  return (key ^ key >> 33) * 0xc4ceb9fe1a85ec53 >> 32;
}

// Linear probing, in a table of any size.
template <class Key>
GPUOPS_HD uint32_t home_slot(Key key, uint32_t slots) {
  return uint64_t(hash(key)) * slots >> 32;
}

GPUOPS_HD uint32_t next_slot(uint32_t slot, uint32_t slots) { return slot + 1 < slots ? slot + 1 : 0; }

// In a table that is half full, a probe this long means that the keys were chosen to collide.
constexpr int kLongestProbe = 128;
constexpr uint32_t kNoHashSlot = UINT32_MAX;

}  // namespace gpuops
