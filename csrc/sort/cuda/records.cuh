// What the sample sort moves: records, each a key with its index in the row and perhaps a value.
//
// Records are ordered by the key and then by the index, so no two of a row are equal. Any order of work
// therefore gives the stable result, and splitters can divide the copies of one key like any other keys.
#pragma once

#include <numeric>

#include "sort/cuda/device_choice.cuh"

namespace gpuops::sort {

template <class Key, class Value>
class Record {
  static constexpr int kKeyWords = sizeof(Key) / 4, kWords = kKeyWords + 1 + kValueBytes<Value> / 4;
  static constexpr int kAlignment = std::gcd(4 * kWords, kVectorBytes);

 public:
  // So many records are a whole number of vectors.
  static constexpr int kMultiple = kVectorBytes / kAlignment;

  __device__ static Record of(Key key, uint32_t index, Value value) {
    Record record;
    __builtin_memcpy(record.words_, &key, sizeof(Key));
    record.words_[kKeyWords] = index;
    if constexpr (kValueBytes<Value> > 0)
      __builtin_memcpy(record.words_ + kKeyWords + 1, &value, sizeof(Value));
    return record;
  }

  __device__ static Record padding() { return of({}, UINT32_MAX, {}); }

  // Loads a record that is read only once, and so need not stay in L2.
  __device__ static Record streamed_from(const Record* source) {
    using Piece =
        std::conditional_t<kAlignment == 16, uint4, std::conditional_t<kAlignment == 8, uint2, uint32_t>>;
    Record record;
#pragma unroll
    for (int i = 0; i < sizeof(Record) / sizeof(Piece); ++i) {
      const Piece piece = __ldcs(reinterpret_cast<const Piece*>(source) + i);
      __builtin_memcpy(record.words_ + i * sizeof(Piece) / 4, &piece, sizeof(Piece));
    }
    return record;
  }

  // Hides the key from the compiler, which then cannot compute anything from it ahead of this point.
  __device__ void hide() { keep_in_register(words_[kKeyWords - 1]); }

  __device__ bool is_padding() const { return index() == UINT32_MAX; }

  __device__ Key key() const { return read<Key>(0); }
  __device__ uint32_t index() const { return words_[kKeyWords]; }
  __device__ Value value() const { return read<Value>(kKeyWords + 1); }

 private:
  template <class T>
  __device__ T read(int word) const {
    T result;
    __builtin_memcpy(&result, words_ + word, sizeof(T));
    return result;
  }

  alignas(kAlignment) uint32_t words_[kWords];
};

// Records compare as these do.
template <class Key>
struct alignas(2 * sizeof(Key)) SortKey {
  uint32_t index;
  Key key;  // The ordered key.

  __device__ bool operator<(const SortKey& other) const {
    if constexpr (sizeof(Key) == 4) return bit_cast<uint64_t>(*this) < bit_cast<uint64_t>(other);
    return key < other.key | (key == other.key & index < other.index);
  }
};

// The input and output arrays of a sort of records.
template <class Key, class Value>
struct RecordRows : EvenRows {
  BitField<Key> field;
  const Key* keys;
  const Value* values;
  Key* sorted_keys;
  Payload payload;

  RecordRows(const Keys& keys, const Payload& payload)
      : EvenRows(keys.rows),
        field(keys.field<Key>()),
        keys(static_cast<const Key*>(keys.input)),
        values(static_cast<const Value*>(payload.input)),
        sorted_keys(static_cast<Key*>(keys.output)),
        payload(payload) {}

  __device__ SortKey<Key> sort_key_of(const Record<Key, Value>& record) const {
    return {record.index(), field(record.key())};
  }

  __device__ Record<Key, Value> read(int64_t row_start, uint32_t index) const {
    Value value{};
    if constexpr (kValueBytes<Value> > 0) value = __ldcs(values + row_start + index);
    return Record<Key, Value>::of(__ldcs(keys + row_start + index), index, value);
  }

  __device__ void prefetch(int64_t first, int size) const {
    prefetch_to_l2(keys + first, size);
    if (kValueBytes<Value> > 0) prefetch_to_l2(values + first, size);
  }

  // Calls `visit` with a `write(slot, record)` for the output from `first` on.
  template <class Visit>
  __device__ void visit_writer(int64_t first, Visit visit) const {
    const auto with = [&]<class Written>(Written* output) {
      visit([key_output = sorted_keys + first, output = output + first](uint32_t slot,
                                                                        const Record<Key, Value>& record) {
        __stcs(key_output + slot, record.key());
        if constexpr (kValueBytes<Value> > 0) {
          __stcs(output + slot, record.value());
        } else if constexpr (kValueBytes<Written> > 0) {
          __stcs(output + slot, Written(record.index()));
        }
      });
    };
    if constexpr (kValueBytes<Value> == 0) {
      if (payload.width == 8) return with(static_cast<uint64_t*>(payload.output));
      if (payload.width == 4) return with(static_cast<uint32_t*>(payload.output));
    }
    with(static_cast<Value*>(payload.output));
  }
};

// How full a bucket is. One atomic adds to both numbers.
struct alignas(8) Fill {
  uint32_t slots, records;  // Slots include padding.
};

// The buckets that a partition makes, `ways` of each part. Each has `capacity` slots.
template <class Record>
struct Buckets {
  Record* memory;  // The slots of the buckets from `first` on.
  Fill* fills;     // The fills of all buckets.
  uint32_t first, ways, capacity;

  __device__ Record* slots_of(uint32_t bucket) const { return memory + int64_t(bucket - first) * capacity; }
};

}  // namespace gpuops::sort
