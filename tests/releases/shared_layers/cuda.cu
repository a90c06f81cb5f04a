// Uses device/.
#include "device/atomic.cuh"
#include "device/block.cuh"
#include "device/lane_counters.cuh"
#include "device/launch.cuh"
#include "device/ptx.cuh"
#include "device/stream.cuh"
#include "device/tile_pipeline.cuh"
#include "device/tile_prefix.cuh"
#include "device/tiling.cuh"
#include "device/warp.cuh"
#include "work.h"

namespace user {
namespace {

constexpr int kThreads = 64;

template <class Visit>
__device__ void for_each_value(const RowStream& stream, const RowPart& part, const float* values,
                               Visit visit) {
  for_each_vector(stream, part, values + part.row * stream.run_length, [&](int64_t, int64_t, auto vector) {
    for (int i = 0; i < vector.kSize; ++i) visit(vector[i]);
  });
}

__global__ void find_row_extremes(RowStream stream, const float* values, SharedExtremes* found) {
  for_each_row_part(stream, [&](RowPart part) {
    Extremes<float> seen;
    for_each_value(stream, part, values, [&](float value) { seen.add(value); });
    publish_warp_extremes(found + part.row, seen);
  });
}

__global__ void count_rows(RowStream stream, const float* values, Bounds bounds, int bins, int copies,
                           int32_t* counts) {
  const LaneCounters<> counters(dynamic_shared<uint32_t>(), bins, copies);
  for_each_row_part(stream, [&](RowPart part) {
    const EvenBins<float> bin_of(bounds.of_row(part.row), bins);
    counters.clear();
    __syncthreads();
    for_each_value(stream, part, values, [&](float value) {
      if (const int bin = bin_of(value); bin != kNoBin) counters.from(bin).add(0);
    });
    __syncthreads();
    for (int bin = threadIdx.x; bin < bins; bin += blockDim.x)
      atomic_add(counts + part.row * bins + bin, counters.total(bin));
    __syncthreads();
  });
}

struct SumJob {
  using Element = int32_t;
  using Total = int32_t;
  using Carry = int32_t;

  const Element* input;
  int32_t* sums;

  __device__ Total reduce(Chunk<Element>& chunk, Span) const {
    Total sum = 0;
    for (int i = lane_index(); i < Chunk<Element>::kSize; i += kWarpSize) sum += chunk.elements()[i];
    return warp_sum(sum);
  }

  __device__ void emit(Chunk<Element>& chunk, Span span, Carry before, Total) const {
    for (int i = lane_index(); i < Chunk<Element>::kSize; i += kWarpSize) {
      const Element own = chunk.elements()[i];
      const Prefix<Total> prefix = warp_prefix(own);
      if (span.contains(i)) sums[span.origin + i] = before + prefix.before + own;
      before += prefix.total;
    }
  }
};

// Cleared, in global memory.
struct Words {
  FullVec<uint32_t> vectors[kThreads];
  uint64_t totals[2 * TilePrefix<int32_t, int64_t>::kWordsPerTile], greatest;
  uint32_t tickets, flags;
  SharedExtremes extremes;
};

__device__ void check_warps(Verdict& verdict) {
  const int lane = lane_index(), thread = threadIdx.x;
  EXPECT(warp_index() * kWarpSize + lane == grid_thread_index() && grid_thread_count() == kThreads);
  EXPECT(uniform_warp_index() == warp_index() && warp_count() == 2);
  EXPECT(lanes_below() == ~(kAllLanes << lane));
  EXPECT(shuffle(lane, 3) == 3);
  EXPECT(shuffle_up(lane, 1) == (lane ? lane - 1 : 0));
  EXPECT(shuffle_xor(lane, 1) == (lane ^ 1));
  EXPECT(warp_reduce(lane, [](int a, int b) { return a | b; }) == 31);
  EXPECT(warp_inclusive_sum(1, 8) == lane % 8 + 1);
  EXPECT(lanes_with_same_byte(lane % 2) == 0x55555555u << lane % 2);
  const Prefix<int> prefix = block_prefix<kThreads>(1);
  EXPECT(prefix.before == thread && prefix.total == kThreads);
}

__device__ void check_memory(Verdict& verdict, Words& words) {
  const uint32_t thread = threadIdx.x;
  store_whole(words.vectors + thread, FullVec<uint32_t>{{thread, 1, 2, 3}});
  EXPECT(take_ticket(&words.tickets) < kThreads);
  atomic_or(&words.flags, 1u << warp_index());
  atomic_max(&words.greatest, thread);
  publish_extremes(&words.extremes, Extremes<float>{-1, float(thread)});
  prefetch_to_l2(&words);
  prefetch_to_l2(words.vectors, kThreads);
  __syncthreads();
  EXPECT(load_relaxed(&words.flags) == 3 && load_relaxed(&words.greatest) == kThreads - 1);
  const SharedExtremes extremes{load_relaxed(&words.extremes.negated_least),
                                load_relaxed(&words.extremes.greatest)};
  EXPECT(extremes.range().low == -1 && extremes.range().high == kThreads - 1);

  FullVec<uint32_t>* staged = dynamic_shared<FullVec<uint32_t>>() + thread;
  copy_async(staged, words.vectors + thread);
  commit_copies();
  await_copies<0>();
  uint32_t address = shared_address(staged);
  keep_in_register(address);
  EXPECT(shared_at<uint32_t>(address) == thread && (address - 16 * thread) % kSharedAlignment == 0);
  EXPECT(permute_bytes(0x44332211, 0, 0x0123) == 0x11223344);
  store_relaxed(&words.vectors[thread][1], 7u);
  EXPECT(load_relaxed(&words.vectors[thread][1]) == 7);
}

__device__ void check_tiles(Verdict& verdict, Words& words, const Tiling<int32_t>& tiling) {
  const Span span = tiling.span_of(1);
  EXPECT(tiling.tiles == 4 && tiling.tiles_per_row == 2 && tiling.first_tile_of_row(3) == 2);
  EXPECT(span.origin == tiling.tile_size && span.begin == 0 && span.end == 4);
  EXPECT(span.covers(0, 4) && span.bits_inside(2, 4) == 3 && span.part(4, 4).is_empty());

  TilePrefix<int32_t, int64_t> prefix(words.totals);
  prefix.publish(warp_index(), 5);
  prefix.request(0, 2);
  EXPECT(prefix.await() == 10);
}

__global__ void check_device(Words* words, Tiling<int32_t> tiling, Verdict on_host, Verdict* result) {
  Verdict verdict = on_host;
  check_core(verdict);
  check_warps(verdict);
  check_memory(verdict, *words);
  check_tiles(verdict, *words, tiling);
  if (threadIdx.x == 0) result->checks = verdict.checks;
  atomicMax(reinterpret_cast<AtomicWord<int64_t>*>(&result->failed_line), verdict.failed_line);
}

}  // namespace

void count_in_bins(Context& context, FloatRows input, Bounds bounds, int bins, int32_t* counts) {
  const Device& device = current_device();
  const int copies = LaneCounters<>::copies_for(bins, input.length, device.shared_for_each_of(2));
  const int shared_bytes = LaneCounters<>::bytes_for(bins, copies);
  RowStream stream(sizeof(float), input.rows, input.length);
  stream.share_among(device.resident_blocks(kThreads, shared_bytes), 2);
  SharedExtremes* found = cleared_scratch<SharedExtremes>(context, input.rows);
  bounds.found = found;
  clear(context, counts, input.rows * bins);
  launch<find_row_extremes>(context, {stream.blocks(), kThreads}, stream, input.values, found);
  launch<count_rows>(context, {stream.blocks(), kThreads, shared_bytes}, stream, input.values, bounds, bins,
                     copies, counts);
}

void add_up_rows(Context& context, const int32_t* input, int64_t rows, int64_t length, int32_t* sums) {
  run_pipeline(context, SumJob{input, sums}, rows, length, phase_of(input));
}

void check_backend(Context& context, Verdict* result) {
  Verdict verdict{};
  int index;
  check_cuda(cudaGetDevice(&index));
  const Device& device = current_device();
  EXPECT(device.index == index && device.multiprocessors > 0 && device.threads_per_multiprocessor >= 1024);
  EXPECT(device.shared_per_block <= device.shared_per_multiprocessor);
  EXPECT(kChunkBytes == kWarpSize * kVectorsInFlight * kVectorBytes &&
         RowStream(4, 3, 9).has_block_per_row());
  LaunchShape shape = grid_stride_shape(kThreads, kThreads);
  shape.shared_bytes = kThreads * kVectorBytes;
  const Tiling<int32_t> tiling(2, Chunk<int32_t>::kSize + 4, 0, 1);
  launch<check_device>(context, shape, cleared_scratch<Words>(context, 1), tiling, verdict, result);
}

}  // namespace user
