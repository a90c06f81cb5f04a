// The rules of a test of membership that the CPU and the GPU share.
//
// The set holds keys in the dtype of the elements. A test value that this dtype cannot hold equals no
// element, and is left out, as NaN is. The set is a bitmap if its keys lie close together, as ids do, and a
// hash table if not.
#pragma once

#include <random>

#include "core/hash.h"
#include "search/keys.h"

namespace gpuops::search {

// A longer test array is taken in pieces, so that a table's slots can be numbered in 32 bits.
constexpr int64_t kMostKeys = 1 << 28;

// The keys [least, least + span] have a bit each.
template <class Word>
struct Bitmap {
  uint32_t* words;
  Word least, span;

  GPUOPS_HD uint32_t* word_of(Word key) const { return words + (key - least) / 32; }
  GPUOPS_HD uint32_t bit_of(Word key) const { return 1u << (key - least) % 32; }

  GPUOPS_HD bool contains(Word key) const {
    const bool is_inside = Word(key - least) <= span;
    return is_inside & ((*word_of(is_inside ? key : least) & bit_of(key)) != 0);
  }
};

// One piece of the test array, and all the elements.
template <class Bits>
struct Members : Membership {
  using Word = Register<Bits>;

  Keys<Bits> keys;
  int test_width;
  Word multiplier;
  bool follows_piece;  // The results already say which elements an earlier piece holds.

  Members(const Membership& whole, int64_t first)
      : Membership(whole),
        keys(elements.dtype),
        test_width(width_of(test.dtype)),
        multiplier(random_odd_number()),
        follows_piece(first > 0) {
    test.data = static_cast<const char*>(test.data) + first * test_width;
    test.length = min(test.length - first, kMostKeys);
  }

  GPUOPS_HD Word key_of(Bits element) const { return keys(element) >> keys.kShift; }

  // A hash table holds this product, which is different for each key. Its factor is drawn at random, so no
  // input can have been chosen to collide, and probes need no limit. Results do not depend on it.
  GPUOPS_HD Word scrambled(Word key) const { return key * multiplier; }

  struct TestKey {
    Word key;
    bool is_member;
  };

  GPUOPS_HD uint64_t test_bits(int64_t index) const { return bits_at(test, test_width, index); }

  GPUOPS_HD TestKey test_key(uint64_t bits) const {
    const Neighbour neighbour =
        test.dtype == elements.dtype ? Neighbour{bits, 0} : neighbour_in(elements.dtype, test.dtype, bits);
    return {key_of(neighbour.bits), neighbour.side == 0 && !keys.is_nan(neighbour.bits)};
  }

  GPUOPS_HD uint8_t result(int64_t index, bool is_found) const {
    return follows_piece && !is_found ? results[index] : is_found != invert;
  }

 private:
  static uint64_t random_odd_number() {
    static const uint64_t number = [] {
      std::random_device device;
      return uint64_t(device()) << 32 | device() | 1;
    }();
    return number;
  }
};

// Calls `visit` with the Members of each piece. An empty test array is one piece.
template <class Visit>
void for_each_piece(Context& context, const Membership& membership, Visit visit) {
  if (membership.elements.length == 0) return;
  visit_width(width_of(membership.elements.dtype), [&]<class Bits>(Bits) {
    for (int64_t first = 0; first < max(membership.test.length, 1); first += kMostKeys) {
      const Context::ScratchScope scope(context);
      visit(Members<Bits>(membership, first));
    }
  });
}

}  // namespace gpuops::search
