// Compaction by a mask, in two passes. The first counts the mask, and notes where the outputs of each group
// of 512 items start (device/grid/group_offsets.cuh). In the second, a warp lists the kept positions of a
// group in shared memory, and then moves those rows with neighbouring lanes on neighbouring output. Rows that
// are dropped are never read, and no warp waits for another.
#include "compact/cuda/expanded_view.cuh"
#include "compact/cuda/packing.cuh"
#include "compact/methods.h"
#include "device/padded_output.cuh"
#include "device/warp/scan.cuh"

namespace gpuops::compact {
namespace {

using MaskGroups = ItemGroups<uint8_t>;

constexpr int kThreads = 128;
constexpr int kBatch = 8;            // Loads that a lane has in flight.
constexpr int kUnitsPerWarp = 1024;  // Groups of wide rows are shared among several warps.

struct CountNonzero {
  __device__ uint32_t operator()(const FullVec<uint8_t>& bytes) const {
    const auto words = reinterpret_cast<const Vec<uint32_t, 4>&>(bytes);
    uint32_t bits = 0;
#pragma unroll
    for (int i = 0; i < 4; ++i) bits |= nonzero_bytes(words[i]) >> i;
    return __popc(bits);
  }
};

// All lanes call this together, with the bytes of one group. It returns how many positions it has listed.
__device__ __forceinline__ int list_kept(const FullVec<uint8_t> bytes, uint16_t* positions) {
  const Prefix<uint32_t> prefix = warp_scan(CountNonzero{}(bytes));
  uint16_t* slot = positions + prefix.before;
#pragma unroll
  for (int i = 0; i < bytes.kSize; ++i) {
    if (bit_cast<Vec<uint32_t, 4>>(bytes)[i / 4] & 0xffu << i % 4 * 8)
      *slot++ = lane_index() * bytes.kSize + i;
  }
  __syncwarp();
  return prefix.total;
}

// What gather_kernel moves: `read` returns one unit of one row.
template <class T>
struct WideRows {
  using Moved = T;
  const T* data;
  int64_t units;

  __device__ T read(int64_t row, int64_t unit) const { return data[row * units + unit]; }
};

// The same for rows of one unit, which need no division.
template <class T>
struct Elements {
  using Moved = T;
  static constexpr int64_t units = 1;
  const T* data;

  __device__ T read(int64_t row, int64_t) const { return data[row]; }
};

struct Positions {
  using Moved = int64_t;
  static constexpr int64_t units = 1;

  __device__ int64_t read(int64_t row, int64_t) const { return row; }
};

template <class Source>
GPUOPS_HD int64_t warps_per_group(const Source& source) {
  return ceil_div(source.units * MaskGroups::kSize, kUnitsPerWarp);
}

template <class Groups, class Source>
__global__ __launch_bounds__(kThreads) void gather_kernel(const __grid_constant__ Groups groups,
                                                          GroupOffsets offsets,
                                                          const __grid_constant__ Source source,
                                                          PaddedOutput output) {
  using Moved = typename Source::Moved;
  __shared__ uint16_t positions_of_warp[kThreads / kWarpSize][MaskGroups::kSize];
  uint16_t* positions = positions_of_warp[warp_index()];
  const int64_t units = source.units, warp = grid_thread_index() / kWarpSize,
                group = warp / warps_per_group(source);
  const int64_t total = *offsets.total;

  if (group < offsets.groups) {
    const int64_t first_output = offsets.starts[group],
                  first_unit = warp % warps_per_group(source) * kUnitsPerWarp;
    const int64_t rows = min(output.size - first_output, list_kept(groups.load(group), positions));
    const int end = clamp(rows * units - first_unit, 0, kUnitsPerWarp);
    Moved* target = static_cast<Moved*>(output.data) + first_output * units + first_unit;

    const int64_t row_step = kWarpSize / units, unit_step = kWarpSize % units;
    int row = (first_unit + lane_index()) / units;
    int64_t unit = (first_unit + lane_index()) % units;
    for (int i = lane_index(); i < end; i += kBatch * kWarpSize) {
      Moved batch[kBatch];
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        if (i + k * kWarpSize < end) batch[k] = source.read(groups.first_item(group) + positions[row], unit);
        row += row_step, unit += unit_step;
        if (unit >= units) ++row, unit -= units;
      }
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        if (i + k * kWarpSize < end) target[i + k * kWarpSize] = batch[k];
      }
    }
  }
  pad<Moved>(output, total, units);
}

template <class Source>
void gather(Context& context, const CountedMask& mask, Source source, const PaddedOutput& output) {
  const int64_t blocks =
      max(ceil_div(mask.offsets.groups * warps_per_group(source) * kWarpSize, kThreads),
          blocks_to_pad(output.size * source.units * sizeof(typename Source::Moved), kThreads));
  visit_groups<uint8_t>(mask.bytes, [&]<class Groups>(const Groups& groups) {
    launch<gather_kernel<Groups, Source>>(context, {blocks, kThreads}, groups, mask.offsets, source, output);
  });
}

// Coordinates are bound by instructions, and not by memory. So a warp takes several groups, to fill its lanes
// even if few items are kept. Each lane turns its bytes into bits, and loops over only the bits that are set.
constexpr int kItemsPerLane = 64, kItemsPerWarp = kItemsPerLane * kWarpSize;

template <class Groups>
__device__ __forceinline__ int list_kept(const Groups& groups, int64_t first_item, uint16_t* positions) {
  Vec<uint32_t, 4> words[kItemsPerLane / kVectorBytes];
#pragma unroll
  for (int v = 0; v < kItemsPerLane / kVectorBytes; ++v)
    words[v] = bit_cast<Vec<uint32_t, 4>>(
        groups.vector_from(first_item + lane_index() * kItemsPerLane + v * kVectorBytes));
  uint32_t halves[2] = {};
#pragma unroll
  for (int i = kItemsPerLane / 4 - 1; i >= 0; --i)
    halves[i / 8] = __funnelshift_l(top_bits_lined_up(nonzero_bytes(words[i / 4][i % 4])), halves[i / 8], 4);
  const Prefix<uint32_t> prefix = warp_scan(uint32_t(__popc(halves[0]) + __popc(halves[1])));
  uint16_t* slot = positions + prefix.before;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    for (uint32_t bits = halves[half]; bits; bits &= bits - 1)
      *slot++ = lane_index() * kItemsPerLane + 32 * half + __ffs(bits) - 1;
  }
  __syncwarp();
  return prefix.total;
}

// A lane works out all the coordinates of one position, and 32 rows go out together from shared memory.
template <class Groups, class Position>
__global__ __launch_bounds__(kThreads) void coordinates_kernel(const __grid_constant__ Groups groups,
                                                               GroupOffsets offsets,
                                                               const __grid_constant__ Axes axes,
                                                               PaddedOutput output) {
  __shared__ uint16_t positions_of_warp[kThreads / kWarpSize][kItemsPerWarp];
  uint16_t* positions = positions_of_warp[warp_index()];
  const int dims = axes.count;
  Position* staged = dynamic_shared<Position>() + warp_index() * kWarpSize * dims;
  // Warps go backwards, since counting has left the mask's end in L2. Streaming stores keep it there.
  const int64_t warp = (grid_thread_count() - 1 - grid_thread_index()) / kWarpSize;
  if (const int64_t group = warp * (kItemsPerWarp / MaskGroups::kSize); group < offsets.groups) {
    const int64_t first_output = offsets.starts[group], first_item = groups.first_item(group);
    const int kept = list_kept(groups, first_item, positions),
              rows = clamp(output.size - first_output, 0, kept);
    int64_t* target = static_cast<int64_t*>(output.data) + first_output * dims + lane_index();
    for (int first = 0; first < rows; first += kWarpSize) {
      Position position = first_item + positions[min(first + lane_index(), rows - 1)];
      Position* own = staged + lane_index() * dims;
#pragma unroll 1
      for (int dim = dims - 1; dim > 0; --dim) own[dim] = axes.axes[dim].take_index(position);
      own[0] = position;
      __syncwarp();
      const int end = min(rows - first, kWarpSize) * dims;
#pragma unroll 1
      for (int i = lane_index(); i < end; i += kWarpSize, target += kWarpSize)
        __stcs(target, int64_t(staged[i]));
      __syncwarp();
    }
  }
  pad<int64_t>(output, *offsets.total, dims);
}

// With a row of the output for each dimension, neighbouring lanes write neighbours, and nothing is staged.
template <class Groups>
__global__ __launch_bounds__(kThreads, 4) void by_dimension_kernel(const __grid_constant__ Groups groups,
                                                                   GroupOffsets offsets,
                                                                   const __grid_constant__ Axes axes,
                                                                   int64_t* output, int64_t count) {
  __shared__ uint16_t positions_of_warp[kThreads / kWarpSize][kItemsPerWarp];
  uint16_t* positions = positions_of_warp[warp_index()];
  const int64_t group = grid_thread_index() / kWarpSize * (kItemsPerWarp / MaskGroups::kSize);
  if (group >= offsets.groups) return;
  int64_t* target = output + offsets.starts[group];
  const int64_t first_item = groups.first_item(group);
  const int kept = list_kept(groups, first_item, positions);
  for (int i = lane_index(); i < kept; i += kWarpSize) {
    int64_t position = first_item + positions[i];
#pragma unroll 1
    for (int dim = axes.count - 1; dim > 0; --dim)
      __stcs(target + dim * count + i, axes.axes[dim].take_index(position));
    __stcs(target + i, position);
  }
}

// A thread writes one word of the mask at a time.
template <class Bits>
__global__ void mask_kernel(const Bits* input, int64_t length, Bits tested, uint8_t* keep) {
  using Four = Vec<Bits, 4>;
  const int64_t fours = is_aligned(input, alignof(Four)) ? length / 4 : 0;
#pragma unroll 4
  for (int64_t i = grid_thread_index(); i < fours; i += grid_thread_count()) {
    const Four four = reinterpret_cast<const Four*>(input)[i];
    uint32_t word = 0;
#pragma unroll
    for (int k = 0; k < 4; ++k) word |= uint32_t((four[k] & tested) != 0) << 8 * k;
    reinterpret_cast<uint32_t*>(keep)[i] = word;
  }
#pragma unroll 4
  for (int64_t i = 4 * fours + grid_thread_index(); i < length; i += grid_thread_count())
    keep[i] = (input[i] & tested) != 0;
}

}  // namespace

void mask_nonzero(Context& context, const void* input, int64_t length, int width, uint64_t bits,
                  uint8_t* keep) {
  visit_width(width, [&]<class Bits>(Bits) {
    launch<mask_kernel<Bits>>(context, grid_stride_shape(ceil_div(length, 4)),
                              static_cast<const Bits*>(input), length, Bits(bits), keep);
  });
}

GroupOffsets count_kept(Context& context, const Items& bytes, CountTarget total) {
  return visit_groups<uint8_t>(bytes, [&](const auto& groups) {
    return find_offsets<uint32_t, uint64_t>(context, groups, CountNonzero{}, total);
  });
}

void gather_by_group(Context& context, const CountedMask& mask, const void* rows, int64_t row_bytes,
                     const PaddedOutput& output) {
  visit_unit(rows, row_bytes, [&]<class T>(T) {
    const T* data = static_cast<const T*>(rows);
    if (row_bytes == sizeof(T)) return gather(context, mask, Elements<T>{data}, output);
    gather(context, mask, WideRows<T>{data, row_bytes / int64_t(sizeof(T))}, output);
  });
}

void write_positions(Context& context, const CountedMask& mask, const PaddedOutput& output) {
  gather(context, mask, Positions{}, output);
}

void write_coordinates(Context& context, const CountedMask& mask, const Axes& axes,
                       const PaddedOutput& output) {
  // With many dimensions, fewer threads keep the staged rows within the shared memory of every GPU.
  const int threads = axes.count <= kMostCoordinates / 2 ? kThreads : kThreads / 2;
  const int64_t blocks = max(ceil_div(mask.offsets.groups * MaskGroups::kSize, threads * kItemsPerLane),
                             blocks_to_pad(output.size * axes.count * sizeof(int64_t), threads));
  visit_flag(mask.bytes.length <= UINT32_MAX, [&](auto is_short) {
    using Position = Unsigned<is_short ? 4 : 8>;
    const LaunchShape shape{blocks, threads, int(threads * axes.count * sizeof(Position))};
    visit_groups<uint8_t>(mask.bytes, [&]<class Groups>(const Groups& groups) {
      launch<coordinates_kernel<Groups, Position>>(context, shape, groups, mask.offsets, axes, output);
    });
  });
}

void write_by_dimension(Context& context, const CountedMask& mask, const Axes& axes, int64_t* output,
                        int64_t count) {
  const int64_t blocks = ceil_div(mask.offsets.groups * MaskGroups::kSize, kThreads * kItemsPerLane);
  visit_groups<uint8_t>(mask.bytes, [&]<class Groups>(const Groups& groups) {
    launch<by_dimension_kernel<Groups>>(context, {blocks, kThreads}, groups, mask.offsets, axes, output,
                                        count);
  });
}

}  // namespace gpuops::compact
