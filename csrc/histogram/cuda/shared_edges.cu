// Long rows of floats between the caller's edges, which a block first copies to shared memory.
//
// The copies are rounded to the values' type, in the direction that keeps the result of every comparison. If
// the edges are about even, they stay in order, and a product finds the nearest one. Otherwise they become a
// binary search tree that is stored level by level, so that the lanes of a warp seldom collide in a bank.
#include "device/block/shared_table.cuh"
#include "histogram/cuda/methods.cuh"

namespace gpuops::histogram {
namespace {

template <class Edge>
class SharedEdges {
 public:
  GPUOPS_HD static int depth_for(int bins) {
    int depth = 0;
    while (1 << depth < bins) ++depth;
    return depth;
  }

  static int bytes_for(int bins) {
    return round_up(((1 << depth_for(bins)) + 1) * sizeof(Edge), kVectorBytes);
  }

  // All threads of the block call this, and then need a barrier.
  __device__ SharedEdges(const double* given, int bins, Edge* shared)
      : edges_(shared),
        bins_(bins),
        depth_(depth_for(bins)),
        low_(rounded_up(given[0])),
        high_(-rounded_up(-given[bins])),
        scale_(bins / (high_ - low_)) {
    bool are_even = true;
    for (int i = threadIdx.x; i <= bins; i += blockDim.x)
      are_even &= std::abs(position_of(i < bins ? rounded_up(given[i]) : high_) - i) < Edge(0.25);
    are_even_ = __syncthreads_and(are_even && scale_ > 0);
    for (int slot = threadIdx.x; slot <= 1 << depth_; slot += blockDim.x) {
      const int i = are_even_ ? slot : edge_at_node(slot);
      shared[slot] = i < bins ? rounded_up(given[i]) : Edge(NAN);  // No value is at or above a NaN.
    }
  }

  template <class T, int N>
  __device__ Vec<int, N> bins_of(const Vec<T, N>& values, uint32_t kept) const {
    Vec<int, N> found;
    if (are_even_) {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        const int nearest = min<unsigned>(__float2int_rn(position_of(values[i])), bins_);
        found[i] = nearest - !(Edge(values[i]) >= edges_[nearest]);
      }
    } else {
#pragma unroll
      for (int i = 0; i < N; ++i) found[i] = 1;
#pragma unroll 2
      for (int level = 0; level < depth_; ++level) {
#pragma unroll
        for (int i = 0; i < N; ++i) found[i] = 2 * found[i] + (Edge(values[i]) >= edges_[found[i]]);
      }
#pragma unroll
      for (int i = 0; i < N; ++i) found[i] -= 1 << depth_;
    }
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (!(kept >> i & 1 && Edge(values[i]) >= low_ && Edge(values[i]) <= high_)) found[i] = kNoBin;
    }
    return found;
  }

 private:
  __device__ static Edge rounded_up(double edge) {
    return sizeof(Edge) == 4 ? __double2float_ru(edge) : edge;
  }

  __device__ Edge position_of(Edge x) const { return (x - low_) * scale_; }

  // The root is node 1, and node k has the children 2k and 2k + 1.
  __device__ int edge_at_node(int node) const {
    if (node == 0 || node == 1 << depth_) return bins_;
    const int level = 31 - __clz(node);
    return (2 * (node - (1 << level)) + 1) << (depth_ - 1 - level);
  }

  const Edge* edges_;
  int bins_, depth_;
  Edge low_, high_, scale_;
  bool are_even_;
};

template <class Edge>
struct EdgeTally : SharedTable<uint32_t, int64_t> {
  static constexpr int kChannels = 1;
  using SideInput = OptionalMask;

  struct Setup {
    int copies, counter_bytes;
  };

  SharedEdges<Edge> edges;

  __device__ EdgeTally(const Binning& binning, int64_t row, Setup setup, int64_t* counts)
      : SharedTable({binning.bins, setup.copies}, counts),
        edges(binning.edges_of<double>(row), binning.bins,
              reinterpret_cast<Edge*>(dynamic_shared<char>() + setup.counter_bytes)) {}

  template <class Read>
  __device__ void count(Read read) {
    read([&](int64_t, const auto& values, uint32_t kept) { add_ones(edges.bins_of(values, kept)); });
  }

  __device__ void flush(DType) const { SharedTable::flush(); }
};

int edge_bytes_for(DType dtype, int bins) {
  return has_float_edges(dtype) ? SharedEdges<float>::bytes_for(bins) : SharedEdges<double>::bytes_for(bins);
}

}  // namespace

bool shared_edges_fit(DType dtype, int bins) {
  const int most = current_device().shared_per_block;
  return bins <= most / 2 && edge_bytes_for(dtype, bins) + LaneCounters<>::bytes_for(bins, 1) <= most;
}

void count_between_shared_edges(Context& context, const Samples& samples, const Binning& binning,
                                int64_t* counts) {
  const int bins = binning.bins, edge_bytes = edge_bytes_for(samples.values.dtype, bins);
  const StreamPlan plan(samples, 1, edge_bytes + LaneCounters<>::bytes_for(bins, 1));
  const int copies = plan.copies_for(bins, edge_bytes);
  const int counter_bytes = LaneCounters<>::bytes_for(bins, copies);
  visit_dtype(samples.values.dtype, [&]<class T>(T) {
    if constexpr (kIsFloat<T>) {
      using Tally = EdgeTally<EdgeOf<T>>;
      launch_stream<T, Tally>(context, samples, binning, plan, typename Tally::Setup{copies, counter_bytes},
                              counter_bytes + edge_bytes, counts);
    }
  });
}

}  // namespace gpuops::histogram
