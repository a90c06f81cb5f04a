// Puts a few words in order by comparing all pairs: more work than need be, but in vectors and with no
// branches.
#pragma once

#include <cstring>

#include "host/simd.h"

namespace gpuops {

constexpr int kMostCompared = 64;

// `order[rank]` becomes the position of that rank, and ties keep their order. A Word is uint32_t or uint64_t.
template <class Word>
GPUOPS_COLD void order_by_comparing(const Word* words, int count, uint8_t* order) {
  // Vector units compare signed numbers.
  using Signed = std::make_signed_t<Word>;
  typedef Signed Lanes __attribute__((vector_size(32)));
  constexpr int kLanes = sizeof(Lanes) / sizeof(Word);
  constexpr Word kSign = Word(1) << (8 * sizeof(Word) - 1);
  with_best_isa([=] {
    Signed places[kMostCompared];
    for (int i = 0; i < count; ++i) places[i] = words[i] ^ kSign;
    for (int first = 0; first < count; first += kLanes) {
      const int end = min(first + kLanes, count);
      Lanes own, lane, ranks = Lanes{} + Signed(first);
      std::memcpy(&own, places + first, sizeof(own));
      for (int i = 0; i < kLanes; ++i) lane[i] = first + i;
      // A comparison gives -1 where it holds.
#pragma GCC unroll 4
      for (int j = 0; j < first; ++j) ranks += places[j] > own;
      for (int j = first; j < end; ++j)
        ranks -= (own > places[j]) | ((own == places[j]) & (lane > Signed(j)));
#pragma GCC unroll 4
      for (int j = end; j < count; ++j) ranks -= own > places[j];
      for (int i = first; i < end; ++i) order[ranks[i - first]] = i;
    }
  });
}

}  // namespace gpuops
