// From elements to levels: each image's range, and the padded copy over which windows slide.
#include "device/extremes.cuh"
#include "device/warp/reduce.cuh"
#include "entropy/strategies.cuh"

namespace gpuops::entropy {
namespace {

constexpr int kThreads = 128;
constexpr int kBatch = 8;       // Loads that a lane has in flight.
constexpr int kSegment = 1024;  // Elements for a warp: enough to repay working out where it is.

// Calls `visit(i, element, is_kept)` for this lane's share of `size` elements from `first` on.
template <class T, class Visit>
__device__ __forceinline__ void for_each_element(const Volumes& volumes, int64_t first, int size,
                                                 Visit visit) {
  const T* data = static_cast<const T*>(volumes.data) + first;
  for (int i = lane_index(); i < size; i += kBatch * kWarpSize) {
    T batch[kBatch];
#pragma unroll
    for (int k = 0; k < kBatch; ++k) batch[k] = data[min(i + k * kWarpSize, size - 1)];
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      if (const int at = i + k * kWarpSize; at < size) visit(at, batch[k], volumes.is_kept(first + at));
    }
  }
}

// A warp reads a segment of an image.
template <class T>
struct SegmentReader {
  using Float = EdgeOf<T>;
  static constexpr int kThreads = entropy::kThreads;

  Volumes volumes;
  int segment;
  int64_t segments;

  template <class Scan>
  __device__ __forceinline__ void read(Scan scan) const {
    const int64_t warp = grid_thread_index() / kWarpSize, image = warp / segments,
                  begin = (warp - image * segments) * segment;
    if (image >= volumes.count) return;
    scan(image, [&](auto add) {
      const int64_t size = volumes.extent.size();
      for_each_element<T>(volumes, image * size + begin, min(size - begin, segment),
                          [&](int, T element, bool is_kept) {
                            if (is_kept) add(Float(element));
                          });
    });
  }
};

// The gaps have been cleared, and code 0 is "in no bin".
template <class T, class Bins>
__global__ __launch_bounds__(kThreads) void quantise_kernel(Volumes volumes, Levels levels,
                                                            PaddedLayout padding, LevelCoding coding,
                                                            int code_bytes, void* codes, CodeRange* range) {
  const Extent extent = volumes.extent;
  const int64_t warp = grid_thread_index() / kWarpSize, segments = ceil_div(extent.width, kSegment);
  const int64_t row = warp / segments, begin = (warp - row * segments) * kSegment,
                plane = row / extent.height;
  if (plane >= volumes.count * extent.depth) return;
  const Bins bins = bins_of<Bins>(levels, plane / extent.depth);
  const int64_t start =
      padding.start_of(plane, extent.depth) + (row - plane * extent.height) * padding.row_pitch + begin;
  char* target = static_cast<char*>(codes) + start * code_bytes;
  uint32_t most = 0, below_least = UINT32_MAX;  // Code 0 wraps round, and so is never the least.
  for_each_element<T>(volumes, row * extent.width + begin, min(extent.width - begin, kSegment),
                      [&](int i, T element, bool is_kept) {
                        const uint32_t code =
                            is_kept ? coding.of_level(bins(typename Bins::Value(element))) : 0;
                        if (code_bytes == 1) reinterpret_cast<uint8_t*>(target)[i] = code;
                        if (code_bytes == 2) reinterpret_cast<uint16_t*>(target)[i] = code;
                        if (code_bytes == 4) reinterpret_cast<uint32_t*>(target)[i] = code;
                        most = max(most, code), below_least = min(below_least, code - 1);
                      });
  if (!range) return;
  most = warp_max(most);
  below_least = warp_min(below_least);
  if (lane_index() > 0 || most == 0) return;
  atomic_max(&range->greatest, most);
  atomic_max(&range->inverted_least, ~(below_least + uint64_t(1)));
}

LaunchShape shape_for(int64_t warps) { return {ceil_div(warps * kWarpSize, kThreads), kThreads}; }

}  // namespace

const SharedExtremes* find_extremes(Context& context, const Volumes& volumes) {
  SharedExtremes* found = cleared_scratch<SharedExtremes>(context, volumes.count);
  // Longer segments for larger inputs, since all the warps of an image meet at one address.
  const int segment =
      kSegment *
      clamp<int64_t>(volumes.size() / kSegment / (current_device().resident_blocks(kThreads, 0) * 4), 1, 64);
  const int64_t segments = ceil_div(volumes.extent.size(), segment);
  visit_dtype(volumes.dtype, [&]<class T>(T) {
    if constexpr (sizeof(T) > 1) {  // Bytes have default bounds.
      find_row_extremes(context, shape_for(volumes.count * segments).blocks,
                        SegmentReader<T>{volumes, segment, segments}, found);
    }
  });
  return found;
}

template <class Code>
const Code* quantise(Context& context, const Volumes& volumes, const Levels& levels,
                     const PaddedLayout& padding, LevelCoding coding, CodeRange* range) {
  Code* codes = context.scratch<Code>(padding.size(volumes.count));
  if (padding.margin > 0)
    clear(context, codes, padding.size(volumes.count));
  else
    clear(context, codes + volumes.size(), padding.row_pitch);
  const int64_t rows = volumes.size() / volumes.extent.width;
  visit_levels(volumes.dtype, levels, [&]<class T, class Bins>(T, Bins*) {
    launch<quantise_kernel<T, Bins>>(context, shape_for(rows * ceil_div(volumes.extent.width, kSegment)),
                                     volumes, levels, padding, coding, int(sizeof(Code)),
                                     static_cast<void*>(codes), range);
  });
  return codes;
}

template const uint8_t* quantise(Context&, const Volumes&, const Levels&, const PaddedLayout&, LevelCoding,
                                 CodeRange*);
template const uint16_t* quantise(Context&, const Volumes&, const Levels&, const PaddedLayout&, LevelCoding,
                                  CodeRange*);
template const uint32_t* quantise(Context&, const Volumes&, const Levels&, const PaddedLayout&, LevelCoding,
                                  CodeRange*);

}  // namespace gpuops::entropy
