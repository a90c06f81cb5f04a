// Entropy in windows of up to a few thousand elements, with up to about a thousand levels. A thread slides
// one window down a column, and keeps its counters in its own bank of shared memory, so they never conflict.
//
// A warp has 32 neighbouring columns, and stages the rows under their windows in shared memory. It scrolls
// those as the windows move, so it loads no row twice. An element that leaves or enters a window costs three
// accesses to shared memory: its code, its counter, and the step of c log c.
#include "device/launch.cuh"
#include "device/warp/lanes.cuh"
#include "entropy/cuda/methods.cuh"
#include "entropy/cuda/strips.cuh"

namespace gpuops::entropy {
namespace {

constexpr int kWordPitch = 4 * kWarpSize;  // The words of one thread's table lie this many bytes apart.
constexpr int kMostWords = 260;            // A code has 16 bits, and larger tables would leave few warps.
constexpr int kLeastWarps = 3, kMostWarps = 24;
constexpr int kStagedRows = 8;  // More would save little, and leave memory for fewer warps.
// A thread moves this many runs at once. Few warps fit, so each must hide its own latency.
constexpr int kBatch = 8;

using StagedRun = WindowRun<int>;

// Shared memory has the runs and the steps of c log c, and then each warp's counters and staged rows.
struct Layout {
  WindowLayout staged;  // A staged row holds that row of every plane.
  int run_bytes, plan_bytes, counter_bytes, warp_bytes;

  explicit Layout(const Problem& problem) {
    const Window& window = problem.window;
    staged.reach = reach_within(problem.volumes.extent, window.extent);
    staged.plane_pitch = round_up(kWarpSize + 2 * staged.reach.width, kVectorBytes / sizeof(uint16_t));
    staged.row_pitch = (2 * staged.reach.depth + 1) * staged.plane_pitch;
    run_bytes = most_runs(window) * sizeof(StagedRun);
    plan_bytes = round_up<int>(run_bytes + window.extent.size() * sizeof(int32_t), kWordPitch);
    counter_bytes = LevelCoding::for_window(window).words_for(problem.levels.count) * kWordPitch;
    warp_bytes = counter_bytes + round_up<int>((window_rows() + kStagedRows) * row_bytes(), kWordPitch);
  }

  int most_warps() const {
    return min((current_device().shared_per_block - plan_bytes) / warp_bytes, kMostWarps);
  }
  GPUOPS_HD int window_rows() const { return 2 * staged.reach.height + 1; }
  GPUOPS_HD int row_bytes() const { return staged.row_pitch * sizeof(uint16_t); }
};

// A staged code is the offset of its counter's word, with the counter's shift in the low five bits.
__device__ __forceinline__ uint16_t packed_code(uint32_t code) {
  return code / 4 * kWordPitch + code % 4 * 8;
}

// The top of a strip's column. It may lie outside the image.
struct Column {
  int64_t volume_start, z, y;
  uint64_t x;
  int height;

  __device__ Column(const Strip& strip, int64_t x, Extent extent)
      : z(strip.plane % extent.depth), y(strip.top), x(x), height(strip.height) {
    volume_start = (strip.plane - z) * extent.height * extent.width;
  }
};

// A band is a warp's columns, counted from that of lane 0. In a wide image they are neighbours in one strip.
class WideBand {
 public:
  __device__ WideBand(int64_t warp, int64_t planes, Extent extent, const Strips& strips, int)
      : WideBand(Strip(warp, ceil_div(extent.width, kWarpSize), strips, extent.height), planes, extent) {}

  __device__ int height() const { return first_.height; }
  __device__ bool has_row(const Column&, int) const { return true; }

  __device__ Column operator[](int index) const {
    Column column = first_;
    column.x += index;
    return column;
  }

 private:
  __device__ WideBand(const Strip& strip, int64_t planes, Extent extent)
      : first_(strip, strip.column * kWarpSize, extent) {
    if (strip.plane >= planes) first_.height = 0;
  }

  Column first_;
};

// In a narrow image a band is several whole strips side by side, with a gap after each.
class NarrowBand {
 public:
  GPUOPS_HD static int strips_in_warp(int64_t width, int gap) { return (kWarpSize + gap) / (width + gap); }

  __device__ NarrowBand(int64_t warp, int64_t planes, Extent extent, const Strips& strips, int gap)
      : extent_(extent), strips_(strips), pitch_(extent.width + gap) {
    first_ = warp * strips_in_warp(extent.width, gap);
    count_ = clamp<int64_t>(planes * strips.count - first_, 0, strips_in_warp(extent.width, gap));
  }

  __device__ int height() const { return count_ ? strips_.height : 0; }
  __device__ bool has_row(const Column& column, int row) const { return row < column.height; }

  __device__ Column operator[](int index) const {
    const int strip = clamp(index / pitch_, 0, count_ - 1);
    return {Strip(first_ + strip, 1, strips_, extent_.height), index - strip * pitch_, extent_};
  }

 private:
  Extent extent_;
  Strips strips_;
  int64_t first_;
  int pitch_, count_;
};

// The rows under a warp's windows. An Element is a byte that is its own level, or a 16-bit code.
template <class Element, class Counter, class Band>
class Stage {
 public:
  __device__ Stage(const Element* elements, Extent extent, const Band& band, const Layout& layout, char* rows)
      : elements_(elements),
        extent_(extent),
        band_(band),
        layout_(layout),
        rows_(rows),
        y_(-layout.staged.reach.height) {
    for (int row = 0; row < layout.window_rows(); row += kStagedRows)
      load(row, min(layout.window_rows() - row, kStagedRows));
  }

  // Returns the centre of this lane's window, before it has moved.
  __device__ const char* centre() const {
    const WindowLayout& staged = layout_.staged;
    const int index = staged.reach.height * staged.row_pitch + staged.reach.depth * staged.plane_pitch;
    return rows_ + (index + int(staged.reach.width) + lane_index()) * sizeof(uint16_t);
  }

  __device__ void load_next_rows() { load(layout_.window_rows(), kStagedRows); }

  __device__ void scroll() const {
    auto* vectors = reinterpret_cast<Vec<uint32_t, 4>*>(rows_) + lane_index();
    const int per_row = layout_.row_bytes() / kVectorBytes;
    for (int left = layout_.window_rows() * per_row; left > 0; left -= kWarpSize, vectors += kWarpSize) {
      const auto moved = lane_index() < left ? vectors[kStagedRows * per_row] : Vec<uint32_t, 4>{};
      __syncwarp();
      if (lane_index() < left) *vectors = moved;
    }
    __syncwarp();
  }

 private:
  __device__ void load(int first_row, int rows) {
    const int pitch = layout_.staged.row_pitch, columns = layout_.staged.plane_pitch;
    for (int i = lane_index(); i < pitch; i += kWarpSize) {
      const int plane = i < columns ? 0 : i / columns;
      const Column column = band_[i - plane * columns - layout_.staged.reach.width];
      const int64_t y = column.y + y_;
      const uint64_t x = column.x, z = column.z + plane - layout_.staged.reach.depth;
      const int first = clamp<int64_t>(-y, 0, rows), end = clamp<int64_t>(extent_.height - y, 0, rows);
      const Element* source = elements_ + column.volume_start + (z * extent_.height + y) * extent_.width + x;
      const uint32_t inside = x < extent_.width && z < extent_.depth ? ~0u << first & ~(~0u << end) : 0;
      uint32_t loaded[kStagedRows];
#pragma unroll
      for (int k = 0; k < kStagedRows; ++k, source += extent_.width)
        loaded[k] = inside >> k & 1 ? __ldg(source) : sizeof(Element) == 1 ? -1 : 0;  // Level -1 has code 0.
      uint16_t* target = reinterpret_cast<uint16_t*>(rows_) + first_row * pitch + i;
#pragma unroll
      for (int k = 0; k < kStagedRows; ++k) {
        const uint32_t byte =
            sizeof(Element) == 1 ? LevelCoding{sizeof(Counter)}.of_level(loaded[k]) : loaded[k];
        if (k < rows) target[k * pitch] = packed_code(byte);
      }
    }
    y_ += rows;
    __syncwarp();
  }

  const Element* elements_;
  const Extent extent_;
  const Band& band_;
  const Layout& layout_;
  char* rows_;
  int y_;  // The next row to load, counted from the top of the strips.
};

// No other thread touches these counters. An atomic is one access in place of two, and needs no wait.
template <class Counter>
struct Counters {
  uint32_t table, lane_offset;  // The warp's address, and this lane's bank.

  __device__ uint32_t* word(uint32_t code) const {
    return &shared_at<uint32_t>(table + (code & ~(kWordPitch - 1u) | lane_offset));
  }

  __device__ int missing() const { return Counter(*word(0)); }

  // Returns the lesser of the counts before and after.
  template <int kChange>
  __device__ int change(uint32_t code) const {
    const uint32_t old = atomicAdd(word(code), __funnelshift_l(0, uint32_t(kChange), code));
    const int before = Counter(__funnelshift_r(old, 0, code));
    return before - (kChange < 0);
  }
};

template <class Element, class Counter, class Band>
__global__ __launch_bounds__(kMostWarps* kWarpSize,
                             1) void by_threads_kernel(const Element* elements, int64_t planes, Extent extent,
                                                       const __grid_constant__ WindowPlan plan,
                                                       const __grid_constant__ Layout layout, Strips strips,
                                                       float* entropy) {
  const auto [run_count, area] = *plan.totals;
  char* shared = dynamic_shared<char>();
  auto* runs = reinterpret_cast<StagedRun*>(shared);
  for (int i = threadIdx.x; i < run_count; i += blockDim.x)
    runs[i] = {int(plan.runs[i].top), int(plan.runs[i].bottom)};
  auto* steps = reinterpret_cast<int32_t*>(shared + layout.run_bytes);
  for (int n = threadIdx.x; n < area; n += blockDim.x) steps[n] = plan.logarithms.steps[n];
  __syncthreads();

  const Band band(int64_t(blockIdx.x) * warp_count() + uniform_warp_index(), planes, extent, strips,
                  layout.staged.reach.width);
  if (band.height() == 0) return;
  const uint32_t own = layout.plan_bytes + uniform_warp_index() * layout.warp_bytes;
  const Counters<Counter> counters{shared_address(shared + own), lane_index() * 4u};
  for (int code = 0; code < layout.counter_bytes; code += kWordPitch) *counters.word(code) = 0;
  Stage<Element, Counter, Band> stage(elements, extent, band, layout, shared + own + layout.counter_bytes);
  const char* centre = stage.centre();
  const auto code_at = [&](int offset) -> uint32_t {
    return *reinterpret_cast<const uint16_t*>(centre + offset);
  };

  // A window with no element missing needs only `whole` and `scale` to turn its sum into its entropy.
  using Sum = Unsigned<4 * sizeof(Counter)>;
  const Sum whole = plan.logarithms.terms[area];
  const float scale = 1 / (float(max(area, 1)) * (1 << kFractionBits));
  Sum sum = 0;
  for (int i = 0; i < run_count; ++i) {
#pragma unroll 4
    for (int offset = runs[i].top; offset < runs[i].bottom; offset += layout.row_bytes())
      sum += steps[counters.template change<+1>(code_at(offset))];
  }

  // Elements leave before others enter, so no counter can overflow into its neighbour.
  const auto slide_runs = [&]<int N>(const Vec<StagedRun, N>* first) {
    const Vec<StagedRun, N> batch = *first;
    uint32_t leaving[N], entering[N];
#pragma unroll
    for (int k = 0; k < N; ++k) leaving[k] = code_at(batch[k].top), entering[k] = code_at(batch[k].bottom);
    int fewer[N], before[N], change = 0;
#pragma unroll
    for (int k = 0; k < N; ++k) fewer[k] = counters.template change<-1>(leaving[k]);
#pragma unroll
    for (int k = 0; k < N; ++k) before[k] = counters.template change<+1>(entering[k]);
#pragma unroll
    for (int k = 0; k < N; ++k) change += steps[before[k]] - steps[fewer[k]];
    sum += change;
  };

  const Column column = band[lane_index()];
  float* output =
      entropy + column.volume_start + (column.z * extent.height + column.y) * extent.width + column.x;
  for (int top = 0; top < band.height(); top += kStagedRows) {
    stage.load_next_rows();
    centre = stage.centre();
    for (int row = top, end = min(top + kStagedRows, band.height()); row < end;
         ++row, output += extent.width, centre += layout.row_bytes()) {
      // This stays outside the branch, or the counters' address would leave its uniform register.
      const int missing = counters.missing();
      const float result = missing ? plan.logarithms.entropy_of(sum, area, missing) : (whole - sum) * scale;
      if (column.x < extent.width && band.has_row(column, row)) *output = result;
      int i = 0;
#pragma unroll 1
      for (; i + kBatch <= run_count; i += kBatch)
        slide_runs(reinterpret_cast<Vec<StagedRun, kBatch>*>(runs + i));
      if (run_count & 4) slide_runs(reinterpret_cast<Vec<StagedRun, 4>*>(runs + i)), i += 4;
      if (run_count & 2) slide_runs(reinterpret_cast<Vec<StagedRun, 2>*>(runs + i));
      if (run_count & 1) slide_runs(reinterpret_cast<Vec<StagedRun, 1>*>(runs + run_count - 1));
    }
    stage.scroll();
  }
}

template <class Element>
void launch_for(Context& context, const Problem& problem, const Element* elements) {
  const Extent image = problem.volumes.extent;
  const Layout layout(problem);
  const int multiprocessors = current_device().multiprocessors, most_warps = layout.most_warps();
  const int64_t columns = problem.planes() * ceil_div(image.width, kWarpSize);
  const int side_by_side = max(NarrowBand::strips_in_warp(image.width, layout.staged.reach.width), 1);
  const Strips strips(columns, image.height, multiprocessors * most_warps * side_by_side,
                      layout.staged.reach.height + 2);
  const int64_t bands = ceil_div(columns * strips.count, side_by_side);
  const int warps = min<int64_t>(ceil_div(bands, multiprocessors), most_warps);
  const LaunchShape shape{ceil_div(bands, warps), warps * kWarpSize,
                          layout.plan_bytes + warps * layout.warp_bytes};
  const WindowPlan plan = plan_window(context, problem.window, layout.staged, sizeof(uint16_t));
  LevelCoding::for_window(problem.window).visit_counter([&]<class Counter>(Counter) {
    visit_flag(side_by_side > 1, [&](auto is_narrow) {
      using Band = std::conditional_t<is_narrow, NarrowBand, WideBand>;
      launch<by_threads_kernel<Element, Counter, Band>>(context, shape, elements, problem.planes(), image,
                                                        plan, layout, strips, problem.entropy);
    });
  });
}

}  // namespace

bool fits_by_threads(const Problem& problem) {
  return LevelCoding::for_window(problem.window).words_for(problem.levels.count) <= kMostWords &&
         Layout(problem).most_warps() >= kLeastWarps;
}

void slide_by_threads(Context& context, const Problem& problem) {
  const Volumes& volumes = problem.volumes;
  // Entropy does not depend on which level is which, so signed bytes may be read as unsigned.
  if (problem.levels.is_by_value && problem.levels.count == 256 && !volumes.mask)
    return launch_for(context, problem, static_cast<const uint8_t*>(volumes.data));
  const void* codes = quantise(context, problem, PaddedLayout(volumes.extent, {1, 1, 1}),
                               LevelCoding::for_window(problem.window), sizeof(uint16_t));
  launch_for(context, problem, static_cast<const uint16_t*>(codes));
}

}  // namespace gpuops::entropy
