// Turns the offsets of ragged rows into head flags, so that later kernels need not search the offsets.
//
// A head is the first element of a segment. Bit i % 32 of word i / 32 says whether element i is one:
//
//   offsets   0     3 3   5       9
//   flags     1 0 0 1   0 1 0 0 0 1
//
// An empty segment leaves no trace, and the end of the last segment counts as a head. The work is one thread
// for each offset, however long or empty the segments are. Offsets that fall still give some set of flags.
//
// `Offsets` is Segments, from core/segments.h, or any type that has its `count` and `offset(i)`.
#pragma once

#include "device/atomic.cuh"
#include "device/launch.cuh"
#include "device/warp/lanes.cuh"

namespace gpuops {

constexpr int kFlagsInWord = 32;

// All threads of a grid call this. It sets the flag at each of the `count + 1` offsets, and clears none. A
// kernel with other work to do on the offsets passes `visit(i, offset)`, which one thread calls for each.
template <class Offsets, class Visit>
__device__ __forceinline__ void flag_offsets(const Offsets& segments, uint32_t* words, Visit visit) {
  struct Flags {
    uint32_t word, bits;
  };
  for (int64_t i = grid_thread_index(); i - lane_index() <= segments.count; i += grid_thread_count()) {
    const uint64_t offset = segments.offset(min(i, segments.count));
    // Neighbouring lanes with flags in one word pool them, so that tiny segments do not queue for that word.
    Flags own{uint32_t(offset / kFlagsInWord), 1u << offset % kFlagsInWord};
#pragma unroll
    for (int distance = 1; distance < kWarpSize; distance *= 2) {
      const Flags earlier = shuffle_up(own, distance);
      if (earlier.word == own.word) own.bits |= earlier.bits;
    }
    const uint32_t next_word = shuffle(own.word, lane_index() + 1);
    if (next_word != own.word || lane_index() == kWarpSize - 1) atomic_or(words + own.word, own.bits);
    if (i <= segments.count) visit(i, int64_t(offset));
  }
}

namespace detail {

template <class Offsets>
__global__ void flag_outside_kernel(Offsets segments, uint32_t* words, int64_t count) {
  const int64_t begin = segments.offset(0), end = segments.offset(segments.count);
  for (int64_t word = grid_thread_index(); word < count; word += grid_thread_count()) {
    const auto from = [&](int64_t flag) {
      return uint32_t(~0ull << clamp(flag - word * kFlagsInWord, 0, kFlagsInWord));
    };
    words[word] = ~from(begin) | from(end);
  }
}

template <class Offsets>
__global__ void flag_offsets_kernel(Offsets segments, uint32_t* words) {
  flag_offsets(segments, words, [](int64_t, int64_t) {});
}

}  // namespace detail

// Returns `flags` head flags, in scratch. They must be more than the greatest offset. Each element that is
// before the first offset or after the last counts as a segment of its own.
template <class Offsets>
const uint32_t* find_head_flags(Context& context, const Offsets& segments, int64_t flags) {
  const int64_t count = ceil_div(flags, kFlagsInWord);
  uint32_t* words = context.scratch<uint32_t>(count);
  launch<detail::flag_outside_kernel<Offsets>>(context, grid_stride_shape(count), segments, words, count);
  launch<detail::flag_offsets_kernel<Offsets>>(context, grid_stride_shape(segments.count), segments, words);
  return words;
}

}  // namespace gpuops
