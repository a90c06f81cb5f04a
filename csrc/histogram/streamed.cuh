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

  int shared_bytes() const { return current_device().shared_for_each_of(blocks_per_multiprocessor); }

  template <class Count = uint32_t>
  int copies_for(int slots, int other_bytes = 0) const {
    return max(LaneCounters<Count>::copies_for(slots, samples_per_table, shared_bytes() - other_bytes), 1);
  }
};

// Otherwise most of a table would be cleared and flushed for nothing.
inline bool repays_table(const Samples& samples, int bins) {
  return repays_streaming(samples) && bins <= samples.per_row() * 4 &&
         (bins <= tuning::kLargestTableForFewSamples ||
          samples.rows * samples.per_row() >= 16 * int64_t(bins));
}

// A block that has a row to itself also clears the row's output, which must not be most of its work.
inline bool repays_cache(const Samples& samples, const StreamPlan& plan, int bins) {
  return repays_streaming(samples) && (!plan.stream.has_block_per_row() || bins <= samples.per_row());
}

// What is read beside the values. `fetch` only loads, and `unpack` gives what a Tally takes.
struct NoMask {
  __device__ NoMask(const Samples&, const RowIndex&) {}

  template <int N>
  __device__ int fetch(int64_t, int64_t) const {
    return 0;
  }

  template <int N>
  __device__ static uint32_t unpack(int) {
    return ~0u;
  }
};

template <class T>
struct RowBeside {
  const Operand& operand;
  const T* row;

  __device__ RowBeside(const Operand& operand, const RowIndex& where)
      : operand(operand), row(static_cast<const T*>(operand.data) + operand.offset_of(where)) {}

  template <int N>
  __device__ Unit<N * sizeof(T)> fetch(int64_t run, int64_t index) const {
    const T* first = row + run * operand.run_stride + index;
    if (is_aligned(first, N * sizeof(T))) return *reinterpret_cast<const Unit<N * sizeof(T)>*>(first);
    Vec<T, N> elements;
#pragma unroll
    for (int i = 0; i < N; ++i) elements[i] = first[i];
    return bit_cast<Unit<N * sizeof(T)>>(elements);
  }
};

template <bool kIsOptional>
struct Mask : RowBeside<uint8_t> {
  __device__ Mask(const Samples& samples, const RowIndex& where) : RowBeside(samples.mask, where) {}

  template <int N>
  __device__ Unit<N> fetch(int64_t run, int64_t index) const {
    return kIsOptional && !operand.data ? Unit<N>{} : RowBeside::fetch<N>(run, index);
  }

  // Bit i says whether element i of a vector counts.
  template <int N>
  __device__ uint32_t unpack(Unit<N> fetched) const {
    if (kIsOptional && !operand.data) return ~0u;
    const auto bytes = bit_cast<Vec<uint8_t, N>>(fetched);
    uint32_t kept = 0;
#pragma unroll
    for (int i = 0; i < N; ++i) kept |= uint32_t(bytes[i] != 0) << i;
    return kept;
  }
};

using OptionalMask = Mask<true>;

template <bool kMasked>
using MaskIf = std::conditional_t<kMasked, Mask<false>, NoMask>;

// Calls `visit(index, vector, what is beside it)` for this thread's share of a part of the row `row`.
template <class T, class Beside, class Visit>
__device__ __forceinline__ void for_each_vector_with(const Samples& samples, const RowStream& stream,
                                                     const RowPart& part, int64_t row, Visit visit) {
  const RowIndex where = samples.locate(row);
  const Beside beside(samples, where);
  for_each_vector(
      stream, part, static_cast<const T*>(samples.values.data) + samples.values.offset_of(where),
      [&]<int N>(int64_t run, int64_t index, const Vec<T, N>&) {
        return beside.template fetch<N>(run, index);
      },
      [&]<int N>(int64_t, int64_t index, const Vec<T, N>& vector, auto fetched) {
        visit(index, vector, beside.template unpack<N>(fetched));
      });
}

// `setup` is the Tally's own, and says at least how large its table is. `tally.count(read)` calls
// `read(add)` once, with the `add(index, vector, what is beside it)` that suits the row.
template <class T, class Tally, class Setup, class Sum>
__global__ __launch_bounds__(tuning::kStreamThreads) void stream_kernel(
    const __grid_constant__ Samples samples, const __grid_constant__ Binning binning, RowStream stream,
    const __grid_constant__ Setup setup, Sum* sums) {
  for_each_row_part(stream, [&](const RowPart& part) {
    const int64_t row = part.row * Tally::kChannels;
    Sum* row_sums = sums + row * binning.bins;
    Tally tally(binning, row, setup, row_sums);
    tally.clear();
    if (stream.has_block_per_row()) {
      for (int64_t i = threadIdx.x; i < int64_t(binning.bins) * Tally::kChannels; i += blockDim.x)
        row_sums[i] = 0;
    }
    __syncthreads();
    tally.count(
        [&](auto add) { for_each_vector_with<T, typename Tally::Beside>(samples, stream, part, row, add); });
    __syncthreads();
    tally.flush(samples.values.dtype);
    __syncthreads();
  });
}

// With `adds_on`, the sums keep what an earlier launch added. The plan must then share rows among blocks.
template <class T, class Tally, class Setup, class Sum>
void launch_stream(Context& context, const Samples& samples, const Binning& binning, const StreamPlan& plan,
                   const Setup& setup, int table_bytes, Sum* sums, bool adds_on = false) {
  if (!adds_on && !plan.stream.has_block_per_row()) clear(context, sums, samples.rows * binning.bins);
  launch<stream_kernel<T, Tally, Setup, Sum>>(context, {plan.stream.blocks(), plan.threads, table_bytes},
                                              samples, binning, plan.stream, setup, sums);
}

}  // namespace gpuops::histogram
