// A block's stable sort of one tile of the finish, from the spare buffers to the output.
//
// It is an interpolation sort (device/block/bin_sort.cuh): the range of the tile's keys is divided evenly
// into more bins than there are keys. A tile that is too long for that, or whose keys crowd into a bin, is
// sorted digit by digit instead. Unlike bucket_sort.cuh it knows that range without a reduction, and keeps
// only one word of each key on chip.
#pragma once

#include "device/block/bin_sort.cuh"
#include "sort/cuda/finish_by_digits.cuh"
#include "sort/cuda/sectors.cuh"

namespace gpuops::sort {

template <class Key, class Value>
class FinishTile {
  using Word = Register<Key>;

  static constexpr int kThreads = tuning::kFinishTile.threads, kKeys = tuning::kFinishTile.keys_per_thread;
  static constexpr int kSize = tuning::kFinishTile.size();
  static constexpr bool kHasValues = kValueBytes<Value> > 0;
  static constexpr bool kMovesRecords = sizeof(Key) == 4 && kValueBytes<Value> == 4;  // Each as one word.

  // The top bits of a scaled key name its bin. They are then shifted out, and the key's position, which
  // breaks ties, is shifted in at the bottom.
  static constexpr int kBinBits = 13, kBins = 1 << kBinBits;
  static_assert(kSize <= kBins);

 public:
  // In shared memory.
  union Storage {
    struct {
      union {
        BinCounters<kThreads, kBins> bins;
        DigitCounters of_warp[kThreads / kWarpSize];  // For sort_by_digits.
      };
      union {
        Word items[kSize];
        Value values[kSize];
      };
    };
    Vec<uint32_t, 2> records[kMovesRecords ? kSize : 1];
  };

  __device__ FinishTile(const SortBuffers<Key, Value>& buffers, const BitField<Key>& field, int64_t begin,
                        uint32_t size)
      : buffers_(buffers), field_(field), shared_(*dynamic_shared<Storage>()), begin_(begin), size_(size) {}

  // The keys are in order, but for the `low_bits` of their ordered keys.
  __device__ void sort(Word low_bits, bool tries_buckets) const {
    if (size_ > kSize || !tries_buckets || !sort_by_buckets(low_bits))
      sort_by_digits(buffers_, field_, begin_, size_);
    __syncthreads();
  }

 private:
  // Calls `visit(k, position)` for this thread's keys.
  template <class Visit>
  __device__ void for_each_key(Visit visit, uint32_t first = threadIdx.x) const {
    keep_in_register(first);  // Otherwise every key's position would be kept from one phase to the next.
    const int left = size_ - first;
#pragma unroll
    for (int k = 0; k < kKeys; ++k) {
      if (k * kThreads < left) visit(k, int(first) + k * kThreads);
    }
  }

  __device__ bool sort_by_buckets(Word low_bits) const {
    const Key* keys = buffers_.keys.spare + begin_;
    Word items[kKeys] = {};
    for_each_key([&](int k, int position) { items[k] = keys[position]; });
    const Word least = field_(keys[0]) & ~low_bits, range = (field_(keys[size_ - 1]) | low_bits) - least;
    const int scale = sizeof(Word) == 8 ? __clzll(range) : __clz(range);
    if (kHasValues && threadIdx.x == 0) prefetch_to_l2(buffers_.values.spare + begin_, size_);
    shared_.bins.clear();
    __syncthreads();

    // To save registers, one word of each key holds different things in turn. First it is the key's bin, and
    // its turn there.
    uint32_t packed[kKeys] = {}, last_turn = 0;
    for_each_key([&](int k, int position) {
      const Word scaled = (field_(items[k]) - least) << scale;
      const uint32_t bin = scaled >> (8 * sizeof(Word) - kBinBits);
      const uint16_t turn = shared_.bins.add(bin);
      items[k] = scaled << kBinBits | position;
      packed[k] = bin << 16 | turn;
      last_turn = max(last_turn, turn);
    });
    if (__syncthreads_or(last_turn >= tuning::kMostKeysInBin)) return false;
    shared_.bins.counts_to_starts();
    __syncthreads();

    // Then it is the end and the start of that bin.
    for_each_key([&](int k, int) {
      const uint16_t* bounds = shared_.bins.starts + (packed[k] >> 16);
      shared_.items[bounds[0] + uint16_t(packed[k])] = items[k];
      packed[k] = bounds[1] << 16 | bounds[0];
    });
    __syncthreads();

    // At last it is the key's slot in the sorted tile.
    for_each_key([&](int k, int) {
      const uint32_t start = uint16_t(packed[k]), end = packed[k] >> 16;
      packed[k] = start;
#pragma unroll 1
      for (uint32_t other = start + (end - start == 1); other < end; ++other)
        packed[k] += shared_.items[other] < items[k];
    });
    if constexpr (kMovesRecords) return permute_records(packed), true;
    permute(packed, buffers_.keys.spare, buffers_.keys.output);
    if constexpr (kHasValues)
      buffers_.visit_final_values([&](auto* output) { permute(packed, buffers_.values.spare, output); });
    return true;
  }

  // Moves each element to its slot. It goes through shared memory, so that both the reads and the writes are
  // coalesced.
  template <class T, class Written>
  __device__ void permute(const uint32_t (&slots)[kKeys], const T* source, Written* target) const {
    T* staged = reinterpret_cast<T*>(shared_.items);
    T loaded[kKeys] = {};
    for_each_key([&](int k, int position) { loaded[k] = (source + begin_)[position]; });
    __syncthreads();
    for_each_key([&](int k, int) { staged[slots[k]] = loaded[k]; });
    __syncthreads();
    for_each_key([&](int, int slot) { (target + begin_)[slot] = staged[slot]; },
                 aligned_thread<kThreads>(begin_));
  }

  // Does the same for keys and values together, with half the barriers and one wait for memory.
  __device__ void permute_records(const uint32_t (&slots)[kKeys]) const {
    Vec<uint32_t, 2> loaded[kKeys] = {};
    for_each_key([&](int k, int position) {
      loaded[k] = {(buffers_.keys.spare + begin_)[position], (buffers_.values.spare + begin_)[position]};
    });
    __syncthreads();
    for_each_key([&](int k, int) { shared_.records[slots[k]] = loaded[k]; });
    __syncthreads();
    buffers_.visit_final_values([&](auto* values) {
      const auto write = [&](int, int slot) {
        const Vec<uint32_t, 2> record = shared_.records[slot];
        (buffers_.keys.output + begin_)[slot] = record[0], (values + begin_)[slot] = record[1];
      };
      for_each_key(write, aligned_thread<kThreads>(begin_));
    });
  }

  const SortBuffers<Key, Value>& buffers_;
  const BitField<Key>& field_;
  Storage& shared_;
  int64_t begin_;
  uint32_t size_;
};

}  // namespace gpuops::sort
