// Reads a row of any dtype and strides as records.
//
// The width of the elements is looked up at run time, once for each batch of loads, so a kernel is compiled
// only once for each Word. Contiguous elements are loaded in aligned *groups* of four. The few at the ends of
// a row, and all those of a row with strides or a mask, are loaded one by one.
#pragma once

#include "select/api.h"
#include "select/cuda/records.cuh"
#include "select/cuda/team.cuh"

namespace gpuops::select {

constexpr int kGroupSize = 4;

// All the rows of a call, and their order. Kernels take this as a __grid_constant__.
template <class WordType>
struct Input {
  using Word = WordType;

  StridedRows rows;
  Numbers lengths;
  TopAlignedOrder<Word> order;
  Word length;
  int width;
  bool is_descending;
  bool is_matrix;  // One dimension numbers the rows.
  bool is_plain;   // Each row is contiguous, and has no mask.
  bool has_plain_floats;

  Input(const StridedRows& rows, bool descending, Numbers lengths = {})
      : rows(rows),
        lengths(lengths),
        order(rows.values.dtype, descending),
        length(rows.per_row()),
        width(width_of(rows.values.dtype)),
        is_descending(descending),
        is_matrix(rows.row_sizes[0] == rows.rows),
        is_plain(rows.values.stride == 1 && rows.runs == 1 && !rows.mask.data),
        has_plain_floats(is_plain && is_float(rows.values.dtype)) {}

  // Returns the length of a part, if `parts` blocks share a row.
  int64_t part_length(int64_t parts) const {
    return round_up(ceil_div<int64_t>(length, parts), kVectorBytes);
  }
};

__device__ __forceinline__ uint64_t load_element(const void* data, int64_t index, int width) {
  if (width == 4) return static_cast<const uint32_t*>(data)[index];
  if (width == 2) return static_cast<const uint16_t*>(data)[index];
  return width == 1 ? static_cast<const uint8_t*>(data)[index] : static_cast<const uint64_t*>(data)[index];
}

__device__ __forceinline__ void store_element(void* data, int64_t index, int width, uint64_t bits) {
  void* element = static_cast<char*>(data) + index * width;
  if (width == 4) *static_cast<uint32_t*>(element) = bits;
  if (width == 2) *static_cast<uint16_t*>(element) = bits;
  if (width == 1) *static_cast<uint8_t*>(element) = bits;
  if (width == 8) *static_cast<uint64_t*>(element) = bits;
}

template <class Word>
class Row {
 public:
  using Group = Vec<Record<Word>, kGroupSize>;

  __device__ __forceinline__ Row(const Input<Word>& input, int64_t row) : input_(&input) {
    // The divisions of `locate` would show in the time of a short row, and most inputs are matrices.
    const RowIndex where = input.is_matrix ? RowIndex{row} : input.rows.locate(row);
    values_ =
        static_cast<const char*>(input.rows.values.data) + input.rows.values.offset_of(where) * input.width;
    if (input.rows.mask.data)
      mask_ = static_cast<const uint8_t*>(input.rows.mask.data) + input.rows.mask.offset_of(where);
    size_ = input.lengths.data ? Word(input.lengths.size_at(row, input.length)) : input.length;
  }

  // Returns up to `size` elements from `begin` on. Their records keep their positions in the whole row.
  __device__ Row part(Word begin, Word size) const {
    Row part = *this;
    part.begin_ = min(begin, size_), part.size_ = min(size, size_ - part.begin_);
    return part;
  }

  __device__ Word begin() const { return begin_; }
  __device__ Word size() const { return size_; }
  __device__ bool has_mask() const { return mask_; }
  __device__ const Input<Word>& input() const { return *input_; }

  // These two are for a contiguous row. A position counts from the start of the whole row, even in a part.
  __device__ const char* address_of(Word position) const {
    return values_ + uint64_t(position) * input_->width;
  }

  __device__ uint32_t elements_before_boundary(uint32_t bytes) const {
    const uint32_t gap = -reinterpret_cast<uintptr_t>(address_of(begin_)) & (bytes - 1);
    return min<Word>(gap >> (__ffs(input_->width) - 1), size_);
  }

  // Returns the bits of a record's element. They follow from the key, except for zeros, NaNs and true bytes,
  // which are read again. The row must be one run.
  __device__ __forceinline__ uint64_t bits_of(Record<Word> record) const {
    const TopAlignedOrder<Word>& order = input_->order;
    if (order.is_shared(key_of(record))) [[unlikely]]
      return load_element(values_, int64_t(index_of(record)) * input_->rows.values.stride, input_->width);
    return order.top_bits_at(key_of(record)) >> order.shift();
  }

  // Returns the records of four elements from `offset` on, at any alignment.
  __device__ __forceinline__ Group group_at(Word offset) const {
    if (!input_->is_plain || offset + kGroupSize > size_ || (offset + phase()) % kGroupSize)
      return gather({offset, offset + 1, offset + 2, offset + 3});
    return load_groups<1>(begin_ + offset, 0);
  }

  // Calls `visit(record)` for this thread's share of the row, and also with some hidden records. It returns
  // how many of this thread's elements were masked.
  template <int kBytesInFlight = tuning::kBytesInFlight, class Visit>
  __device__ __forceinline__ Word for_each(Team team, Visit visit) const {
    return for_each_batch<kBytesInFlight>(team, [&](const auto& batch) {
#pragma unroll
      for (int i = 0; i < batch.kSize; ++i) visit(batch[i]);
    });
  }

  // Does the same for a visitor that takes a Vec of all the records that the thread has loaded together.
  template <int kBytesInFlight = tuning::kBytesInFlight, class Visit>
  __device__ __forceinline__ Word for_each_batch(Team team, Visit visit) const {
    constexpr int kInFlight = max(kBytesInFlight / int(kGroupSize * sizeof(Word)), 1);
    const Word step = team.threads(), head = min(-phase() % kGroupSize, size_);
    const Word groups = input_->is_plain ? (size_ - head) / kGroupSize : 0,
               singles = size_ - groups * kGroupSize;
    const Word stride = step * kGroupSize, end = begin_ + head + groups * kGroupSize;
    Word next = begin_ + head + team.thread() * kGroupSize;
    for (; next + (kInFlight - 1) * stride < end; next += kInFlight * stride) {
      const auto batch = load_groups<kInFlight>(next, stride);
      prefetch(next + (kInFlight + lane_index() % kInFlight) * stride, end);
      visit(batch);
    }
#pragma unroll 1
    for (; kInFlight > 1 && next < end; next += stride) visit(load_groups<1>(next, 0));

    Word masked = 0;
    for (Word first = team.thread(); first < singles; first += kGroupSize * step) {
      const auto offsets = single_offsets(first, step, head, groups * kGroupSize);
      const Group group = gather(offsets);
#pragma unroll
      for (int i = 0; i < kGroupSize; ++i) masked += offsets[i] < size_ && group[i] == kHidden<Word>;
      visit(group);
    }
    return masked;
  }

  // Does the same for one warp. All its lanes get the same number of batches, so the visitor may use
  // shuffles.
  template <class Visit>
  __device__ __forceinline__ void for_each_batch_in_step(Visit visit) const {
    constexpr int kInFlight = tuning::kBytesInFlight / (kGroupSize * sizeof(Word)),
                  kStride = kWarpSize * kGroupSize;
    const Word head = min(-phase() % kGroupSize, size_), own = lane_index() * kGroupSize;
    const Word grouped = input_->is_plain ? (size_ - head) / kGroupSize * kGroupSize : 0,
               end = begin_ + head + grouped;
    for (Word first = begin_ + head; first < end; first += kInFlight * kStride) {
      auto batch =
          load_groups<kInFlight>(first + own, kStride, [=](Word at) { return min(at, end - kGroupSize); });
      prefetch(first + own + (kInFlight + lane_index() % kInFlight) * kStride, end);
      if (first + kInFlight * kStride > end) {
#pragma unroll
        for (int i = 0; i < batch.kSize; ++i) batch[i] = index_of(batch[i]) < end ? batch[i] : kHidden<Word>;
      }
      visit(batch);
    }
    for (Word first = 0; first < size_ - grouped; first += kStride)
      visit(gather(single_offsets(first + lane_index(), kWarpSize, head, grouped)));
  }

 private:
  // Returns the offsets of four elements that are in no group. The row has `head` such elements, then
  // `grouped` elements in groups, and then the other single ones.
  __device__ __forceinline__ static Vec<Word, kGroupSize> single_offsets(Word first, Word step, Word head,
                                                                         Word grouped) {
    Vec<Word, kGroupSize> offsets;
#pragma unroll
    for (int i = 0; i < kGroupSize; ++i)
      offsets[i] = first + i * step + (first + i * step < head ? 0 : grouped);
    return offsets;
  }

  // Returns how many elements past a group's boundary the first one lies.
  __device__ Word phase() const {
    return ((reinterpret_cast<uintptr_t>(values_) >> (__ffs(input_->width) - 1)) + begin_) % kGroupSize;
  }

  // Calls `f` with the row's elements, as unsigned integers of their width.
  template <class F>
  __device__ __forceinline__ void visit_elements(F f) const {
    const auto as = [&]<class T>(T) {
      __builtin_assume(__isGlobal(values_));
      f(reinterpret_cast<const T*>(values_));
    };
    const int width = input_->width;
    width == sizeof(Word)             ? as(Word{})
    : width == 2                      ? as(uint16_t{})
    : width == 1 || sizeof(Word) == 4 ? as(uint8_t{})
                                      : as(uint32_t{});
  }

  struct InPlace {
    __device__ Word operator()(Word group) const { return group; }
  };

  // Loads N groups that are `stride` elements apart, from the aligned element `first` on. `source` may
  // redirect a load that would pass the end of the row.
  template <int N, class Source = InPlace>
  __device__ __forceinline__ Vec<Record<Word>, N * kGroupSize> load_groups(Word first, Word stride,
                                                                           Source source = {}) const {
    Word top_bits[N * kGroupSize];
    visit_elements([&]<class T>(const T* elements) {
      using Words = Vec<uint32_t, sizeof(T)>;  // Narrow elements stay packed until all loads are under way.
      Words loaded[N];
#pragma unroll
      for (int g = 0; g < N; ++g)
        loaded[g] = *reinterpret_cast<const Words*>(elements + source(first + g * stride));
#pragma unroll
      for (int i = 0; i < N * kGroupSize; ++i) {
        const T element = bit_cast<Vec<T, kGroupSize>>(loaded[i / kGroupSize])[i % kGroupSize];
        top_bits[i] = Word(element) << 8 * (sizeof(Word) - sizeof(T));
      }
    });
    Vec<Record<Word>, N * kGroupSize> records;
#pragma unroll
    for (int i = 0; i < records.kSize; ++i)
      records[i] =
          record_of<Word>(input_->order(top_bits[i]), first + i / kGroupSize * stride + i % kGroupSize);
    return records;
  }

  // Between them, the lanes of a warp ask L2 for its next batch, so that memory is busy while they work on
  // this one.
  __device__ __forceinline__ void prefetch(Word element, Word end) const {
    if (element < end) prefetch_to_l2(address_of(element));
  }

  // Loads four single elements. Those that are masked or past the end become hidden records.
  __device__ __forceinline__ Group gather(Vec<Word, kGroupSize> offsets) const {
    const StridedRows& rows = input_->rows;
    const Word run_length = rows.run_length;
    Word runs[kGroupSize] = {}, bits[kGroupSize] = {};
    uint32_t is_shown[kGroupSize];
#pragma unroll
    for (int i = 0; i < kGroupSize; ++i) {
      is_shown[i] = offsets[i] < size_;
      if (rows.runs > 1) runs[i] = (begin_ + offsets[i]) / run_length;
    }
    const auto load_each = [&](const auto* data, const Operand& operand, auto& loaded) {
#pragma unroll
      for (int i = 0; i < kGroupSize; ++i) {
        if (offsets[i] < size_)
          loaded[i] = data[runs[i] * operand.run_stride +
                           (begin_ + offsets[i] - runs[i] * run_length) * operand.stride];
      }
    };
    if (mask_) load_each(mask_, rows.mask, is_shown);
    visit_elements([&](const auto* elements) { load_each(elements, rows.values, bits); });
    Group group;
#pragma unroll
    for (int i = 0; i < kGroupSize; ++i)
      group[i] = is_shown[i]
                     ? record_of<Word>(input_->order(bits[i] << input_->order.shift()), begin_ + offsets[i])
                     : kHidden<Word>;
    return group;
  }

  const Input<Word>* input_;
  const char* values_;
  const uint8_t* mask_ = nullptr;
  Word begin_ = 0, size_;
};

}  // namespace gpuops::select
