// Scans long rows in one pass of the tile pipeline (device/grid/tile_pipeline.cuh). Each element is read once
// and written once. A worker first reduces its chunk, and scans it when the total before the chunk is known.
//
// Ragged rows are scanned as one long row with head flags. So every warp gets the same number of elements,
// whatever the segments are.
//
// The pipeline counts elements in the order of scanning. In reverse, a chunk is loaded from the mirror image
// of its span, and turned round once it has arrived.
#pragma once

#include "device/grid/tile_pipeline.cuh"
#include "scan/cuda/heads.cuh"
#include "scan/cuda/methods.cuh"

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

  // Returns the flags of `count` elements, which must share a word.
  __device__ uint32_t heads_among(int first, int count) const {
    return word(uint32_t(first) / 32) >> uint32_t(first) % 32 & ((1u << count) - 1);
  }

  // All lanes call this together. The result is negative if the chunk has no head.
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
  using Op = typename Types::Op;
  using Element = typename Types::In;
  using Out = typename Types::Out;
  using Base = typename Types::Base;
  using Partial = typename Types::Total;
  static constexpr int kExpansion = sizeof(Out) / sizeof(Element);
  using Walk = WarpWalk<Op, Base, Partial, kIsRagged>;

  using Staged = std::conditional_t<kIsRagged, RaggedChunk<Element>, EvenChunk<Element>>;
  using Total = Tail<Partial, kIsRagged>;
  using Carry = Stretch<Op, Base, Partial>;

  // A tile is a stretch of its row, and is shared out among the workers in one step.
  struct Carries {
    TilePrefix<Partial, typename Types::Carry, Op, kIsRagged> tiles;

    __device__ static Total identity() { return {scan::identity<Op, Partial>(), false}; }

    __device__ void publish(int tile, Total own) const {
      const Total whole = warp_tail<Op>(own);
      tiles.publish(tile, whole.total, whole.has_head);
    }

    __device__ Carry await(Total own) {
      if constexpr (kIsFloatSum<Op, Partial>) {
        const Total whole = warp_tail<Op>(own);
        const Base before = tiles.await();
        return Walk(Carry::of(whole, before, Base(tiles.and_then(whole.total)))).step(own);
      } else {
        return Walk(Carry::open(Base(tiles.await()))).step(own);
      }
    }
  };

  // Where a span lies. `position` is that of its element 0, and is negative if that is before the row.
  struct Place {
    LineOf<Types> line;
    int64_t position;
  };

  Source<Element> input;
  Out* output;
  bool is_exclusive;
  int64_t length;
  Types types;

  __device__ Place place_of(Span span) const {
    const int64_t row = input.count == length ? 0 : (span.origin + span.begin) / length;
    return {line_of(types, row, 0), span.origin - row * length};
  }

  // Returns N of the chunk's elements, from number `first` on.
  template <int N>
  __device__ Vec<Partial, N> lift(Staged& chunk, Span span, const Place& place, int first) const {
    using Read = typename LineOf<Types>::Element;
    const auto values = *reinterpret_cast<const Vec<Element, N>*>(chunk.elements() + first);
    // The chunk has zeros outside the span, which a PlainLine can read like any other element.
    const uint32_t readable = std::is_same_v<Read, Element> ? ~0u : span.bits_inside(first, N);
    Read elements[N];
#pragma unroll
    for (int i = 0; i < N; ++i)
      elements[i] = readable >> i & 1 ? place.line.read(values[i], place.position + first + i) : Read{};
    Vec<Partial, N> lifted;
#pragma unroll
    for (int i = 0; i < N; ++i) lifted[i] = place.line.lift(elements[i]);
    // Only a sum may take in the zeros before the start of a row. They are all in the chunk's first vector.
    if (!std::is_same_v<Op, Add> && first < min(span.begin, Staged::kVectorSize)) {
#pragma unroll
      for (int i = 0; i < N; ++i) lifted[i] = first + i < span.begin ? identity<Op, Partial>() : lifted[i];
    }
    return lifted;
  }

  __device__ Total reduce(Staged& chunk, Span span) const {
    // A float sum must be grouped exactly as in `emit`. Any other operator that commutes may leave the
    // shuffles until the end.
    constexpr bool kKeepsOrder = kIsFloatSum<Op, Partial> || !Op::kCommutes;
    const Partial nothing = identity<Op, Partial>();
    if (input.is_reverse) chunk.turn_round();
    const Place place = place_of(span);
    const int last_head = chunk.last_head();
    Partial total = nothing;
#pragma unroll
    for (int v = 0; v < Staged::kVectors; ++v) {
      const int first = (v * kWarpSize + lane_index()) * Staged::kVectorSize;
      const auto vector = lift<Staged::kVectorSize>(chunk, span, place, first);
      const int skipped = kIsRagged ? last_head - first : 0;
      Partial own = skipped > 0 ? nothing : vector[0];
#pragma unroll
      for (int i = 1; i < vector.kSize; ++i) own = Op{}(own, skipped > i ? nothing : vector[i]);
      total = Op{}(total, kKeepsOrder ? warp_reduce(own, Op{}) : own);
    }
    return {settled<Op>(kKeepsOrder ? total : warp_reduce(settled<Op>(total), Op{})), last_head >= 0};
  }

  // In each step a lane takes as many elements as make 16 bytes of output.
  __device__ void emit(Staged& chunk, Span span, Carry whole, Total) const {
    constexpr int N = FullVec<Out>::kSize;
    const bool is_plain = !input.is_reverse && span.covers(0, Staged::kSize);
    const Place place = place_of(span);
    Walk walk(whole);
    // Four steps of a costly operator fit in registers only for 4-byte elements.
    constexpr int kUnrolled = Types::kIsCostly && sizeof(Out) != 4 ? 2 : 4;
#pragma unroll kUnrolled
    for (int step = 0; step < Staged::kSize; step += kWarpSize * N) {
      const int first = step + lane_index() * N;
      const ThreadScan<Types, N> own(lift<N>(chunk, span, place, first), chunk.heads_among(first, N));
      const FullVec<Out> results = own.results(walk.step(own.template tail<kIsRagged>()), is_exclusive,
                                               place.line, place.position + first);
      is_plain ? store_whole(output + span.origin + first, results) : store(span, first, results);
    }
  }

  __device__ void store(Span span, int first, const FullVec<Out>& results) const {
    const int64_t index = span.origin + first, mirrored = input.count - 1 - index;
    if (!span.covers(first, results.kSize)) {
#pragma unroll
      for (int i = 0; i < results.kSize; ++i) {
        if (span.contains(first + i)) output[input.is_reverse ? mirrored - i : index + i] = results[i];
      }
    } else if (input.is_reverse) {
      store_whole(output + mirrored - (results.kSize - 1), reversed(results));
    } else {
      store_whole(output + index, results);
    }
  }
};

template <class Kind, bool kIsRagged>
void scan_long_rows(Context& context, const Scan& scan, const Kind& kind) {
  kind.visit(scan, [&]<class Types>(Types types) {
    if constexpr (!kIsRagged || Types::kMayBeRagged) {
      using In = typename Types::In;
      // Chunks follow the output, which is aligned. So the bits of floats do not depend on the input's
      // address.
      const int64_t count = scan.outer * scan.length;
      const int phase = phase_of_scan(scan, FullVec<In>::kSize);
      const uint32_t* heads = kIsRagged ? head_flags_of(context, scan, phase, Chunk<In>::kSize) : nullptr;
      const ScanJob<Types, kIsRagged> job{
          {static_cast<const In*>(scan.input), count, heads, phase, scan.is_reverse},
          static_cast<typename Types::Out*>(scan.output),
          scan.is_exclusive,
          scan.length,
          types};
      run_pipeline(context, job, scan.outer, scan.length, phase);
    }
  });
}

}  // namespace gpuops::scan
