// The probes of scans and reductions across a warp and a block. Each thread has one value.
#include "affine.h"
#include "device/block/reduce.cuh"
#include "device/block/scan.cuh"
#include "device/launch.cuh"

namespace probes {
namespace {

// Calls `f` with a value and an operator, in the order of OPERATORS in test_scans.py.
template <class F>
void visit_operator(int index, F f) {
  if (index == 0) f(int32_t{}, Add{});
  if (index == 1) f(uint64_t{}, Add{});
  if (index == 2) f(float{}, Add{});
  if (index == 3) f(uint32_t{}, Multiply{});
  if (index == 4) f(uint64_t{}, Minimum{});
  if (index == 5) f(int32_t{}, Maximum{});
  if (index == 6) f(double{}, Minimum{});
  if (index == 7) f(uint32_t{}, BitwiseOr{});
  if (index == 8) f(Affine{}, Compose{});
}

constexpr int kSegment = 11;  // Lanes. No step of a scan lines up with it.

template <class T, class Op>
__global__ __launch_bounds__(1024) void warp_kernel(const T* values, int width, T* results) {
  const T own = values[threadIdx.x];
  const Prefix<T> prefix = warp_scan<Op>(own, width);
  results += 6 * threadIdx.x;
  results[0] = warp_inclusive_scan<Op>(own, width), results[1] = prefix.before, results[2] = prefix.total;
  results[3] = width == kWarpSize ? warp_reduce(own, Op{}) : warp_reduce(own, Op{}, width);
  results[4] = warp_tree_scan<Op>(own, width);
  results[5] = warp_tree_scan<Op>(own, kWarpSize, lane_index() / kSegment * kSegment);
}

PROBE(across_warps) {
  visit_operator(a.numbers[0], [&]<class T, class Op>(T, Op) {
    launch<warp_kernel<T, Op>>(context, {1, int(a.numbers[1])}, a.as<T>(0), int(a.numbers[2]), a.as<T>(1));
  });
}

// The block works through two rows, to show that it may scan and reduce again at once.
template <int kThreads, class T, class Op>
__global__ __launch_bounds__(1024) void block_kernel(const T* values, T* results) {
  for (int i = threadIdx.x; i < 2 * blockDim.x; i += blockDim.x) {
    const Prefix<T> prefix = block_scan<kThreads, Op>(values[i]);
    results[3 * i] = prefix.before, results[3 * i + 1] = prefix.total;
  }
  for (int i = threadIdx.x; i < 2 * blockDim.x; i += blockDim.x)
    results[3 * i + 2] = block_reduce(values[i], Op{});
}

PROBE(across_a_block) {
  const LaunchShape shape{1, int(a.numbers[1])};
  visit_operator(a.numbers[0], [&]<class T, class Op>(T, Op) {
    shape.threads == 256 ? launch<block_kernel<256, T, Op>>(context, shape, a.as<T>(0), a.as<T>(1))
                         : launch<block_kernel<kAnyThreads, T, Op>>(context, shape, a.as<T>(0), a.as<T>(1));
  });
}

}  // namespace
}  // namespace probes
