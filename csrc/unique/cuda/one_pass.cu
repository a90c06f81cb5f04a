// Runs of equal keys in one pass of the tile pipeline, for results that are allocated before the runs are
// counted.
//
// What passes from chunk to chunk is the number of heads so far, and the last one's position. So each head
// can write the length of the run before it.
#include "device/grid/tile_pipeline.cuh"
#include "device/warp/reduce.cuh"
#include "unique/steps.h"

namespace gpuops::unique {
namespace {

// The number of heads in some keys, and the position of the last one.
struct Heads {
  uint32_t count, last;

  __device__ Heads operator+(Heads other) const { return {count + other.count, max(last, other.last)}; }
};

template <class Bits>
struct RunChunk : Chunk<Bits> {
  using Word = Register<Bits>;
  static constexpr int kWords = Chunk<Bits>::kSize / kWarpSize;

  Word before;  // The top bytes of this word are the key before the chunk.
  uint32_t heads[kWords];

  __device__ void load(const TypedKeys<Bits>& keys, Span span) {
    Chunk<Bits>::load(keys.data, span);
    if (lane_index() == 0 && span.origin > 0 && !span.is_empty())
      copy_async(&before, reinterpret_cast<const Word*>(keys.data + span.origin) - 1);
  }

  __device__ Word key_before(int i) {
    return i > 0 ? this->elements()[i - 1] : before >> 8 * (sizeof(Word) - sizeof(Bits));
  }
};

template <class Bits>
struct RunsJob {
  using Element = Bits;
  using Staged = RunChunk<Bits>;
  using Total = Heads;
  using Carry = Heads;
  using Carries = pipeline::ScannedCarries<Heads, Heads>;
  static constexpr int kExpansion = sizeof(int64_t) / sizeof(Bits);

  TypedKeys<Bits> input;
  Results results;
  CountTarget count;

  __device__ Heads reduce(Staged& chunk, Span span) const {
    if (span.origin <= 0 || !span.covers(0, Staged::kSize)) {
      return mark(chunk, span, [&](int i, Bits key) {
        return span.contains(i) && (span.origin + i == 0 || input.differ(chunk.key_before(i), key));
      });
    }
    if (input.are_plain_integers())
      return mark(chunk, span, [&](int i, Bits key) { return chunk.key_before(i) != key; });
    return mark(chunk, span, [&](int i, Bits key) { return input.differ(chunk.key_before(i), key); });
  }

  template <class IsHead>
  __device__ static Heads mark(Staged& chunk, Span span, IsHead is_head) {
    constexpr int kAtOnce = min(Staged::kWords, 16);
    uint32_t count = 0, last = 0;
#pragma unroll 1
    for (int first = 0; first < Staged::kWords; first += kAtOnce) {
      uint32_t own = 0;
#pragma unroll
      for (int k = 0; k < kAtOnce; ++k) {
        const int i = (first + k) * kWarpSize + lane_index();
        const uint32_t word = __ballot_sync(kAllLanes, is_head(i, chunk.elements()[i]));
        if (lane_index() == k) own = word;
      }
      if (lane_index() < kAtOnce) chunk.heads[first + lane_index()] = own;
      count += __popc(own);
      if (own) last = last_head(span.origin + (first + lane_index()) * kWarpSize, own);
    }
    return {warp_sum(count), warp_max(last)};
  }

  __device__ static uint32_t last_head(uint32_t first, uint32_t word) { return first + 31 - __clz(word); }

  __device__ void emit(Staged& chunk, Span span, Heads before, Heads own) const {
    const uint32_t size = min(results.size, UINT32_MAX);
    if (span.origin + span.end == input.length && lane_index() == 0) {
      const Heads all = before + own;
      if (results.counts && all.count <= size) results.counts[all.count - 1] = input.length - all.last;
      count.set(all.count);
    }
    if (own.count == 0 && !results.inverse) return;
    visit_flag(results.has_tallies(), [&](auto has_tallies) {
#pragma unroll 4
      for (int k = 0; k < Staged::kWords; ++k) {
        const int i = k * kWarpSize + lane_index();
        const uint32_t word = chunk.heads[k], earlier = word & lanes_below(),
                       row = before.count + __popc(earlier);
        const bool is_head = word >> lane_index() & 1;
        if (is_head && row < size) static_cast<Bits*>(results.values)[row] = chunk.elements()[i];
        if (has_tallies) {
          const uint32_t first = span.origin + k * kWarpSize, position = first + lane_index();
          if (results.inverse && span.contains(i)) results.inverse[position] = row + is_head - 1;
          if (results.index && is_head && row < size) results.index[row] = position;
          if (results.counts && is_head && row - 1 < size && row > 0)
            results.counts[row - 1] = position - (earlier ? last_head(first, earlier) : before.last);
          if (word) before.last = last_head(first, word);
        }
        before.count += __popc(word);
      }
    });
  }
};

}  // namespace

void write_runs_in_one_pass(Context& context, const FlatKeys& keys, const Results& results,
                            CountTarget count) {
  visit_width(width_of(keys.dtype), [&]<class Bits>(Bits) {
    const RunsJob<Bits> job{TypedKeys<Bits>(keys), results, count};
    run_pipeline(context, job, 1, keys.length, phase_of(job.input.data));
  });
}

}  // namespace gpuops::unique
