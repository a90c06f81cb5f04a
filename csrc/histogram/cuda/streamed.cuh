// The kernel that all streamed methods share. It reads long contiguous rows as 16-byte vectors, counts into a
// table in shared memory, and adds that table to the output whenever the block leaves a row.
//
// A method supplies a Tally, which owns the table of one row. All threads of the block call its functions:
//
//   kChannels                          how many interleaved rows it counts at once
//   SideInput                          what is read beside the values: NoMask, a Mask, or weights
//   Tally(binning, row, setup, sums)   `setup` is the method's own, and `sums` is the row's output
//   clear()
//   count(read)                        calls `read(add)` once. That calls `add(index, vector, side input)`
//                                      for the thread's vectors, so the Tally can choose an `add` that suits
//                                      the row.
//   flush(dtype)                       adds the table to the output
#pragma once

#include "device/block/lane_counters.cuh"
#include "device/grid/row_stream.cuh"
#include "histogram/api.h"
#include "histogram/cuda/tuning.h"

namespace gpuops::histogram {

// Some methods start their shared memory with the row's bin rule, in this many bytes.
constexpr int kBinsBytes = kSharedAlignment;

// How the rows are divided among blocks, and how much shared memory that leaves for each block's table.
struct StreamPlan {
  RowStream stream;
  int threads;
  int blocks_per_multiprocessor;  // The tables of this many blocks must fit together.
  int64_t samples_per_table;

  // The table will have at least `table_bytes`. `channels` interleaved rows are streamed as one.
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

// A side input is read in two steps. `fetch` only loads, so that it is in flight with the values, and
// `unpack` gives what a Tally takes.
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
struct SideRow {
  const Operand& operand;
  const T* row;

  __device__ SideRow(const Operand& operand, const RowIndex& where)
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
struct Mask : SideRow<uint8_t> {
  __device__ Mask(const Samples& samples, const RowIndex& where) : SideRow(samples.mask, where) {}

  template <int N>
  __device__ Unit<N> fetch(int64_t run, int64_t index) const {
    return kIsOptional && !operand.data ? Unit<N>{} : SideRow::fetch<N>(run, index);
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

// Calls `visit(index, vector, side input)` for this thread's share of a part of the row `row`.
template <class T, class SideInput, class Visit>
__device__ __forceinline__ void for_each_vector_with(const Samples& samples, const RowStream& stream,
                                                     const RowPart& part, int64_t row, Visit visit) {
  const RowIndex where = samples.locate(row);
  const SideInput side(samples, where);
  for_each_vector(
      stream, part, static_cast<const T*>(samples.values.data) + samples.values.offset_of(where),
      [&]<int N>(int64_t run, int64_t index, const Vec<T, N>&) { return side.template fetch<N>(run, index); },
      [&]<int N>(int64_t, int64_t index, const Vec<T, N>& vector, auto fetched) {
        visit(index, vector, side.template unpack<N>(fetched));
      });
}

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
    tally.count([&](auto add) {
      for_each_vector_with<T, typename Tally::SideInput>(samples, stream, part, row, add);
    });
    __syncthreads();
    tally.flush(samples.values.dtype);
    __syncthreads();
  });
}

// With `accumulates`, the sums keep what an earlier launch added. The plan must then share rows among blocks.
template <class T, class Tally, class Setup, class Sum>
void launch_stream(Context& context, const Samples& samples, const Binning& binning, const StreamPlan& plan,
                   const Setup& setup, int table_bytes, Sum* sums, bool accumulates = false) {
  if (!accumulates && !plan.stream.has_block_per_row()) clear(context, sums, samples.rows * binning.bins);
  launch<stream_kernel<T, Tally, Setup, Sum>>(context, {plan.stream.blocks(), plan.threads, table_bytes},
                                              samples, binning, plan.stream, setup, sums);
}

}  // namespace gpuops::histogram
