// Turns the offsets of ragged rows into a bit for each element, so that sums need not search them.
//
// The work is one thread for each offset, however long or empty the segments are. Any offsets at all give
// some valid set of bits.
#include "device/atomic.cuh"
#include "scan/strategies.cuh"

namespace gpuops::scan {
namespace {

constexpr int kWordBits = 32;

struct Cuts {
  Segments segments;
  int phase;
  bool is_reverse;

  // The bit of the element that follows cut i. Both are in the order of summing.
  __device__ int64_t bit(int64_t i) const {
    return phase +
           (is_reverse ? segments.elements - segments.offset(segments.count - i) : segments.offset(i));
  }
};

// Elements outside all segments are each a segment of their own.
__global__ void mark_outside_kernel(Cuts cuts, uint32_t* words, int64_t count) {
  const int64_t begin = cuts.bit(0), end = cuts.bit(cuts.segments.count);
  for (int64_t word = grid_thread_index(); word < count; word += grid_thread_count()) {
    const auto from = [&](int64_t bit) {
      return uint32_t(~0ull << clamp(bit - word * kWordBits, 0, kWordBits));
    };
    words[word] = ~from(begin) | from(end);
  }
}

// Neighbouring lanes with bits in one word pool them, so that tiny segments do not queue for it.
__global__ void mark_cuts_kernel(Cuts cuts, uint32_t* words) {
  struct Marks {
    uint32_t word, bits;
  };
  const int64_t count = cuts.segments.count;
  for (int64_t i = grid_thread_index(); i - lane_index() < count; i += grid_thread_count()) {
    const uint64_t bit = cuts.bit(min(i, count));
    Marks own{uint32_t(bit / kWordBits), 1u << bit % kWordBits};
#pragma unroll
    for (int distance = 1; distance < kWarpSize; distance *= 2) {
      const Marks earlier = shuffle_up(own, distance);
      if (earlier.word == own.word) own.bits |= earlier.bits;
    }
    const uint32_t next_word = shuffle(own.word, lane_index() + 1);
    if (next_word != own.word || lane_index() == kWarpSize - 1) atomic_or(words + own.word, own.bits);
  }
}

}  // namespace

const uint32_t* mark_heads(Context& context, const Sums& sums, int phase, int padding) {
  const Cuts cuts{*sums.segments, phase, sums.is_reverse};
  const int64_t count = ceil_div(round_up(phase + sums.length + 1, padding), kWordBits);
  uint32_t* words = context.scratch<uint32_t>(count);
  launch<mark_outside_kernel>(context, grid_stride_shape(count), cuts, words, count);
  launch<mark_cuts_kernel>(context, grid_stride_shape(cuts.segments.count), cuts, words);
  return words;
}

}  // namespace gpuops::scan
