// Packs lexsort's keys on the CPU: a batch that stays in the L1 cache, a key at a time.
#include <algorithm>

#include "host/threads.h"
#include "sort/key_pack.h"

namespace gpuops::sort {

void pack_keys(Context&, const KeyPack& pack, int64_t count, void* packed) {
  constexpr int kBatch = 1024;
  parallel_each(ceil_div(count, kBatch), kBatch, [&](int64_t batch) {
    const int64_t first = batch * kBatch, size = min(count - first, kBatch);
    uint64_t words[kBatch] = {};
    for (int index = 0; index < pack.size; ++index) {
      const PackedKey key = pack.keys[index];
      visit_narrow_width(key.width, [&]<class Bits>(Bits) {
        for (int i = 0; i < size; ++i) words[i] |= key.bits_at<Bits>(first + i);
      });
    }
    visit_width(pack.width(),
                [&]<class Word>(Word) { std::copy_n(words, size, static_cast<Word*>(packed) + first); });
  });
}

}  // namespace gpuops::sort
