// The words that a GPU's median networks compare. Keys of one or two bytes are packed in pairs, which Hopper
// compares in one instruction. The two keys of a pair belong to windows that lie far apart. The neighbours in
// a window are therefore whole words, and nothing is ever shifted.
#pragma once

#include "device/warp/lanes.cuh"
#include "rank/cuda/methods.cuh"
#include "rank/network.h"

namespace gpuops::rank {

// A quad is four neighbours in a row. It is the width of a network's patch, and the unit of packing.
constexpr int kQuad = 4;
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

// Converts between the elements of one or two quads, and the four words that the network compares.
template <class Key>
struct Packing {
  static constexpr int kKeys = kKeysPerWord<Key>;
  using Quads = Vec<Vec<Key, kQuad>, kKeys>;
  using Words = Vec<Word<Key>, kQuad>;

  ReversibleOrder<Key> key_order;

  __device__ Words pack(const Quads& quads) const {
    Words words;
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      uint32_t word = key_order(quads[0][i]);
      if constexpr (kKeys == 2) word = __byte_perm(word, key_order(quads[1][i]), 0x5410);
      words[i] = {word};
    }
    return words;
  }

  __device__ Quads unpack(const Word<Key> (&words)[kQuad]) const {
    Quads quads;
#pragma unroll
    for (int i = 0; i < kQuad * kKeys; ++i)
      quads[i / kQuad][i % kQuad] = key_order.bits_of(bit_cast<uint32_t>(words[i % kQuad]) >> i / kQuad * 16);
    return quads;
  }
};

// A byte written twice sorts as it did, so one permutation makes a pair.
template <>
struct Packing<uint8_t> {
  using Quads = Vec<Vec<uint8_t, kQuad>, 2>;

  ReversibleOrder<uint8_t> key_order;

  __device__ uint32_t signs() const { return key_order(0) * 0x01010101u; }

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

}  // namespace gpuops::rank
