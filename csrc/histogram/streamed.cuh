// The frame of every kernel for long contiguous rows: read 16-byte vectors, count into a table in shared
// memory, and add that table to the output whenever the block leaves a row. A Tally says what the table
// holds.
#pragma once

#include "device/lane_counters.cuh"
#include "device/stream.cuh"
#include "histogram/strategies.cuh"
#include "histogram/tuning.h"

namespace gpuops::histogram {

// `channels` interleaved rows are streamed as one.
inline bool can_stream(const Samples& samples, int channels = 1) {
  return samples.values.stride == channels && !samples.columns.data &&
         (!samples.mask.data || samples.mask.stride == 1);
}

inline bool repays_streaming(const Samples& samples, int channels = 1) {
  const int64_t run_bytes = samples.run_length * channels * width_of(samples.values.dtype);
  return run_bytes >= tuning::kLeastRunBytes && run_bytes * samples.runs >= tuning::kLeastRowBytes;
}

struct StreamPlan {
  RowStream stream;
  int threads;
  int blocks_per_multiprocessor;  // That the table must leave room for.
  int64_t samples_per_table;

  // Plans for a table of at least `table_bytes`.
  StreamPlan(const Samples& samples, int channels, int table_bytes)
      : stream(width_of(samples.values.dtype), samples.rows / channels, samples.run_length * channels,
               samples.runs, samples.values.run_stride) {
    const Device& device = current_device();
    const int64_t row_bytes = stream.chunks_per_row * kChunkBytes;
    const bool is_balanced =
        stream.rows >= device.multiprocessors * tuning::kRowsToBalance && row_bytes < 1 << 30;
    if (row_bytes > tuning::kSingleBlockBytes && !is_balanced) {
      stream.share_among(device.multiprocessors, max(tuning::kLeastBlockBytes, table_bytes) / kChunkBytes);
    }
    // With rows to spare, several smaller blocks overlap one's flush with another's reading.
    const int fitting =
        device.resident_blocks(tuning::kLeastStreamThreads, table_bytes) / device.multiprocessors;
    const int most = min(fitting, tuning::kStreamThreads / tuning::kLeastStreamThreads);
    blocks_per_multiprocessor =
        std::bit_floor(unsigned(clamp<int64_t>(stream.blocks() / device.multiprocessors, 1, most)));
    threads = tuning::kStreamThreads / blocks_per_multiprocessor;
    const int64_t chunks = min(stream.chunks_per_block, stream.chunks_per_row);
    samples_per_table = chunks * kChunkBytes / width_of(samples.values.dtype);
  }

  int copies_for(int slots) const {
    const int bytes = current_device().shared_for_each_of(blocks_per_multiprocessor);
    return max(LaneCounters<>::copies_for(slots, samples_per_table, bytes), 1);
  }
};

// Bit i says whether element i of a vector counts.
template <int N>
__device__ __forceinline__ uint32_t kept_bits(const uint8_t* mask) {
  Vec<uint8_t, N> bytes;
  if (is_aligned(mask, N)) {
    bytes = *reinterpret_cast<const Vec<uint8_t, N>*>(mask);
  } else {
#pragma unroll
    for (int i = 0; i < N; ++i) bytes[i] = mask[i];
  }
  uint32_t kept = 0;
#pragma unroll
  for (int i = 0; i < N; ++i) kept |= uint32_t(bytes[i] != 0) << i;
  return kept;
}

// Calls `visit(index, vector, kept)` for this thread's share of a part of the row `row`.
template <class T, bool kMayHaveMask, class Visit>
__device__ __forceinline__ void for_each_masked_vector(const Samples& samples, const RowStream& stream,
                                                       const RowPart& part, int64_t row, Visit visit) {
  const RowIndex where = samples.locate(row);
  const T* values = static_cast<const T*>(samples.values.data) + samples.values.offset_of(where);
  const uint8_t* mask = static_cast<const uint8_t*>(samples.mask.data) + samples.mask.offset_of(where);
  for_each_vector(stream, part, values, [&]<int N>(int64_t run, int64_t index, const Vec<T, N>& vector) {
    const bool is_masked = kMayHaveMask && samples.mask.data;
    visit(index, vector, is_masked ? kept_bits<N>(mask + run * samples.mask.run_stride + index) : ~0u);
  });
}

// `table_shape` is the Tally's own: its number of copies, or its size.
template <class T, class Tally>
__global__ __launch_bounds__(tuning::kStreamThreads) void stream_kernel(
    const __grid_constant__ Samples samples, const __grid_constant__ Binning binning, RowStream stream,
    int table_shape, int64_t* counts) {
  for_each_row_part(stream, [&](const RowPart& part) {
    const int64_t row = part.row * Tally::kChannels;
    int64_t* row_counts = counts + row * binning.bins;
    Tally tally(binning, row, table_shape, row_counts);
    tally.clear();
    if (stream.has_block_per_row()) {
      for (int64_t i = threadIdx.x; i < int64_t(binning.bins) * Tally::kChannels; i += blockDim.x)
        row_counts[i] = 0;
    }
    __syncthreads();
    for_each_masked_vector<T, Tally::kMayHaveMask>(
        samples, stream, part, row,
        [&](int64_t index, const auto& vector, uint32_t kept) { tally.add(index, vector, kept); });
    __syncthreads();
    tally.flush(samples.values.dtype);
    __syncthreads();
  });
}

template <class T, class Tally>
void launch_stream(Context& context, const Samples& samples, const Binning& binning, const StreamPlan& plan,
                   int table_shape, int table_bytes, int64_t* counts) {
  if (!plan.stream.has_block_per_row()) clear(context, counts, samples.rows * binning.bins);
  launch<stream_kernel<T, Tally>>(context, {plan.stream.blocks(), plan.threads, table_bytes}, samples,
                                  binning, plan.stream, table_shape, counts);
}

}  // namespace gpuops::histogram
