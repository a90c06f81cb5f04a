// Any window, with up to about a thousand levels. A thread slides it down a column, and keeps its counters in
// its own bank of shared memory, so they need no atomics and never conflict.
#include "entropy/strategies.cuh"

namespace gpuops::entropy {
namespace {

constexpr int kWordPitch = 4 * kWarpSize;
constexpr int kMostWords = 260;  // Larger tables would leave too few warps to hide any latency.
constexpr int kBatch = 4;        // Runs whose codes are loaded together.
constexpr int kThreads = 64;     // Small blocks waste little of the shared memory.

template <class Counter>
__global__ __launch_bounds__(kThreads, 8) void by_threads_kernel(const uint16_t* __restrict__ codes,
                                                                 int64_t planes, Extent extent,
                                                                 Padding padding, Plan plan, Strips strips,
                                                                 int words, float* __restrict__ entropy) {
  using Sum = Unsigned<4 * sizeof(Counter)>;
  const Strip strip(grid_thread_index(), extent.width, strips, extent.height);
  if (strip.plane >= planes) return;
  char* table = dynamic_shared<char>() + warp_index() * words * kWordPitch + lane_index() * 4;
  for (int word = 0; word < words; ++word) *reinterpret_cast<uint32_t*>(table + word * kWordPitch) = 0;
  const auto counter = [=](uint32_t code) -> Counter& { return *reinterpret_cast<Counter*>(table + code); };

  const auto [run_count, area] = *plan.header;
  const int64_t pitch = padding.row_pitch * sizeof(uint16_t);
  const char* centre =
      reinterpret_cast<const char*>(codes + padding.start_of(strip.plane, extent.depth) + strip.column) +
      strip.top * pitch;
  const auto code_at = [&](int64_t offset) -> uint32_t {
    return __ldg(reinterpret_cast<const uint16_t*>(centre + offset));
  };
  const auto step = [&](uint32_t count) { return __ldg(plan.steps + count); };

  Sum sum = 0;
  for (int i = 0; i < run_count; ++i) {
    const Run run = plan.runs[i];
#pragma unroll 4
    for (int64_t offset = run.top; offset < run.bottom; offset += pitch)
      sum += step(counter(code_at(offset))++);
  }

  // The two counters are read together, which halves the chain of accesses that wait for one another.
  const auto replace = [&](uint32_t leaving, uint32_t entering) {
    const uint32_t fewer = counter(leaving) - 1, other = counter(entering),
                   before = leaving == entering ? fewer : other;
    counter(leaving) = fewer;
    counter(entering) = before + 1;
    return step(before) - step(fewer);
  };
  const auto slide_runs = [&]<int N>(int first, Vec<uint32_t, N> leaving) {
    Vec<uint32_t, N> entering;
#pragma unroll
    for (int k = 0; k < N; ++k) {
      const auto run = bit_cast<Run>(__ldg(reinterpret_cast<const uint4*>(plan.runs + first + k)));
      leaving[k] = code_at(run.top), entering[k] = code_at(run.bottom);
    }
    int32_t change = 0;
#pragma unroll
    for (int k = 0; k < N; ++k) change += replace(leaving[k], entering[k]);
    sum += change;
  };

  float* output = entropy + (strip.plane * extent.height + strip.top) * extent.width + strip.column;
  for (int left = strip.height;; output += extent.width, centre += pitch) {
    *output = entropy_of(sum, area, counter(0), plan.n_log_n);
    if (--left == 0) break;
    int i = 0;
    for (; i + kBatch <= run_count; i += kBatch) slide_runs(i, Vec<uint32_t, kBatch>{});
    if (run_count & 2) slide_runs(i, Vec<uint32_t, 2>{});
    if (run_count & 1) slide_runs(run_count - 1, Vec<uint32_t, 1>{});
  }
}

}  // namespace

bool slide_by_threads(Context& context, const Images& images, const Levels& levels, const Window& window,
                      float* entropy) {
  const Device& device = current_device();
  const Coding coding{window.extent.size() <= UINT8_MAX ? 1 : 2, kWordPitch};
  const int words = coding.words_for(levels.count), bytes = words * 4 * kThreads;
  if (words > kMostWords || bytes > device.shared_per_block) return false;
  const Extent extent = images.extent;
  const Padding padding(extent, window.extent);
  const Plan plan = make_plan(context, window, padding, sizeof(uint16_t));
  const uint16_t* codes = quantise<uint16_t>(context, images, levels, padding, coding);
  const int64_t planes = images.count * extent.depth, columns = planes * extent.width;
  const Strips strips(columns, extent.height, device.resident_blocks(kThreads, bytes) * kThreads,
                      padding.gap.height + 2);
  visit_flag(coding.counter_bytes == 1, [&](auto is_narrow) {
    launch<by_threads_kernel<Unsigned<is_narrow ? 1 : 2>>>(
        context, {ceil_div(columns * strips.count, kThreads), kThreads, bytes}, codes, planes, extent,
        padding, plan, strips, words, entropy);
  });
  return true;
}

}  // namespace gpuops::entropy
