// The GPU selects among *records*. A record is one unsigned integer that stands for an element:
//
//   | key: the element's bits, mapped by TopAlignedOrder | index: its position in the row |
//
// The least record comes first in the wanted order, and no two records of a row are equal. So ties need no
// code: a threshold between equal values divides them by position, and any order of work gives the stable
// result. Each half is a Word, which has 32 bits, or 64 for 64-bit elements and for rows past 2^31.
#pragma once

#include "core/bits.h"
#include "core/key_order.h"
#include "device/warp/lanes.cuh"

namespace gpuops::select {

template <class Word>
using Record = std::conditional_t<sizeof(Word) == 4, uint64_t, unsigned __int128>;

// This record stands for an element that is masked, or beyond the end of its row. It comes after every real
// one.
template <class Word>
constexpr Record<Word> kHidden = ~Record<Word>(0);

template <class Word>
__device__ __forceinline__ Record<Word> record_of(Word key, Word index) {
  return Record<Word>(key) << 8 * sizeof(Word) | index;
}

__device__ __forceinline__ uint32_t key_of(uint64_t record) { return record >> 32; }
__device__ __forceinline__ uint64_t key_of(unsigned __int128 record) { return record >> 64; }
__device__ __forceinline__ uint32_t index_of(uint64_t record) { return record; }
__device__ __forceinline__ uint64_t index_of(unsigned __int128 record) { return record; }

// The records from `low` to `high`, both included. By default, these are all the real ones.
template <class Word>
struct Bracket {
  Record<Word> low = 0, high = kHidden<Word> - 1;

  __device__ bool holds(Record<Word> record) const { return record >= low & record <= high; }
};

}  // namespace gpuops::select
