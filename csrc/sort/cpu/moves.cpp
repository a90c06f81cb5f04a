// The CPU's loops that only move data for a sort: gathering, transposing, and packing keys.
#include <algorithm>

#include "host/threads.h"
#include "sort/lexical.h"

namespace gpuops::sort {

void gather(Context&, EvenRows rows, int64_t stride, ConstIndices order, const Values& values) {
  if (values.item_bytes == 0) return;
  visit_wide_width(order.width, [&]<class Index>(Index) {
    visit_unit(values.input, values.item_bytes, [&]<class Moved>(Moved) {
      const Index* indices = static_cast<const Index*>(order.data);
      const Moved* input = static_cast<const Moved*>(values.input);
      Moved* output = static_cast<Moved*>(values.output);
      const int64_t units = values.item_bytes / sizeof(Moved);
      parallel_for(rows.elements(), ceil_div(kGrain, units), [=](int64_t begin, int64_t end) {
        const int64_t slab = rows.length * stride;
        int64_t slab_start = begin - begin % slab, column = begin % stride;
        for (int64_t item = begin; item < end; ++item, column = column + 1 < stride ? column + 1 : 0) {
          if (item == slab_start + slab) slab_start = item;
          const Moved* source = input + (slab_start + indices[item] * stride + column) * units;
          Moved* target = output + item * units;
          units == 1 ? void(*target = *source) : void(std::copy_n(source, units, target));
        }
      });
    });
  });
}

void transpose(Context&, const Transposition& job) {
  // A tile has few lines, since a width that is a power of two puts them all in one set of the cache.
  constexpr int64_t kTileHeight = 16, kTileWidth = 256;
  const int64_t down = ceil_div(job.height, kTileHeight), across = ceil_div(job.width, kTileWidth);
  const int64_t tile_size = min(job.height, kTileHeight) * min(job.width, kTileWidth);
  job.visit_types([&]<class From, class To>(From, To) {
    parallel_for(job.slabs * across * down, kGrain / tile_size, [&](int64_t begin, int64_t end) {
      for (int64_t tile = begin; tile < end; ++tile) {
        const int64_t top = tile % down * kTileHeight, left = tile / down % across * kTileWidth;
        const int64_t slab = tile / down / across * job.height * job.width;
        const From* input = static_cast<const From*>(job.input) + slab;
        To* output = static_cast<To*>(job.output) + slab;
        const int64_t bottom = min(top + kTileHeight, job.height), right = min(left + kTileWidth, job.width);
        for (int64_t x = left; x < right; ++x) {
          for (int64_t y = top; y < bottom; ++y) output[x * job.height + y] = input[y * job.width + x];
        }
      }
    });
  });
}

// A batch stays in the L1 cache while each key in turn is added to it.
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
