// What happens before a window slides: finding each volume's range, writing the elements' codes, and listing
// the window's runs.
#include "device/batched.cuh"
#include "device/grid/extremes.cuh"
#include "device/window.cuh"
#include "entropy/cuda/methods.cuh"

namespace gpuops::entropy {
namespace {

constexpr int kThreads = 128;
constexpr int kBatch = 8;       // A lane has this many loads in flight.
constexpr int kSegment = 1024;  // A warp takes this many elements, which repays finding where they are.

// Calls `visit(i, element, is_kept)` for this lane's share of `size` elements from `first` on.
template <class T, class Visit>
__device__ __forceinline__ void for_each_element(const Volumes& volumes, int64_t first, int size,
                                                 Visit visit) {
  const T* data = static_cast<const T*>(volumes.data) + first;
  for_each_batched<kBatch>(
      lane_index(), kWarpSize, size, [&](int i) { return data[i]; },
      [&](int i, T element) { visit(i, element, !volumes.mask || volumes.mask[first + i]); });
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

// A warp takes a segment of a row. The gaps have been cleared.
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

// All blocks fill the tables, and the first lists the runs. Their order does not matter to a sum of integers.
__global__ void plan_kernel(Window window, WindowLayout layout, int code_bytes, WindowPlan plan) {
  if (const int n = grid_thread_index(); n <= window.extent.size()) {
    plan.logarithms.terms[n] = n_log_n(n);
    plan.logarithms.steps[n] = n_log_n(n + 1) - n_log_n(n);
  }
  if (blockIdx.x > 0) return;
  __shared__ WindowTotals totals;
  if (threadIdx.x == 0) totals = {};
  __syncthreads();
  for_each_run(window, layout, threadIdx.x, blockDim.x, [&](WindowRun<int64_t> run) {
    plan.runs[atomicAdd(&totals.runs, 1)] = {run.top * code_bytes, run.bottom * code_bytes};
    atomicAdd(&totals.area, int((run.bottom - run.top) / layout.row_pitch));
  });
  __syncthreads();
  if (threadIdx.x == 0) *plan.totals = totals;
}

LaunchShape shape_for(int64_t warps) { return {ceil_div(warps * kWarpSize, kThreads), kThreads}; }

}  // namespace

const SharedExtremes* find_extremes(Context& context, const Volumes& volumes) {
  SharedExtremes* found = cleared_scratch<SharedExtremes>(context, volumes.count);
  // Larger inputs get longer segments, since all the warps of a volume update one address.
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

const void* quantise(Context& context, const Problem& problem, const PaddedLayout& padding,
                     LevelCoding coding, int code_bytes, CodeRange* range) {
  const Volumes& volumes = problem.volumes;
  const int64_t bytes = padding.size(volumes.count) * code_bytes;
  char* codes = context.scratch<char>(bytes);
  const int64_t first_gap = padding.margin > 0 ? 0 : volumes.size() * code_bytes;
  clear(context, codes + first_gap, bytes - first_gap);
  const int64_t rows = volumes.size() / volumes.extent.width;
  visit_levels(volumes.dtype, problem.levels, [&]<class T, class Bins>(T, Bins*) {
    launch<quantise_kernel<T, Bins>>(context, shape_for(rows * ceil_div(volumes.extent.width, kSegment)),
                                     volumes, problem.levels, padding, coding, code_bytes,
                                     static_cast<void*>(codes), range);
  });
  return codes;
}

WindowPlan plan_window(Context& context, const Window& window, const WindowLayout& layout, int code_bytes) {
  constexpr int kPlanThreads = 256;
  const int counts = window.extent.size() + 1;
  const WindowPlan plan{context.scratch<WindowTotals>(1),
                        context.scratch<WindowRun<int64_t>>(most_runs(window)),
                        {context.scratch<int64_t>(counts), context.scratch<int32_t>(counts)}};
  launch<plan_kernel>(context, {ceil_div(counts, kPlanThreads), kPlanThreads}, on_device(context, window),
                      layout, code_bytes, plan);
  return plan;
}

}  // namespace gpuops::entropy
