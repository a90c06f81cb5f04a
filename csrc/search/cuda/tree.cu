// Searches long rows for many values, by a static B+ tree that is built for the call.
//
// A binary search of global memory uses one key of each 32-byte sector that it fetches, and its time is that
// of the fetches. The tree uses all of them:
//
//   the top      up to 16,384 keys, in shared memory     | . . . . . . . . . . . . . . . . . . . |
//   the levels   nodes of 32 or 64 bytes, in scratch       [........] [........] [........]
//   the leaves   the row itself, in pieces of that size      abcdefgh ijklmnop qrstuvwx
//
// A node of k keys has k + 1 children, and each key is the last one under the child before it. The levels
// take at most a quarter of the row's bytes, and stay in L2. So a row of 2^20 floats costs two fetches for
// each value, where the binary search has about nine that miss L1. The time does not depend on the keys.
//
// A *team* of two or four neighbouring lanes reads each node, 16 bytes a lane, so that a node is one request.
// The team therefore follows the searches of all its lanes together.
#include "core/divisor.h"
#include "core/method.h"
#include "device/warp/reduce.cuh"
#include "search/cuda/methods.cuh"
#include "search/cuda/shared_keys.cuh"
#include "search/cuda/value_tile.cuh"

namespace gpuops::search {
namespace {

constexpr int kThreads = 1024, kBuildThreads = 256;
constexpr int kTopBytes = 64 << 10;  // Every GPU has this much, and a larger top would take it from L1.
constexpr int kSearches = 4;         // Of a team at a time. Their counts share a word.

template <class Word>
struct Tree {
  // Five children to a node, over 2^33 elements, need nine levels.
  static constexpr int kMostLevels = 9;

  struct Level {
    int64_t start;  // Among the words of a row's tree.
    int64_t span;   // The elements under one child.
  };

  Word* words;  // For each row: the top, and then the levels from the top down.
  int64_t words_per_row;
  int node_size, top_size, level_count = 0;
  int64_t top_span;
  Level levels[kMostLevels];

  Tree(Context& context, const Search& search, int node_size, int most_top_size)
      : node_size(node_size), top_span(node_size) {
    const int64_t length = search.sorted.length;
    while ((length - 1) / top_span > most_top_size) top_span *= node_size + 1, ++level_count;
    top_size = (length - 1) / top_span;
    words_per_row = round_up(top_size + 1, node_size);
    int64_t span = top_span;
    for (int level = 0; level < level_count; ++level) {
      const int64_t nodes = ceil_div(length, span);
      levels[level] = {words_per_row, span /= node_size + 1};
      words_per_row += nodes * node_size;
    }
    words = context.scratch<Word>(search.rows * words_per_row);
  }

  // Returns how many elements of the row lie before the child that follows this word.
  __device__ int64_t elements_before(int64_t word) const {
    int level = level_count - 1;
    while (level >= 0 && word < levels[level].start) --level;
    if (level < 0) return (word + 1) * top_span;
    const int64_t key = word - levels[level].start, node = key >> (__ffs(node_size) - 1);
    return (key + node + 1) * levels[level].span;
  }
};

template <class Word>
__global__ __launch_bounds__(kBuildThreads) void build_kernel(const __grid_constant__ Searcher<Word> job,
                                                              const __grid_constant__ Tree<Word> tree,
                                                              Divisor words_per_row, const int* is_done) {
  if (*is_done) return;
  for (int64_t i = grid_thread_index(); i < job.rows * tree.words_per_row; i += grid_thread_count()) {
    const int64_t row = words_per_row.quotient(i),
                  before = tree.elements_before(i - row * tree.words_per_row);
    tree.words[i] =
        before < job.sorted.length ? job.keys(job.row(row)[before - 1]) : SharedKeys<Word>::kPadding;
  }
}

// The searches of one team. Each lane holds all of them, and its own are those that it will store.
template <class Word, int kTeam>
class Descent {
 public:
  static constexpr int kOwn = kSearches / kTeam, kLaneKeys = FullVec<Word>::kSize,
                       kNodeSize = kTeam * kLaneKeys;

  __device__ __forceinline__ Descent(const Word (&own_bounds)[kOwn], Vec<uint32_t, kOwn> own_nodes)
      : own_nodes_(own_nodes) {
#pragma unroll
    for (int s = 0; s < kSearches; ++s) {
      bounds_[s] = shuffle(own_bounds[s / kTeam], s % kTeam, kTeam);
      nodes_[s] = shuffle(own_nodes[s / kTeam], s % kTeam, kTeam);
    }
  }

  __device__ __forceinline__ void pass_level(const Word* level) {
    FullVec<Word> parts[kSearches];
#pragma unroll
    for (int s = 0; s < kSearches; ++s)
      parts[s] = reinterpret_cast<const FullVec<Word>*>(level)[int64_t(nodes_[s]) * kTeam + member()];
    const uint32_t counts = count_below(parts, [](Word key) { return key; });
#pragma unroll
    for (int s = 0; s < kSearches; ++s) nodes_[s] = nodes_[s] * (kNodeSize + 1) + uint8_t(counts >> 8 * s);
#pragma unroll
    for (int i = 0; i < kOwn; ++i) own_nodes_[i] = own_nodes_[i] * (kNodeSize + 1) + own_count(counts, i);
  }

  // Searches the leaves, and returns the positions of this lane's own values. The last leaf is moved back
  // until it ends with the row.
  __device__ __forceinline__ Vec<int64_t, kOwn> finish(const Searcher<Word>& job, const Word* row) const {
    const auto start_of = [&](uint32_t leaf) {
      return min(int64_t(leaf) * kNodeSize, job.sorted.length - kNodeSize);
    };
    const Word* sources[kSearches];
    bool are_aligned = true;
#pragma unroll
    for (int s = 0; s < kSearches; ++s) {
      sources[s] = row + start_of(nodes_[s]) + member() * kLaneKeys;
      are_aligned &= is_aligned(sources[s], kVectorBytes);
    }
    FullVec<Word> parts[kSearches];
    if (are_aligned) {
      // Wide leaves are those of a row that outgrows L2, and must not push the levels out of it.
#pragma unroll
      for (int s = 0; s < kSearches; ++s) {
        const uint4* source = reinterpret_cast<const uint4*>(sources[s]);
        parts[s] = bit_cast<FullVec<Word>>(kTeam == 4 ? __ldcs(source) : __ldg(source));
      }
    } else {
#pragma unroll
      for (int i = 0; i < kSearches * kLaneKeys; ++i)
        parts[i / kLaneKeys][i % kLaneKeys] = sources[i / kLaneKeys][i % kLaneKeys];
    }
    const uint32_t counts = count_below(parts, job.keys);
    Vec<int64_t, kOwn> positions;
#pragma unroll
    for (int i = 0; i < kOwn; ++i) positions[i] = start_of(own_nodes_[i]) + own_count(counts, i);
    return positions;
  }

 private:
  __device__ static int member() { return lane_index() % kTeam; }
  __device__ static uint8_t own_count(uint32_t counts, int i) { return counts >> 8 * (i * kTeam + member()); }

  // Byte s of the result is the number of keys in the node of search s that are below its bound.
  template <class KeyOf>
  __device__ __forceinline__ uint32_t count_below(const FullVec<Word> (&parts)[kSearches],
                                                  const KeyOf& key_of) const {
    uint32_t counts = 0;
#pragma unroll
    for (int s = 0; s < kSearches; ++s) {
#pragma unroll
      for (int i = 0; i < kLaneKeys; ++i) {
        if (key_of(parts[s][i]) < bounds_[s]) counts += 1u << 8 * s;
      }
    }
    return warp_reduce(counts, Add{}, kTeam);
  }

  Word bounds_[kSearches];
  uint32_t nodes_[kSearches];
  Vec<uint32_t, kOwn> own_nodes_;  // Picking these out of `nodes_` by lane would put that in local memory.
};

template <class Word, int kTeam>
__global__ __launch_bounds__(kThreads) void descend_kernel(const __grid_constant__ Searcher<Word> job,
                                                           const __grid_constant__ Tree<Word> tree,
                                                           RowBlocks blocks, const int* is_done) {
  using Tile = ValueTile<Word, Descent<Word, kTeam>::kOwn>;
  if (*is_done) return;
  const Word *row = job.row(blocks.row()), *words = tree.words + blocks.row() * tree.words_per_row;
  const SharedKeys<Word> top(tree.top_size, [&](int i) { return words[i]; });
  blocks.for_each_tile(job, Tile::kSize, [&](int64_t first, int64_t end) {
    const Tile tile(job, first, end);
    Descent<Word, kTeam> descent(tile.bounds, top.count_below(tile.bounds));
#pragma unroll 1
    for (int level = 0; level < tree.level_count; ++level)
      descent.pass_level(words + tree.levels[level].start);
    const auto positions = descent.finish(job, row);
    tile.store([&](int i) { return positions[i]; });
  });
}

template <class Word, int kTeam>
void build_and_descend(Context& context, const Search& search, const int* is_done) {
  const Searcher<Word> job(search);
  const Tree<Word> tree(context, search, Descent<Word, kTeam>::kNodeSize, kTopBytes / sizeof(Word));
  const int64_t words = search.rows * tree.words_per_row;
  launch<build_kernel<Word>>(context, grid_stride_shape(words, kBuildThreads), job, tree,
                             Divisor(tree.words_per_row, words), is_done);
  const int bytes = SharedKeys<Word>::bytes_for(tree.top_size);
  const auto blocks = RowBlocks::of(search, current_device().resident_blocks(kThreads, bytes), 4 * kThreads);
  launch<descend_kernel<Word, kTeam>>(context, {search.rows * blocks.per_row, kThreads, bytes}, job, tree,
                                      blocks, is_done);
}

}  // namespace

void search_by_tree(Context& context, const Search& search, const int* is_done) {
  visit_wide(search.sorted.dtype, [&]<class Word>(Word) {
    // DRAM delivers 64 bytes at a time, so wide leaves cost it no more, and they halve the levels' size.
    const bool outgrows_l2 = search.sorted.length * int64_t(sizeof(Word)) > current_device().l2_bytes;
    if (prefers("searchsorted.nodes.wide", outgrows_l2))
      return build_and_descend<Word, 4>(context, search, is_done);
    settle_for("searchsorted.nodes.narrow");
    build_and_descend<Word, 2>(context, search, is_done);
  });
}

}  // namespace gpuops::search
