// Histograms of anything: short rows, interleaved rows, any strides, weights, pairs, millions of bins.
//
// A block takes a tile: the same slice of a group of rows. Each thread stays with one row, and threads are
// seated so that neighbours read neighbouring memory: along a row, or across rows where those are
// interleaved. Tables are in shared memory if they fit, and a block that sees its rows whole stores them,
// with no atomics and no cleared output. Element types are resolved at run time, once for each batch of
// loads.
#include "device/lane_counters.cuh"
#include "device/launch.cuh"
#include "histogram/strategies.cuh"
#include "histogram/tuning.h"

namespace gpuops::histogram {
namespace {

constexpr int kBatch = tuning::kTileBatch;
constexpr int kMostThreads = 1024;

struct Tiling {
  int threads, group, lanes;  // Rows in a tile, and threads on each.
  bool is_across;
  int64_t groups, slices, slice_length;
  int pitch, copies;  // Of a row's table. With no copies, counting goes straight to global memory.
  int shared_bytes;

  Tiling(const Samples& samples, int bins, int counter_bytes) : is_across(samples.are_rows_interleaved()) {
    const Device& device = current_device();
    const int64_t length = samples.per_row();
    pitch = bins | 1;  // Odd, so that the same bin of neighbouring rows is in another bank.
    const int64_t table_bytes = int64_t(pitch) * counter_bytes;
    const int usable_bytes = device.shared_per_block - kVectorBytes,
              small_bytes = device.shared_for_each_of(4) - kVectorBytes;
    const bool is_on_chip = table_bytes <= usable_bytes;

    threads = 256;
    int64_t wanted = threads / clamp<int64_t>(std::bit_floor(uint64_t(length / kBatch)), 1, threads);
    if (is_across) wanted = max(wanted, min(samples.row_sizes[0], kWarpSize));
    group = min(wanted, samples.rows);
    if (is_on_chip && group * table_bytes > small_bytes) {
      // Interleaved rows need a wide group to use whole sectors, and may take a multiprocessor for it.
      const bool is_large = table_bytes > small_bytes || (is_across && length >= bins);
      const int fitting = (is_large ? usable_bytes : small_bytes) / table_bytes;
      if (fitting < group) group = std::bit_floor(unsigned(fitting));
      if (is_large) threads = kMostThreads;
    }
    lanes = threads / group;
    groups = ceil_div(samples.rows, group);

    const int64_t blocks_wanted = 4 * device.multiprocessors * (kMostThreads / threads);
    const int64_t least_slice = max<int64_t>(2 * kBatch * lanes, is_on_chip ? 4 * bins : 0);
    slice_length = min(max(ceil_div(length, ceil_div(blocks_wanted, groups)), least_slice), 1 << 30);
    slices = ceil_div(length, slice_length);

    const int64_t room = (threads == kMostThreads ? usable_bytes : small_bytes) / (group * table_bytes);
    const int64_t repaid = min(length, slice_length) / (4 * int64_t(bins));
    copies = is_on_chip ? std::bit_floor(uint64_t(clamp(min(room, repaid), 1, kWarpSize))) : 0;
    shared_bytes = round_up(group * table_bytes * copies, kVectorBytes);
  }

  LaunchShape shape() const { return {groups * slices, threads, shared_bytes}; }
};

// Where a thread sits in its tile.
struct Seat {
  int member, lane;  // Its row within the group, and its place among that row's threads.
  int64_t first_row, row, begin, end;
  bool is_taken;

  __device__ Seat(const Samples& samples, const Tiling& tiling) {
    member = tiling.is_across ? threadIdx.x % tiling.group : threadIdx.x / tiling.lanes;
    lane = tiling.is_across ? threadIdx.x / tiling.group : threadIdx.x % tiling.lanes;
    // Tiles that share cache lines are neighbours in the grid, and so run at the same time.
    first_row = int64_t(blockIdx.x % uint32_t(tiling.groups)) * tiling.group;
    row = first_row + member;
    begin = blockIdx.x / uint32_t(tiling.groups) * tiling.slice_length;
    end = min(begin + tiling.slice_length, samples.per_row());
    is_taken = member < tiling.group && lane < tiling.lanes && row < samples.rows;
  }
};

// A thread's way through its row: a fixed step, with a jump whenever that crosses the end of a run.
struct Walk {
  int64_t run, index, step_runs, step;
  int64_t run_length;
  int remaining;
  int size = 0;        // Of the current batch.
  uint32_t jumps = 0;  // Bit k: a jump follows element k of the batch.

  __device__ Walk(const Samples& samples, const Seat& seat, int lanes) : run_length(samples.run_length) {
    const int64_t first = seat.begin + seat.lane;
    run = first < run_length ? 0 : first / run_length;
    index = first - run * run_length;
    step_runs = lanes < run_length ? 0 : lanes / int(run_length);
    step = lanes - step_runs * run_length;
    remaining = ceil_div(int(max(seat.end - first, 0)), lanes);
  }

  __device__ bool next_batch() {
    size = min(remaining, kBatch);
    remaining -= size;
    jumps = 0;
    if (step_runs == 0 && index + kBatch * step < run_length) {
      index += kBatch * step;
    } else {
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        index += step;
        if (index >= run_length) index -= run_length, jumps |= 1 << k;
      }
    }
    return size > 0;
  }
};

// One operand's position on a Walk.
class Cursor {
 public:
  __device__ Cursor(const Operand& operand, const RowIndex& row, const Walk& walk)
      : operand_(operand),
        offset_(operand.offset_of(row) + walk.run * operand.run_stride + walk.index * operand.stride) {}

  template <class T, class Value>
  __device__ void read_as(const Walk& walk, Value (&values)[kBatch]) {
    const int64_t step = walk.step_runs * operand_.run_stride + walk.step * operand_.stride;
    const int64_t jump = operand_.run_stride - walk.run_length * operand_.stride;
    const T* at = static_cast<const T*>(operand_.data) + offset_;
    T loaded[kBatch] = {};
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      if (k < walk.size) loaded[k] = *at;
      at += step;
      if (walk.jumps >> k & 1) at += jump;
    }
    offset_ = at - static_cast<const T*>(operand_.data);
#pragma unroll
    for (int k = 0; k < kBatch; ++k) values[k] = Value(loaded[k]);
  }

  // Only the types that can meet a Value are compiled.
  template <class Value>
  __device__ void read(const Walk& walk, Value (&values)[kBatch]) {
    visit_dtype(operand_.dtype, [&]<class T>(T) {
      constexpr bool kCanMeet = std::is_same_v<Value, double> || std::is_same_v<Value, EdgeOf<T>> ||
                                (std::is_integral_v<Value> && !kIsFloat<T>);
      if constexpr (kCanMeet) read_as<T>(walk, values);
    });
  }

  // Bit k says whether element k of the batch exists and is unmasked.
  __device__ uint32_t read_kept(const Walk& walk) {
    uint32_t kept = (1u << walk.size) - 1;
    if (!operand_.data) return kept;
    uint32_t bytes[kBatch];
    read_as<uint8_t>(walk, bytes);
#pragma unroll
    for (int k = 0; k < kBatch; ++k) kept &= ~(uint32_t(bytes[k] == 0) << k);
    return kept;
  }

 private:
  const Operand& operand_;
  int64_t offset_;
};

template <class Float>
__global__ __launch_bounds__(256) void extremes_kernel(const __grid_constant__ Samples samples, Tiling tiling,
                                                       SharedExtremes* found) {
  __shared__ Vec<Float, 2> of_thread[256];
  const Seat seat(samples, tiling);
  Extremes<Float> seen;
  if (seat.is_taken) {
    const RowIndex row = samples.locate(seat.row);
    Walk walk(samples, seat, tiling.lanes);
    Cursor values(samples.values, row, walk), mask(samples.mask, row, walk);
    while (walk.next_batch()) {
      Float batch[kBatch];
      values.read(walk, batch);
      const uint32_t kept = mask.read_kept(walk);
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        if (kept >> k & 1) seen.add(batch[k]);
      }
    }
  }
  const int next_lane = tiling.is_across ? tiling.group : 1;
  for (int distance = 1; distance < tiling.lanes; distance *= 2) {
    of_thread[threadIdx.x] = {seen.least, seen.greatest};
    __syncthreads();
    if (seat.is_taken && seat.lane + distance < tiling.lanes) {
      const auto other = of_thread[threadIdx.x + distance * next_lane];
      seen.merge({other[0], other[1]});
    }
    __syncthreads();
  }
  if (seat.is_taken && seat.lane == 0) publish_extremes(found + seat.row, seen);
}

// Calls `add(bin, amount)` for each of a thread's samples that has a bin.
template <class Bins, class Sum, class Add>
__device__ __forceinline__ void for_each_binned(const Samples& samples, const Binning& binning,
                                                const Seat& seat, int lanes, Add add) {
  const Bins bins = binning.of_row<Bins>(seat.row);
  const RowIndex row = samples.locate(seat.row);
  Walk walk(samples, seat, lanes);
  Cursor values(samples.values, row, walk), mask(samples.mask, row, walk);
  Cursor columns(samples.columns, row, walk), weights(samples.weights, row, walk);
  while (walk.next_batch()) {
    typename Bins::Value batch[kBatch];
    values.read(walk, batch);
    const uint32_t kept = mask.read_kept(walk);
    int found[kBatch];
#pragma unroll
    for (int k = 0; k < kBatch; ++k) found[k] = kept >> k & 1 ? bins(batch[k]) : kNoBin;
    if constexpr (std::is_same_v<Bins, IdBins> && std::is_integral_v<Sum>) {
      if (samples.columns.data) {
        columns.read(walk, batch);
#pragma unroll
        for (int k = 0; k < kBatch; ++k) found[k] = binning.with_column(found[k], batch[k]);
      }
    }
    Sum amounts[kBatch];
    if constexpr (std::is_floating_point_v<Sum>) weights.read(walk, amounts);
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      if (found[k] != kNoBin) add(found[k], std::is_floating_point_v<Sum> ? amounts[k] : 1);
    }
  }
}

template <class Sum>
using Counter = std::conditional_t<std::is_integral_v<Sum>, uint32_t, double>;

template <class Bins, class Sum>
__global__ __launch_bounds__(kMostThreads) void tally_kernel(const __grid_constant__ Samples samples,
                                                             const __grid_constant__ Binning binning,
                                                             Tiling tiling, WeightDigit digit, Sum* sums) {
  const Seat seat(samples, tiling);
  const bool is_on_chip = tiling.copies > 0;
  const LaneCounters<Counter<Sum>> tables(
      dynamic_shared<char>(), is_on_chip ? tiling.group * tiling.pitch : 0, max(tiling.copies, 1));
  tables.clear();
  __syncthreads();

  if (seat.is_taken) {
    const int64_t first_bin = seat.row * binning.bins;
    const auto table = tables.from(is_on_chip ? seat.member * tiling.pitch : 0);
    MergingAdder<Sum> adder(sums + first_bin);
    for_each_binned<Bins, Sum>(samples, binning, seat, tiling.lanes, [&](int bin, Sum amount) {
      if constexpr (std::is_floating_point_v<Sum>) {
        if (digit.largest) amount = digit.take(amount, first_bin + bin);
        if (amount == 0) return;
      }
      is_on_chip ? table.add(bin, std::is_integral_v<Sum> ? 1 : amount) : adder.add(bin, amount);
    });
    adder.flush();
  }
  if (!is_on_chip) return;
  __syncthreads();

  const int entries = min(samples.rows - seat.first_row, tiling.group) * binning.bins;
  Sum* tile_sums = sums + seat.first_row * binning.bins;
  const int padding = tiling.pitch - binning.bins;
  for (int i = threadIdx.x; i < entries; i += blockDim.x) {
    const Sum total = tables.total(i + uint32_t(i) / uint32_t(binning.bins) * padding);
    if (tiling.slices == 1) {
      tile_sums[i] = total;
    } else if (total != 0) {
      atomic_add(tile_sums + i, total);
    }
  }
}

template <class Sum>
void tile_sums(Context& context, const Samples& samples, const Binning& binning, WeightDigit digit,
               Sum* sums) {
  const Tiling tiling(samples, binning.bins, sizeof(Counter<Sum>));
  if (tiling.copies == 0 || tiling.slices > 1) clear(context, sums, samples.rows * binning.bins);
  visit_bins(binning, samples.values.dtype, [&]<class Bins>(std::type_identity<Bins>) {
    launch<tally_kernel<Bins, Sum>>(context, tiling.shape(), samples, binning, tiling, digit, sums);
  });
}

}  // namespace

void tile_extremes(Context& context, const Samples& samples, SharedExtremes* cleared) {
  const Tiling tiling(samples, 1, 1);
  const LaunchShape shape{tiling.shape().blocks, tiling.threads};
  if (has_float_edges(samples.values.dtype)) {
    launch<extremes_kernel<float>>(context, shape, samples, tiling, cleared);
  } else {
    launch<extremes_kernel<double>>(context, shape, samples, tiling, cleared);
  }
}

void tile_counts(Context& context, const Samples& samples, const Binning& binning, int64_t* counts) {
  tile_sums(context, samples, binning, {}, counts);
}

void tile_weights(Context& context, const Samples& samples, const Binning& binning, WeightDigit digit,
                  double* sums) {
  tile_sums(context, samples, binning, digit, sums);
}

}  // namespace gpuops::histogram
