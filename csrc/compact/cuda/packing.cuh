// Packing: a warp moves the elements of its chunk that pass a test to the chunk's front, in order.
//
// Each lane tests its own elements, which it holds in registers, and one scan of the lanes' counts tells it
// where they go. Once the chunk's offset in the output is known, all that is left to do is a plain copy.
#pragma once

#include "compact/comparison.h"
#include "core/bits.h"
#include "device/grid/tiling.cuh"
#include "device/warp/scan.cuh"

namespace gpuops::compact {

// All lanes call this together. It returns how many elements passed.
template <class Bits>
__device__ __forceinline__ uint32_t pack(Chunk<Bits>& chunk, Span span, const Comparison<Bits>& passes) {
  constexpr int kVectors = Chunk<Bits>::kVectors, N = Chunk<Bits>::kVectorSize;
  // The counts of a lane's four vectors share a word, and so one scan.
  constexpr int kFieldBits = N <= 4 ? 8 : 16;
  using Counts = Unsigned<kVectors * kFieldBits / 8>;
  const auto field = [](Counts counts, int v) {
    return uint32_t(Unsigned<kFieldBits / 8>(counts >> v * kFieldBits));
  };

  Vec<uint32_t, 4> words[kVectors];
  uint32_t kept[kVectors] = {};
  Counts counts = 0;
#pragma unroll
  for (int v = 0; v < kVectors; ++v) {
    words[v] = reinterpret_cast<const Vec<uint32_t, 4>&>(chunk.vectors[v][lane_index()]);
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (passes(bit_cast<FullVec<Bits>>(words[v])[i])) kept[v] |= 1u << i;
    }
  }
  if (!span.covers(0, Chunk<Bits>::kSize)) {
#pragma unroll
    for (int v = 0; v < kVectors; ++v) kept[v] &= span.bits_inside((v * kWarpSize + lane_index()) * N, N);
  }
#pragma unroll
  for (int v = 0; v < kVectors; ++v) counts += Counts(__popc(kept[v])) << v * kFieldBits;
  const Prefix<Counts> prefix = warp_scan(counts);
  __syncwarp();

  uint32_t total = 0;
#pragma unroll
  for (int v = 0; v < kVectors; ++v) {
    Bits* slot = chunk.elements() + total + field(prefix.before, v);
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (kept[v] >> i & 1) *slot++ = bit_cast<FullVec<Bits>>(words[v])[i];
    }
    total += field(prefix.total, v);
  }
  return total;
}

// Bytes come too fast to be handled singly. A lane takes 64 in a row, four at a time: a permutation packs a
// word, shifts join the words up, and only whole words are stored.
__device__ __forceinline__ uint32_t pack(Chunk<uint8_t>& chunk, Span span,
                                         const Comparison<uint8_t>& passes) {
  constexpr int kWords = Chunk<uint8_t>::kSize / kWarpSize / 4, kLengthShift = 20;
  auto words = reinterpret_cast<const Vec<uint32_t, kWords>*>(&chunk)[lane_index()];
  uint32_t selectors[kWords], sum = 0;
#pragma unroll
  for (int i = 0; i < kWords; ++i) selectors[i] = top_bits_lined_up(passes.of_bytes(words[i])) >> 28;
  if (!span.covers(0, Chunk<uint8_t>::kSize)) {
#pragma unroll
    for (int i = 0; i < kWords; ++i) selectors[i] &= span.bits_inside((lane_index() * kWords + i) * 4, 4);
  }

  // The lanes are a lookup table. Lane i has the entry for a word whose passing bytes are the bits of i: the
  // permutation that packs them, and above that their length in bits.
  uint32_t permutation = 0x4444;
#pragma unroll
  for (int byte = 3; byte >= 0; --byte)
    permutation = lane_index() >> byte & 1 ? permutation << 4 | byte : permutation;
  const uint32_t selector = permutation % 0x10000 | 8 * __popc(lane_index()) << kLengthShift;
#pragma unroll
  for (int i = 0; i < kWords; ++i) sum += selectors[i] = shuffle(selector, selectors[i]);
  const Prefix<uint32_t> bits = warp_scan(sum >> kLengthShift);
  __syncwarp();

  uint32_t position = bits.before, unfinished = 0;
  uint32_t* slot = reinterpret_cast<uint32_t*>(&chunk) + position / 32;
#pragma unroll
  for (int i = 0; i < kWords; ++i) {
    const uint32_t packed = permute_bytes(words[i], 0, selectors[i]),
                   next = position + (selectors[i] >> kLengthShift);
    unfinished |= __funnelshift_l(0, packed, position);
    if ((position ^ next) & 32) *slot++ = unfinished, unfinished = __funnelshift_l(packed, 0, position);
    position = next;
  }
  // A later lane has stored the rest of an unfinished word, unless it is the last of all.
  if (lane_index() == kWarpSize - 1 && position % 32) *slot = 0;
  __syncwarp();
  if (unfinished) atomicOr(slot, unfinished);
  return bits.total / 8;
}

}  // namespace gpuops::compact
