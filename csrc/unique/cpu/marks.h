// Setting marks, and reading them once they are counted, on the CPU.
#pragma once

#include <bit>

#include "host/threads.h"
#include "unique/steps.h"

namespace gpuops::unique {

// Calls `visit(position, rank)` for each mark that has fewer than `most` before it.
template <class Visit>
void for_each_mark(const Marks& marks, int64_t most, Visit visit) {
  parallel_each(marks.groups, Marks::kGroupSize, [&](int64_t group) {
    int64_t rank = marks.starts[group];
    for (int64_t word = group * Marks::kGroupWords; word < (group + 1) * Marks::kGroupWords; ++word) {
      for (uint32_t bits = marks.words[word]; bits && rank < most; bits &= bits - 1)
        visit(32 * word + std::countr_zero(bits), rank++);
    }
  });
}

// Marks position 0, and those others below `length` for which `is_marked` holds. Each costs `work` steps.
template <class IsMarked>
void set_marks(const Marks& marks, int64_t length, int64_t work, IsMarked is_marked) {
  // The words past the end cost nothing, and must not wake threads for a short input.
  const int64_t words = marks.groups * Marks::kGroupWords;
  parallel_each(words, ceil_div(length * work, max(words, 1)), [=](int64_t word) {
    uint32_t bits = 0;
    if (word > 0 && 32 * word + 32 <= length) {  // With no ends to look out for, the loop is vectorised.
      Vec<uint8_t, 32> flags;
#pragma GCC unroll 1
      for (int i = 0; i < 32; ++i) flags[i] = is_marked(32 * word + i);
      // The product gathers the low bits of eight bytes in its top byte.
      const auto eights = bit_cast<Vec<uint64_t, 4>>(flags);
      for (int i = 0; i < 4; ++i) bits |= uint32_t(eights[i] * 0x0102040810204080 >> 56) << 8 * i;
    } else {
      for (int64_t i = 32 * word; i < min(32 * word + 32, length); ++i)
        bits |= uint32_t(i == 0 || is_marked(i)) << i % 32;
    }
    marks.words[word] = bits;
  });
}

}  // namespace gpuops::unique
