// Chooses the method on the GPU: a shortlist, or else how many blocks share a row, how large they are, and
// whether they hold the row on chip.
#include "core/method.h"
#include "device/numbers.cuh"
#include "sampling/cuda/methods.cuh"
#include "sampling/cuda/tuning.h"

namespace gpuops::sampling {
namespace {

using namespace tuning;

// A team has `blocks` blocks, and each shares its multiprocessor among `neighbours`, itself included.
struct Teaming {
  int blocks, neighbours;

  int most_threads() const { return kMostThreads / std::bit_ceil(unsigned(neighbours)); }
};

class Planner {
 public:
  explicit Planner(const Task& task) : rows_(task.rows), width_(width_of(rows_.values.dtype)) {
    // A row that starts within a vector may need one more.
    uint64_t starts = reinterpret_cast<uintptr_t>(task.output ? task.output : rows_.values.data);
    for (const int64_t stride : rows_.values.row_strides)
      starts |= (task.output ? rows_.run_length : stride) * width_;
    vectors_ = ceil_div(rows_.run_length * width_ + (starts % kVectorBytes ? kVectorBytes - width_ : 0),
                        kVectorBytes);
  }

  Plan choose(int largest_cluster) const {
    const int64_t idle = device_.multiprocessors / rows_.rows;
    Teaming teaming = best_cluster(idle, largest_cluster);
    const bool is_too_large = teaming.blocks > largest_cluster;
    if (is_too_large) teaming = {largest_cluster, kBlocksPerMultiprocessor};

    // A cooperative team's barriers are slow, so it serves only long rows that no cluster takes.
    const bool is_long = vectors_ >= kLargestQuickCluster * kLeastVectorsOfPart;
    const int in_grid = min(min(idle, vectors_ / kLeastVectorsOfPart), kMostBlocksInTeam);
    if (idle >= 2 && prefers("sampling.cooperative", is_too_large && is_long && in_grid >= teaming.blocks))
      return plan({max(in_grid, 2), 1}, false);
    if (largest_cluster >= 2 && prefers("sampling.cluster", teaming.blocks >= 2))
      return plan({max(teaming.blocks, 2), teaming.neighbours}, true);
    settle_for("sampling.one_block");
    return plan({1, teaming.neighbours}, true);
  }

 private:
  // `idle` is the number of multiprocessors that each row could have to itself.
  Teaming best_cluster(int64_t idle, int largest_cluster) const {
    const Teaming alone = fewest_to_hold(1), crowded = fewest_to_hold(kBlocksPerMultiprocessor);
    const int spread =
        idle <= 2 ? idle : max(device_.multiprocessors * kPercentInClusters / 100 / rows_.rows, 2);
    const int most = rows_.rows == 1 ? max(largest_cluster, kLargestQuickCluster) : kLargestQuickCluster;
    if (alone.blocks <= spread)
      return {max(alone.blocks, min(min(vectors_ / kLeastVectorsOfPart, spread), most)), 1};
    // All these rows still fit the L2 cache, and reading them there beats a second wave of clusters.
    if (idle == 2 && alone.blocks == 3) return {2, 1};
    if (alone.blocks <= 2 && crowded.blocks >= 4) return alone;
    const Teaming paired = fewest_to_hold(2);
    return crowded.blocks > kLargestQuickCluster && paired.blocks <= kLargestQuickCluster ? paired : crowded;
  }

  // If no cluster holds the row, the result is one block too large for a cluster.
  Teaming fewest_to_hold(int neighbours) const {
    Teaming teaming{1, neighbours};
    const int threads = teaming.most_threads();
    while (teaming.blocks <= kMostBlocksInCluster &&
           teaming.blocks * threads * steps_that_fit(teaming, threads) < vectors_)
      ++teaming.blocks;
    return teaming;
  }

  Layout layout_for(int blocks, int threads) const {
    const int bins = clamp(std::bit_ceil(uint64_t(rows_.run_length / kLogitsPerBin)), kLeastBins,
                           kMostGroups * kGroupBins);
    return {blocks, threads, bins, max(width_, sizeof(float))};
  }

  int steps_that_fit(Teaming teaming, int threads) const {
    constexpr int kStaticBytes = 640;  // The kernel's __shared__ variables take less.
    const int bytes = device_.shared_for_each_of(teaming.neighbours) - kStaticBytes -
                      layout_for(teaming.blocks, threads).exchange.bytes;
    return clamp(bytes / (threads * kVectorBytes), 1, kMostHeldSteps);
  }

  Plan plan(Teaming teaming, bool is_cluster) const {
    const int64_t blocks = rows_.rows * teaming.blocks, own_vectors = ceil_div(vectors_, teaming.blocks);
    if (own_vectors * kVectorBytes / width_ > kLongestPart) {
      throw std::length_error("gpuops: logits must have rows of at most " +
                              std::to_string(teaming.blocks * kLongestPart - kVectorBytes) +
                              " for this many rows on this GPU, got " + std::to_string(rows_.run_length));
    }
    teaming.neighbours = min(ceil_div(blocks, device_.multiprocessors), teaming.neighbours);
    const int per_thread = teaming.neighbours == 1 ? kVectorsPerThreadAlone : kVectorsPerThread;
    const int threads =
        clamp(std::bit_ceil(uint64_t(ceil_div(own_vectors, per_thread))), kWarpSize, teaming.most_threads());

    Layout layout = layout_for(teaming.blocks, threads);
    layout.steps = layout.held_steps = ceil_div(own_vectors, threads);
    if (const int fitting = steps_that_fit(teaming, threads);
        layout.steps <= fitting && prefers("sampling.row.held", true)) {
      layout.rows_ahead = rows_ahead(teaming);
    } else {
      settle_for("sampling.row.reread");
      layout.held_steps = min(fitting, ceil_div(layout.steps, 2));
    }
    return {{.blocks = blocks,
             .threads = threads,
             .shared_bytes = layout.exchange.bytes + layout.held_steps * threads * kVectorBytes,
             .is_cooperative = !is_cluster,
             .cluster_blocks = is_cluster ? teaming.blocks : 1},
            layout};
  }

  // The next row to start on each multiprocessor lies about this far ahead, since neighbours take turns.
  int rows_ahead(Teaming teaming) const {
    const bool is_matrix = rows_.values.stride == 1 && rows_.row_sizes[0] == rows_.rows;
    return is_matrix ? device_.multiprocessors / teaming.blocks : 0;
  }

  const Device& device_ = current_device();
  const StridedRows& rows_;
  int width_;
  int64_t vectors_;  // This many cover any row.
};

void run(Context& context, Task task) {
  const Numbers given_k = task.parameters[kK];
  const int64_t length = task.rows.run_length;
  const int64_t k = given_k.is_on_host && given_k.count == 1 ? given_k.size_at(0, length) : 0;
  for (Numbers& numbers : task.parameters) numbers = for_kernels(context, numbers);
  if (k >= 1 && k <= kLongestShortlist && prefers("sampling.shortlist", length >= kShortestRowForShortlist))
    return run_on_shortlist(context, task, k);
  visit_float_dtype(task.rows.values.dtype, [&]<class T>(T) { run_on_gpu<T>(context, task); });
}

void filter_rows(Context& context, const StridedRows& rows, const Filter& filter, void* output) {
  run(context, {rows, filter, {}, output});
}

void sample_rows(Context& context, const StridedRows& rows, const Filter& filter, const Draw& draw) {
  run(context, {rows, filter, draw, nullptr});
}

}  // namespace

Plan choose_plan(const Task& task, int largest_cluster) { return Planner(task).choose(largest_cluster); }

GPUOPS_EXPORT(top_k_top_p, filter_rows);
GPUOPS_EXPORT(sample, sample_rows);

}  // namespace gpuops::sampling
