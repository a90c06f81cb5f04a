// Sampling with one small k for all rows, as most servers ask for it.
//
// The selection family finds each row's first k tokens, in falling order, in a single read at the memory's
// speed. A block then applies top-p and the draw to that *shortlist*, with a thread for each token. The
// masses are those of row_task.h, so the result is the same as by any other method.
#include "device/block/scan.cuh"
#include "device/partial_vectors.cuh"
#include "sampling/cuda/methods.cuh"
#include "sampling/cuda/tuning.h"
#include "select/api.h"

namespace gpuops::sampling {
namespace {

template <class T>
__global__ void drop_all_kernel(T* output, int64_t count) {
  await_turn_in_chain();
  FullVec<T> dropped;
#pragma unroll
  for (int i = 0; i < dropped.kSize; ++i) dropped[i] = minus_infinity<T>();
  for (int64_t i = grid_thread_index() * dropped.kSize; i < count; i += grid_thread_count() * dropped.kSize)
    store_vector(output + i, dropped, min<int64_t>(count - i, dropped.kSize));
}

// `logits` and `positions` are [rows, k].
template <class T>
__global__ __launch_bounds__(tuning::kLongestShortlist) void shortlist_kernel(
    const __grid_constant__ Task task, const T* logits, const int64_t* positions, int k) {
  using Logit = LogitOf<T>;
  await_turn_in_chain();
  const int64_t row = blockIdx.x, own = row * k + min<int>(threadIdx.x, k - 1), position = positions[own];
  const T given = logits[own];
  const Logit logit = Logit(given), greatest = Logit(logits[row * k]);
  const double p = task.parameter(kP, row), temperature = task.parameter(kTemperature, row);
  const bool is_greedy = !(temperature > 0) || greatest == -kInfinity<Logit>;

  // A greatest logit that is not finite shares all the mass with its ties.
  const uint64_t mass = threadIdx.x >= (is_greedy ? 1 : k)  ? 0
                        : is_greedy || !is_finite(greatest) ? Ties<Logit>{greatest}(logit, 0)
                                                            : Mass<Logit>(greatest, temperature, k)(logit);
  const Prefix<uint64_t> running = block_scan<kAnyThreads>(mass);
  const bool is_kept = threadIdx.x < k && (!(p < 1) || running.before < weight_reaching(p, running.total));
  if (task.output) {
    if (is_kept) static_cast<T*>(task.output)[row * task.rows.run_length + position] = given;
    return;
  }

  // The draw runs in the order of positions. The kept tokens are the first threads'.
  __shared__ uint64_t masses[tuning::kLongestShortlist];
  __shared__ int64_t positions_of_masses[tuning::kLongestShortlist];
  masses[threadIdx.x] = mass, positions_of_masses[threadIdx.x] = position;
  const int kept = __syncthreads_count(is_kept);
  if (!is_kept) return;
  uint64_t before = 0, total = 0;
  for (int i = 0; i < kept; ++i)
    before += positions_of_masses[i] < position ? masses[i] : 0, total += masses[i];
  const uint64_t target = weight_exceeding(task.parameter(kUniform, row), total);
  if (before < target && target <= before + mass) task.tokens[row] = position;
}

}  // namespace

void run_on_shortlist(Context& context, const Task& task, int k) {
  const StridedRows& rows = task.rows;
  visit_float_dtype(rows.values.dtype, [&]<class T>(T) {
    T* logits = context.scratch<T>(rows.rows * k);
    int64_t* positions = context.scratch<int64_t>(rows.rows * k);
    select::top_k(context, rows,
                  {.largest = true, .sorted = true, .selected = {logits, {positions, 8}, k, 1}});
    if (task.output) {
      const int64_t count = rows.rows * rows.run_length;
      launch<drop_all_kernel<T>>(context, dependent(grid_stride_shape(ceil_div(count, FullVec<T>::kSize))),
                                 static_cast<T*>(task.output), count);
    }
    launch<shortlist_kernel<T>>(context, dependent({rows.rows, round_up(k, kWarpSize)}), task, logits,
                                positions, k);
  });
}

}  // namespace gpuops::sampling
