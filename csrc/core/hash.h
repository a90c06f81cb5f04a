// MurmurHash3's finalisers: every bit of the key moves every bit of the hash.
#pragma once

#include "core/common.h"

namespace gpuops {

GPUOPS_HD uint32_t hash(uint32_t key) {
  key = (key ^ key >> 16) * 0x85ebca6b;
  key = (key ^ key >> 13) * 0xc2b2ae35;
  return key ^ key >> 16;
}

GPUOPS_HD uint32_t hash(uint64_t key) {
  key = (key ^ key >> 33) * 0xff51afd7ed558ccd;
  return (key ^ key >> 33) * 0xc4ceb9fe1a85ec53 >> 32;
}

}  // namespace gpuops
