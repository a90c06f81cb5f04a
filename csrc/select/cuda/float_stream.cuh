// Collects the candidates of a contiguous row of 16-bit or 32-bit floats, at the speed of the memory.
//
// Making a record of every element would take longer than loading it. So the floats are compared as they
// are, with a bound that is a float too, and each leaves only a bit in a mask. The few that pass are stored
// as *raw* candidates, which have the element's top-aligned bits where a record has its key. They become
// records later, when every thread has some.
#pragma once

#include "device/packed_floats.cuh"
#include "select/cuda/on_chip.cuh"

namespace gpuops::select {

// Calls `f` with a value of the input's type of float.
template <class F>
__device__ __forceinline__ void visit_float(const Input<uint32_t>& input, F f) {
  input.width == 4 ? f(float{}) : input.rows.values.dtype == DType::kFloat16 ? f(Float16{}) : f(BFloat16{});
}

// The test "comes no later than the record `last`", as a comparison of floats. In a rising order an element
// passes if it is less than the bound, and in a falling order unless it is.
struct FloatBounds {
  uint32_t with_ties,
      without_ties;   // The first passes the elements that tie with `last`, and the second not.
  uint32_t last_tie;  // This is the index of `last`.

  __device__ __forceinline__ FloatBounds(const Input<uint32_t>& input, Record<uint32_t> last)
      : last_tie(index_of(last)) {
    const uint32_t step = 1 << input.order.shift(), key = key_of(last) + (input.is_descending ? 0 : step);
    const auto packed = [&](uint32_t top) { return input.width == 2 ? top | top >> 16 : top; };
    with_ties = packed(input.order.top_bits_at(key)),
    without_ties = packed(input.order.top_bits_at(key - step));
  }

  // If the threshold is at +infinity or among the NaNs, one bound is a NaN, which divides nothing.
  __device__ __forceinline__ bool exist(const Input<uint32_t>& input) const {
    const uint32_t magnitude = input.width == 2 ? 0x7fff : 0x7fffffff;
    return max(with_ties & magnitude, without_ties & magnitude) <=
           uint32_t(infinity_bits(input.rows.values.dtype));
  }
};

class FloatStream {
 public:
  // The row is a head of single elements, aligned vectors, and a tail of single elements.
  __device__ __forceinline__ explicit FloatStream(const Row<uint32_t>& row)
      : input_(row.input()), is_half_(input_.width == 2) {
    const uint32_t head = row.elements_before_boundary(kVectorBytes);
    first_position_ = row.begin() + head;
    vectors_ = reinterpret_cast<const Vector*>(row.address_of(first_position_));
    count_ = (row.size() - head) >> vector_bits();
    const uint32_t offset = threadIdx.x + (threadIdx.x < head ? 0 : count_ << vector_bits());
    single_position_ = offset < row.size() ? row.begin() + offset : kNone;
  }

  // Starts the first loads, which can arrive while the block is still working out its threshold.
  __device__ __forceinline__ void start() {
    load(threadIdx.x);
    if (single_position_ == kNone) return;
    const int offset = single_position_ - first_position_;
    single_ = is_half_ ? reinterpret_cast<const uint16_t*>(vectors_)[offset]
                       : reinterpret_cast<const uint32_t*>(vectors_)[offset];
  }

  // Appends the elements that pass to the block's candidates. Ties pass by whole vectors, so a few after
  // `last_tie` may pass too.
  __device__ __forceinline__ void collect(FloatBounds bounds, uint64_t* raw, uint32_t capacity) {
    const uint32_t flip = !input_.is_descending ? 0 : is_half_ ? ~0u : 0xffff;
    const uint32_t vectors_with_ties =
        bounds.last_tie < first_position_ ? 0 : ((bounds.last_tie - first_position_) >> vector_bits()) + 1;
    for (uint32_t first = threadIdx.x; first < count_; first += kInFlight * blockDim.x, load(first)) {
      uint32_t less = 0;
      visit_float(input_, [&]<class Float>(Float) {
#pragma unroll
        for (int i = 0; i < kBatchWords; ++i) {
          const bool has_ties = first + i / Vector::kSize * blockDim.x < vectors_with_ties;
          mark_if_less<Float>(batch_[i], has_ties ? bounds.with_ties : bounds.without_ties, less, 1 << i);
        }
      });
      // Between them, the lanes of a warp ask L2 for its next batch, so that memory is busy while they
      // append.
      const uint32_t ahead = first + (kInFlight + lane_index() % kInFlight) * blockDim.x;
      if (ahead < count_) prefetch_to_l2(vectors_ + ahead);
      const bool is_whole = first + (kInFlight - 1) * blockDim.x < count_;
      const uint32_t passing = (less ^ flip) & (is_whole ? ~0u : loaded_bits(first));
      if (passing) append(passing, first, raw, capacity);
    }
    if (single_position_ == kNone) return;
    uint32_t less = 0;
    visit_float(input_, [&]<class Float>(Float) {
      mark_if_less<Float>(
          single_, single_position_ <= bounds.last_tie ? bounds.with_ties : bounds.without_ties, less, 1);
    });
    if (const uint32_t slot = (less ^ flip) & 1 ? take_ticket(&candidate_count()) : capacity; slot < capacity)
      raw[slot] = record_of(single_ << 16 * is_half_, single_position_);
  }

 private:
  using Vector = FullVec<uint32_t>;
  static constexpr int kInFlight = tuning::kBytesInFlight / kVectorBytes,
                       kBatchWords = kInFlight * Vector::kSize;
  static constexpr uint32_t kNone = ~0u;
  static_assert(kBatchWords == 16, "bit i of a mask is for word i, and bit 16 + i for its upper half");

  // A vector has 2 to this power elements.
  __device__ uint32_t vector_bits() const { return 2 + is_half_; }

  __device__ __forceinline__ void load(uint32_t first) {
    __builtin_assume(__isGlobal(vectors_));
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      if (first + i * blockDim.x >= count_) continue;
      const Vector words = vectors_[first + i * blockDim.x];
#pragma unroll
      for (int j = 0; j < words.kSize; ++j) batch_[i * words.kSize + j] = words[j];
    }
  }

  // Returns the bits of a mask that stand for elements, in a batch that passes the end of the row.
  __device__ __forceinline__ uint32_t loaded_bits(uint32_t first) const {
    int words = Vector::kSize;
#pragma unroll
    for (int i = 1; i < kInFlight - 1; ++i) words += first + i * blockDim.x < count_ ? Vector::kSize : 0;
    return ((1 << words) - 1) * 0x10001;
  }

  // A thread's whole batch takes one atomic, since the warp waits for each.
  __device__ __forceinline__ void append(uint32_t passing, uint32_t first, uint64_t* raw,
                                         uint32_t capacity) const {
    const uint32_t count = __popc(passing), slot = atomicAdd(&candidate_count(), count);
    if (slot + count > capacity) return;
    raw += slot;
    // The warp goes round the loop below as often as its busiest lane needs. If that is often, it is quicker
    // to test every word.
    if (!is_half_ && __any_sync(__activemask(), count > tuning::kMostPickedSingly)) {
#pragma unroll
      for (int i = 0; i < kBatchWords; ++i) {
        const uint32_t offset = (first + i / Vector::kSize * blockDim.x) * Vector::kSize + i % Vector::kSize;
        if (passing >> i & 1) *raw++ = record_of(batch_[i], first_position_ + offset);
      }
      return;
    }
    do {
      const uint32_t bit = 31 - __clz(passing), is_upper = bit / kBatchWords, word = pick(batch_, bit);
      passing ^= 1u << bit;
      const uint32_t vector = first + bit % kBatchWords / Vector::kSize * blockDim.x;
      const uint32_t offset = ((vector * Vector::kSize + bit % Vector::kSize) << is_half_) + is_upper;
      *raw++ = record_of(is_upper ? word & 0xffff0000 : word << 16 * is_half_, first_position_ + offset);
    } while (passing);
  }

  // Returns words[index % N] by a tree of selections, since registers cannot be indexed.
  template <int N>
  __device__ __forceinline__ static uint32_t pick(const Vec<uint32_t, N>& words, uint32_t index) {
    if constexpr (N == 1) {
      return words[0];
    } else {
      Vec<uint32_t, N / 2> half;
#pragma unroll
      for (int i = 0; i < N / 2; ++i) half[i] = index & N / 2 ? words[N / 2 + i] : words[i];
      return pick(half, index);
    }
  }

  const Input<uint32_t>& input_;
  const uint32_t is_half_;
  const Vector* vectors_;
  uint32_t count_, first_position_;
  Vec<uint32_t, kBatchWords> batch_{};
  uint32_t single_position_, single_ = 0;  // The first few threads each take a single element.
};

}  // namespace gpuops::select
