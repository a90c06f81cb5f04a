// Prefix sums in one pass of the tile pipeline: of long rows, or of all ragged rows as one line.
//
// The pipeline counts elements in the order of summing. In reverse, a chunk is loaded from the mirror image
// of its span, and turned round once it has arrived.
#pragma once

#include "device/grid/tile_pipeline.cuh"
#include "device/warp/reduce.cuh"
#include "scan/strategies.cuh"

namespace gpuops::scan {

template <class T>
struct Source {
  const T* elements;
  int64_t count;
  const uint32_t* heads;
  int phase;
  bool is_reverse;
};

template <class T>
struct EvenChunk : Chunk<T> {
  using Chunk<T>::kSize, Chunk<T>::kVectors, Chunk<T>::vectors;

  __device__ void load(const Source<T>& source, Span span) {
    if (source.is_reverse) span = {source.count - span.origin - kSize, kSize - span.end, kSize - span.begin};
    if (is_aligned(source.elements, kVectorBytes) || !span.covers(0, kSize))
      return Chunk<T>::load(source.elements, span);
    const T* from = source.elements + span.origin + lane_index();
    T* to = this->elements() + lane_index();
#pragma unroll 16
    for (int i = 0; i < kSize; i += kWarpSize) copy_async(to + i, from + i);
  }

  __device__ void turn_round() {
    FullVec<T> mirrored[kVectors];
#pragma unroll
    for (int v = 0; v < kVectors; ++v) mirrored[v] = vectors[kVectors - 1 - v][kWarpSize - 1 - lane_index()];
    __syncwarp();
#pragma unroll
    for (int v = 0; v < kVectors; ++v) vectors[v][lane_index()] = reversed(mirrored[v]);
  }

  template <class Vector>
  __device__ static Vector reversed(const Vector& vector) {
    Vector result;
#pragma unroll
    for (int i = 0; i < Vector::kSize; ++i) result[i] = vector[Vector::kSize - 1 - i];
    return result;
  }

  __device__ uint32_t heads_among(int, int) const { return 0; }
  __device__ int last_head() const { return -1; }
};

template <class T>
struct RaggedChunk : EvenChunk<T> {
  using Chunk<T>::kSize;
  static constexpr int kWords = kSize / 32;

  FullVec<uint32_t> heads[kWords / 4];

  __device__ void load(const Source<T>& source, Span span) {
    EvenChunk<T>::load(source, span);
    const auto* own =
        reinterpret_cast<const FullVec<uint32_t>*>(source.heads + (span.origin + source.phase) / 32);
    if (!span.is_empty() && lane_index() < kWords / 4) copy_async(heads + lane_index(), own + lane_index());
  }

  // The bits of `count` elements, which must share a word.
  __device__ uint32_t heads_among(int first, int count) const {
    return word(uint32_t(first) / 32) >> uint32_t(first) % 32 & ((1u << count) - 1);
  }

  // By a whole warp. Negative if there is none.
  __device__ int last_head() const {
    uint32_t from_end = kSize + 1;
#pragma unroll
    for (int i = lane_index(); i < kWords; i += kWarpSize) {
      if (word(i)) from_end = 32 * (kWords - 1 - i) + __clz(word(i)) + 1;
    }
    return kSize - int(warp_min(from_end));
  }

  __device__ uint32_t word(int i) const { return reinterpret_cast<const uint32_t*>(heads)[i]; }
};

template <class Types, bool kIsRagged>
struct ScanJob {
  using Element = typename Types::In;
  using Out = typename Types::Out;
  using Base = typename Types::Base;
  using Partial = typename Types::Total;
  static constexpr int kExpansion = sizeof(Out) / sizeof(Element);
  using Walk = WarpWalk<Base, Partial, kIsRagged>;

  using Staged = std::conditional_t<kIsRagged, RaggedChunk<Element>, EvenChunk<Element>>;
  using Total = Tail<Partial, kIsRagged>;
  using Carry = Stretch<Base, Partial>;

  // A tile is a stretch of its row, and is shared out among the workers in one step.
  struct Carries {
    TilePrefix<Partial, typename Types::Carry, Add, kIsRagged> tiles;

    __device__ static Total identity() { return {}; }

    __device__ void publish(int tile, Total own) const {
      const Total whole = warp_tail(own);
      tiles.publish(tile, whole.sum, whole.has_head);
    }

    __device__ Carry await(Total own) {
      if (std::is_integral_v<Partial>) return Walk(Carry::open(tiles.await())).step(own);
      const Total whole = warp_tail(own);
      const Base before = tiles.await();
      return Walk(stretch_of(whole, before, Base(tiles.and_then(whole.sum)))).step(own);
    }
  };

  Source<Element> input;
  Out* output;
  bool is_exclusive;

  // Floats add up in the order of `emit`.
  __device__ Total reduce(Staged& chunk, Span) const {
    if (input.is_reverse) chunk.turn_round();
    const int last_head = chunk.last_head();
    Partial sum = 0;
#pragma unroll
    for (int v = 0; v < Staged::kVectors; ++v) {
      const FullVec<Element> vector = chunk.vectors[v][lane_index()];
      const int skipped = kIsRagged ? last_head - (v * kWarpSize + lane_index()) * vector.kSize : 0;
      Partial own = skipped > 0 ? 0 : Partial(vector[0]);
#pragma unroll
      for (int i = 1; i < vector.kSize; ++i) own += skipped > i ? 0 : Partial(vector[i]);
      sum += kIsFloat<Element> ? warp_sum(own) : own;
    }
    return {kIsFloat<Element> ? sum : warp_sum(sum), last_head >= 0};
  }

  // In each step a lane takes as many elements as make 16 bytes of output.
  __device__ void emit(Staged& chunk, Span span, Carry whole, Total) const {
    constexpr int N = FullVec<Out>::kSize;
    const bool is_plain = !input.is_reverse && span.covers(0, Staged::kSize);
    Walk walk(whole);
#pragma unroll 4
    for (int step = 0; step < Staged::kSize; step += kWarpSize * N) {
      const int first = step + lane_index() * N;
      const auto elements = *reinterpret_cast<const Vec<Element, N>*>(chunk.elements() + first);
      const Run<Types, N> run(elements, chunk.heads_among(first, N));
      const FullVec<Out> sums = run.sums(walk.step(run.template tail<kIsRagged>()), is_exclusive);
      is_plain ? store_whole(output + span.origin + first, sums) : store(span, first, sums);
    }
  }

  __device__ void store(Span span, int first, const FullVec<Out>& sums) const {
    const int64_t index = span.origin + first, mirrored = input.count - 1 - index;
    if (!span.covers(first, sums.kSize)) {
#pragma unroll
      for (int i = 0; i < sums.kSize; ++i) {
        if (span.contains(first + i)) output[input.is_reverse ? mirrored - i : index + i] = sums[i];
      }
    } else if (input.is_reverse) {
      store_whole(output + mirrored - (sums.kSize - 1), Staged::reversed(sums));
    } else {
      store_whole(output + index, sums);
    }
  }
};

template <bool kIsRagged>
void add_up_pipelined(Context& context, const Sums& sums) {
  visit_types(sums, [&]<class Types>(Types) {
    using In = typename Types::In;
    // Chunks follow the output, which is aligned, so the order of additions does not depend on the input's
    // address.
    const int64_t count = sums.outer * sums.length;
    const int phase = sums.is_reverse ? round_up(count, FullVec<In>::kSize) - count : 0;
    const uint32_t* heads = kIsRagged ? mark_heads(context, sums, phase, Chunk<In>::kSize) : nullptr;
    const ScanJob<Types, kIsRagged> job{
        {static_cast<const In*>(sums.input), count, heads, phase, sums.is_reverse},
        static_cast<typename Types::Out*>(sums.output),
        sums.is_exclusive};
    run_pipeline(context, job, sums.outer, sums.length, phase);
  });
}

}  // namespace gpuops::scan
