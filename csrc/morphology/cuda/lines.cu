// The maxima of windows of any length along one axis, straight from global memory.
//
// A thread takes kRun neighbouring windows of one line. The middle that they share is most of a long window,
// so the thread does not read it. A first kernel takes the maximum of every kRun elements, and the middles
// are then windows over those maxima: the same problem at an eighth of the size, which is solved by
// recursion. So each output costs a few reads whatever the window's length.
#include "core/divisor.h"
#include "core/method.h"
#include "device/launch.cuh"
#include "device/partial_vectors.cuh"
#include "device/warp/lanes.cuh"
#include "morphology/cuda/methods.cuh"
#include "morphology/cuda/window_maxima.cuh"
#include "morphology/keys.h"

namespace gpuops::morphology {
namespace {

constexpr int kThreads = 256;
constexpr int kLongWindow = 40;  // From here on, reading the middles costs more than the further kernels.

// The input is [outer][length][inner], and the output [outer][outputs][inner].
struct Lines {
  int64_t outer, inner;
  int length, outputs;
  int start, size;  // Output i has the window of `size` elements from `start + i` on.
};

// Gives each thread one run of one line. Neighbouring threads have neighbouring lines.
class Runs {
 public:
  struct Run {
    int64_t outer, inner;
    int first;  // It is kRun times the run's number in its line.
  };

  Runs(const Lines& lines, int per_line)
      : count_(lines.outer * per_line * lines.inner),
        inner_(lines.inner, count_),
        per_line_(per_line, count_) {}

  int64_t count() const { return count_; }
  LaunchShape shape() const { return {ceil_div(count_, kThreads), kThreads}; }

  __device__ bool has_one() const { return grid_thread_index() < count_; }

  __device__ Run own() const {
    const int64_t index = grid_thread_index(), row = inner_.quotient(index), outer = per_line_.quotient(row);
    return {outer, int64_t(index - row * inner_.value()), int(row - outer * per_line_.value()) * kRun};
  }

 private:
  int64_t count_;
  Divisor inner_, per_line_;
};

// Returns the `load` of a run's keys. A window that reaches past an end holds the element at that end, so
// repeating it changes nothing.
template <class T>
__device__ __forceinline__ auto keys_of(const T* input, const Lines& lines, Runs::Run run, Order<T> order) {
  const T* line = input + run.outer * lines.length * lines.inner + run.inner;
  return [=, first = lines.start + run.first, last = lines.length - 1, step = lines.inner](int i) {
    return Register<T>(order(line[uint32_t(clamp(first + i, 0, last)) * step]));
  };
}

// Writes the maximum of the kRun elements that follow the first kRun of each run.
template <class T>
__global__ __launch_bounds__(kThreads) void coarsen_kernel(const T* input, Lines lines, Runs runs,
                                                           Order<T> order, T* coarse) {
  if (!runs.has_one()) return;
  const auto load = keys_of(input, lines, runs.own(), order);
  Register<T> maximum = 0;
#pragma unroll
  for (int i = kRun; i < 2 * kRun; ++i) maximum = greater(maximum, load(i));
  coarse[grid_thread_index()] = order.bits_of(maximum);
}

// If there are `middles`, each covers its run's window from element kRun up to the last multiple of kRun.
template <class T>
__global__ __launch_bounds__(kThreads) void lines_kernel(const T* input, const T* middles, Lines lines,
                                                         Runs runs, Order<T> order, T* output) {
  if (!runs.has_one()) return;
  const Runs::Run run = runs.own();
  Register<T> maxima[kRun];
  window_maxima(maxima, lines.size, keys_of(input, lines, run, order),
                Register<T>(middles ? order(middles[grid_thread_index()]) : 0),
                middles ? lines.size / kRun * kRun : kRun);
  Vec<T, kRun> results;
#pragma unroll
  for (int i = 0; i < kRun; ++i) results[i] = order.bits_of(maxima[i]);

  T* target = output + (run.outer * lines.outputs + run.first) * lines.inner + run.inner;
  const int count = lines.outputs - run.first;
  if (lines.inner == 1) return store_vector(target, results, count);
#pragma unroll
  for (int i = 0; i < kRun; ++i, target += lines.inner) {
    if (i < count) *target = results[i];
  }
}

template <class T>
void filter_lines(Context& context, const T* input, const Lines& lines, Order<T> order, T* output) {
  const Context::ScratchScope scope(context);
  const int per_line = ceil_div(lines.outputs, kRun), middle_size = lines.size / kRun - 1;
  const Runs runs(lines, per_line);
  T* middles = nullptr;
  if (middle_size > 0 && prefers("morphology.middles.by_recursion", lines.size >= kLongWindow)) {
    const Lines coarse_lines{lines.outer, lines.inner, per_line + middle_size - 1, per_line, 0, middle_size};
    const Runs coarse_runs(lines, coarse_lines.length);
    T* coarse = context.scratch<T>(coarse_runs.count());
    middles = context.scratch<T>(runs.count());
    launch<coarsen_kernel<T>>(context, coarse_runs.shape(), input, lines, coarse_runs, order, coarse);
    filter_lines(context, coarse, coarse_lines, order, middles);
  } else {
    settle_for("morphology.middles.read");
  }
  launch<lines_kernel<T>>(context, runs.shape(), input, middles, lines, runs, order, output);
}

void filter_axis(Context& context, const Filter& filter, int64_t outer, int length, int64_t inner,
                 Reach reach) {
  visit_width(width_of(filter.dtype), [&]<class T>(T) {
    filter_lines(context, static_cast<const T*>(filter.input),
                 {outer, inner, length, length, -reach.before, reach.size()}, Order<T>(filter),
                 static_cast<T*>(filter.output));
  });
}

}  // namespace

void filter_columns(Context& context, const Filter& filter, const BoxPass& pass) {
  filter_axis(context, filter, pass.planes, pass.height, pass.width, pass.down);
}

void filter_rows(Context& context, const Filter& filter, const BoxPass& pass) {
  filter_axis(context, filter, pass.planes * pass.height, pass.width, 1, pass.across);
}

}  // namespace gpuops::morphology
