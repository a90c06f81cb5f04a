// Reads long rows at the memory's full speed, whatever their length, number and alignment.
//
// A row is one or more contiguous runs. Runs are cut into chunks, which a warp reads as 16-byte vectors, all
// in flight at once. Every block gets the same number of consecutive chunks, even across the ends of rows, so
// that 3 rows keep the GPU as evenly busy as 1 or 3,000.
#pragma once

#include "device/launch.cuh"
#include "device/warp/lanes.cuh"

namespace gpuops {

// Each thread has this many loads in flight. With 1,024 threads, that is twice what hides the latency.
constexpr int kVectorsInFlight = 4;
constexpr int kChunkBytes = kWarpSize * kVectorsInFlight * kVectorBytes;

struct RowStream {
  int64_t rows, run_length, run_stride;
  int64_t chunks_per_run, chunks_per_row, chunks_per_block;

  RowStream(int element_bytes, int64_t rows, int64_t run_length, int64_t runs = 1, int64_t run_stride = 0)
      : rows(rows),
        run_length(run_length),
        run_stride(run_stride),
        chunks_per_run(max(ceil_div(run_length * element_bytes, kChunkBytes), 1)),
        chunks_per_row(chunks_per_run * runs),
        chunks_per_block(chunks_per_row) {}

  // Until this is called, each block has one row. A block must get at most 2^30 bytes, so that its offsets
  // and counters fit 32 bits.
  void share_among(int64_t blocks, int64_t least_chunks = 1) {
    chunks_per_block =
        min(max(ceil_div(rows * chunks_per_row, blocks), least_chunks), (1 << 30) / kChunkBytes);
  }

  int64_t blocks() const { return ceil_div(rows * chunks_per_row, chunks_per_block); }
  GPUOPS_HD bool has_block_per_row() const { return chunks_per_block == chunks_per_row; }
};

// The chunks of one row that fall to this block.
struct RowPart {
  int64_t row, first_chunk, end_chunk;
};

template <class Visit>
__device__ __forceinline__ void for_each_row_part(const RowStream& stream, Visit visit) {
  const int64_t begin = blockIdx.x * stream.chunks_per_block, end = begin + stream.chunks_per_block;
  for (int64_t row = begin / stream.chunks_per_row; row < stream.rows; ++row) {
    const int64_t start = row * stream.chunks_per_row;
    if (start >= end) break;
    visit(RowPart{row, max(begin - start, 0), min(end - start, stream.chunks_per_row)});
  }
}

// Calls `visit(run, index, vector, fetched)` for this thread's share of a part. `vector` is a Vec of the
// elements from `index` on in run `run`: 16 bytes of them, or a single one at a run's unaligned ends.
// `fetched` is what `fetch(run, index, zeros)` returned, given a Vec of the same type. Its loads, from a mask
// for instance, are in flight together with the row's.
template <class T, class Fetch, class Visit>
__device__ __forceinline__ void for_each_vector(const RowStream& stream, const RowPart& part, const T* row,
                                                Fetch fetch, Visit visit) {
  using Vector = FullVec<T>;
  using Words = Vec<uint32_t, 4>;  // Narrow elements stay packed until they are visited.
  constexpr int kChunkVectors = kWarpSize * kVectorsInFlight;
  const int lane = lane_index();

  for (int64_t chunk = part.first_chunk + warp_index(); chunk < part.end_chunk;) {
    const int64_t run = chunk < stream.chunks_per_run ? 0 : chunk / stream.chunks_per_run;
    const int64_t chunk_in_run = chunk - run * stream.chunks_per_run;
    const int chunks = min(part.end_chunk - chunk, stream.chunks_per_run - chunk_in_run);
    chunk += round_up(chunks, warp_count());

    const T* elements = row + run * stream.run_stride;
    const int head =
        min(stream.run_length, -reinterpret_cast<uintptr_t>(elements) % kVectorBytes / sizeof(T));
    const int64_t vectors = uint64_t(stream.run_length - head) / Vector::kSize;
    if (chunk_in_run == 0) {  // The head and the tail have 30 elements at most.
      const int64_t index = lane < head ? lane : lane + vectors * Vector::kSize;
      if (index < stream.run_length)
        visit(run, index, Vec<T, 1>{elements[index]}, fetch(run, index, Vec<T, 1>{}));
    }

    const int64_t first = chunk_in_run * kChunkVectors + lane, first_index = head + first * Vector::kSize;
    const Words* mine = reinterpret_cast<const Words*>(elements + first_index);
    const int end = min(vectors - first, chunks * kChunkVectors - lane);
    const auto fetch_at = [&](int vector) {
      return fetch(run, first_index + vector * Vector::kSize, Vector{});
    };
    const auto visit_at = [&](int vector, Words words, auto fetched) {
      visit(run, first_index + vector * Vector::kSize, bit_cast<Vector>(words), fetched);
    };
    int at = 0;
    for (; at + kChunkVectors - kWarpSize < end; at += warp_count() * kChunkVectors) {
      Words loaded[kVectorsInFlight];
      decltype(fetch_at(0)) fetched[kVectorsInFlight];
#pragma unroll
      for (int v = 0; v < kVectorsInFlight; ++v) loaded[v] = mine[at + v * kWarpSize];
#pragma unroll
      for (int v = 0; v < kVectorsInFlight; ++v) fetched[v] = fetch_at(at + v * kWarpSize);
#pragma unroll
      for (int v = 0; v < kVectorsInFlight; ++v) visit_at(at + v * kWarpSize, loaded[v], fetched[v]);
    }
    // A run's last chunk may be short.
#pragma unroll 1
    for (; at < end; at += kWarpSize) visit_at(at, mine[at], fetch_at(at));
  }
}

// This form fetches nothing beside the row, and calls `visit(run, index, vector)`.
template <class T, class Visit>
__device__ __forceinline__ void for_each_vector(const RowStream& stream, const RowPart& part, const T* row,
                                                Visit visit) {
  for_each_vector(
      stream, part, row, [](int64_t, int64_t, const auto&) { return 0; },
      [&](int64_t run, int64_t index, const auto& vector, int) { visit(run, index, vector); });
}

}  // namespace gpuops
