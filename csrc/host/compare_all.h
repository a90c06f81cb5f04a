// Sorts a few words by comparing all pairs: the rank of a word is the number of words that come before it.
// That is quadratic, but it runs in vectors and has no branches, so it wins for up to kMostCompared words.
#pragma once

#include <cstring>

#include "host/simd.h"

namespace gpuops {

constexpr int kMostCompared = 64;

// Sets `order[rank]` to the position of the word that has that rank. Ties keep their order. A Word is
// uint32_t or uint64_t.
template <class Word>
GPUOPS_COLD void order_by_comparing(const Word* words, int count, uint8_t* order) {
  // Vector units compare signed numbers.
  using Signed = std::make_signed_t<Word>;
  typedef Signed Lanes __attribute__((vector_size(32)));
  constexpr int kLanes = sizeof(Lanes) / sizeof(Word);
  constexpr Word kSign = Word(1) << (8 * sizeof(Word) - 1);
  with_best_isa([=] {
    Signed keys[kMostCompared];
    for (int i = 0; i < count; ++i) keys[i] = words[i] ^ kSign;
    for (int first = 0; first < count; first += kLanes) {
      const int end = min(first + kLanes, count);
      Lanes own, lane, ranks = Lanes{} + Signed(first);
      std::memcpy(&own, keys + first, sizeof(own));
      for (int i = 0; i < kLanes; ++i) lane[i] = first + i;
      // A comparison gives -1 where it holds.
#pragma GCC unroll 4
      for (int j = 0; j < first; ++j) ranks += keys[j] > own;
      for (int j = first; j < end; ++j) ranks -= (own > keys[j]) | ((own == keys[j]) & (lane > Signed(j)));
#pragma GCC unroll 4
      for (int j = end; j < count; ++j) ranks -= own > keys[j];
      for (int i = first; i < end; ++i) order[ranks[i - first]] = i;
    }
  });
}

}  // namespace gpuops
