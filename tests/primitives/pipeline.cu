// The probes of the tile pipeline and of its look-back.
#include "affine.h"
#include "device/grid/tile_pipeline.cuh"

namespace probes {
namespace {

// An inclusive scan of affine maps. Each lane takes neighbouring elements of the chunk.
struct ComposeJob {
  using Element = Affine;
  using Staged = Chunk<Affine>;
  using Total = Affine;
  using Carry = Affine;
  using Carries = pipeline::ScannedCarries<Affine, Affine, Compose>;
  static constexpr int kPerLane = Staged::kSize / kWarpSize;

  const Affine* input;
  Affine* output;

  // Composes `start` with this lane's elements, and calls `visit(index, composed)` after each.
  template <class Visit>
  __device__ static Affine walk(Staged& chunk, Span span, Affine start, Visit visit) {
    for (int i = lane_index() * kPerLane; i < (lane_index() + 1) * kPerLane; ++i) {
      if (span.contains(i)) visit(span.origin + i, start = Compose{}(start, chunk.elements()[i]));
    }
    return start;
  }

  __device__ static Affine of_lane(Staged& chunk, Span span) {
    return walk(chunk, span, Carries::identity(), [](int64_t, Affine) {});
  }

  __device__ Affine reduce(Staged& chunk, Span span) const {
    return warp_reduce(of_lane(chunk, span), Compose{});
  }

  __device__ void emit(Staged& chunk, Span span, Affine before, Affine) const {
    walk(chunk, span, Compose{}(before, warp_scan<Compose>(of_lane(chunk, span)).before),
         [&](int64_t index, Affine composed) { output[index] = composed; });
  }
};

PROBE(compose_rows) {
  run_pipeline(context, ComposeJob{a.as<Affine>(0), a.as<Affine>(1)}, a.numbers[0], a.numbers[1], 0);
}

// One warp publishes all the tiles, and then asks for the prefix of every `step`th, as a block would.
template <class T, class Op>
__global__ void look_back_kernel(const T* totals, const bool* restarts, int tiles, int step, uint64_t* words,
                                 T* prefixes) {
  TilePrefix<T, T, Op, true> prefix(words);
  for (int tile = 0; tile < tiles; ++tile) prefix.publish(tile, totals[tile], restarts[tile]);
  for (int end = 0; end < tiles; end += step) {
    prefix.request(0, end);
    const T found = prefix.await();
    if (lane_index() == end % kWarpSize) prefixes[end / step] = found;
  }
}

PROBE(look_back) {
  const int tiles = a.numbers[1], step = a.numbers[2];
  const auto run = [&]<class T, class Op>(T, Op) {
    launch<look_back_kernel<T, Op>>(context, {1, kWarpSize}, a.as<T>(0), a.as<bool>(1), tiles, step,
                                    cleared_scratch<uint64_t>(context, 2 * tiles), a.as<T>(2));
  };
  a.numbers[0] ? run(uint64_t{}, Multiply{}) : run(Affine{}, Compose{});
}

}  // namespace
}  // namespace probes
