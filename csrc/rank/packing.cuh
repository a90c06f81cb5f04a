// What a GPU's networks compare. Keys of one or two bytes travel in pairs, which Hopper compares in one
// instruction. The two come from places far apart, so a window's neighbours are whole words and nothing is
// ever shifted.
#pragma once

#include "device/warp/lanes.cuh"
#include "rank/network.h"
#include "rank/rank.h"

namespace gpuops::rank {

constexpr int kQuad = 4;  // Neighbours in a row: the width of a network's patch, and the unit of packing.
constexpr int kPatchHeight = 2;

struct KeyPair {
  uint32_t word;

  friend __device__ KeyPair lesser(KeyPair a, KeyPair b) { return {__vminu2(a.word, b.word)}; }
  friend __device__ KeyPair greater(KeyPair a, KeyPair b) { return {__vmaxu2(a.word, b.word)}; }
};

template <class Key>
constexpr int kKeysPerWord = sizeof(Key) < 4 ? 2 : 1;

template <class Key>
using Word = std::conditional_t<kKeysPerWord<Key> == 2, KeyPair, uint32_t>;

// Between a quad of elements from each place and the words that the network compares.
template <class Key>
struct Packing {
  static constexpr int kKeys = kKeysPerWord<Key>;
  using Quads = Vec<Vec<Key, kQuad>, kKeys>;
  using Words = Vec<Word<Key>, kQuad>;

  Keys<Key> keys;

  __device__ Words pack(const Quads& quads) const {
    Words words;
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      uint32_t word = keys.of(quads[0][i]);
      if constexpr (kKeys == 2) word = __byte_perm(word, keys.of(quads[1][i]), 0x5410);
      words[i] = {word};
    }
    return words;
  }

  __device__ Quads unpack(const Word<Key> (&words)[kQuad]) const {
    Quads quads;
#pragma unroll
    for (int i = 0; i < kQuad * kKeys; ++i)
      quads[i / kQuad][i % kQuad] = keys.bits_of(bit_cast<uint32_t>(words[i % kQuad]) >> i / kQuad * 16);
    return quads;
  }
};

// A byte written twice sorts as it did, so one permutation makes a pair.
template <>
struct Packing<uint8_t> {
  using Quads = Vec<Vec<uint8_t, kQuad>, 2>;

  Keys<uint8_t> keys;

  __device__ uint32_t signs() const { return keys.of(0) * 0x01010101u; }

  __device__ Vec<KeyPair, kQuad> pack(const Quads& quads) const {
    const uint32_t a = bit_cast<uint32_t>(quads[0]) ^ signs(), b = bit_cast<uint32_t>(quads[1]) ^ signs();
    Vec<KeyPair, kQuad> words;
#pragma unroll
    for (int i = 0; i < kQuad; ++i) words[i] = {__byte_perm(a, b, 0x4400 + 0x1111 * i)};
    return words;
  }

  __device__ Quads unpack(const KeyPair (&words)[kQuad]) const {
    const uint32_t left = __byte_perm(words[0].word, words[1].word, 0x6240);
    const uint32_t right = __byte_perm(words[2].word, words[3].word, 0x6240);
    return bit_cast<Quads>(Vec<uint32_t, 2>{__byte_perm(left, right, 0x5410) ^ signs(),
                                            __byte_perm(left, right, 0x7632) ^ signs()});
  }
};

// Returns false unless rows are whole, aligned vectors.
bool median_of_nine_in_registers(Context&, const Filter&);

}  // namespace gpuops::rank
