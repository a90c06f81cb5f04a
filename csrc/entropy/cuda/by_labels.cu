// Entropy over more levels than a table could cover. A warp slides each window.
//
// Entropy does not depend on which level is which. So a block takes a tile with its halo, and labels each
// element with the number of one element that equals it, which a hash table finds. There are then no more
// labels than elements, and each warp takes a column of the tile.
//
// Shared memory has the labels, and then a work area. While the block labels, that area holds the codes and
// the slots of the hash table. Afterwards it holds the warps' tables of counters.
#include "core/hash.h"
#include "device/block/halo_tile.cuh"
#include "device/launch.cuh"
#include "entropy/cuda/warp_window.cuh"

namespace gpuops::entropy {
namespace {

constexpr int kMostRows = 128;
constexpr int kSlotsPerElement = 2;
constexpr int kLoads = 2;  // A thread has this many loads in flight. A tile has few elements for each thread.

using Label = uint16_t;  // A label is a code, and so the offset of its counter.

// The box that holds all that a window reaches.
Extent reached_box(const Problem& problem) {
  const Extent reach = reach_within(problem.volumes.extent, problem.window.extent);
  return {2 * reach.depth + 1, 2 * reach.height + 1, 2 * reach.width + 1};
}

LabelTile tile_of(Extent box, LevelCoding coding, int columns, int rows) {
  const Extent padded = with_halo({1, rows, columns}, box);
  LabelTile tile{columns, rows};
  // One more row follows, because a window slides on after its last use. No tile near the limit fits, and the
  // limit keeps the products below in range.
  tile.size = min(padded.size() + padded.width, kMostTileSize);
  tile.label_words = ceil_div(tile.size * sizeof(Label), 4);
  tile.table_words = coding.words_for(tile.size);
  tile.work_words = max(columns * tile.table_words, (1 + kSlotsPerElement) * tile.size);
  // Filling a window and emptying it again cost as much as its height in steps.
  tile.effective_warps = float(columns) * rows / (rows + box.height + 3);
  return tile;
}

struct LabelAt {
  __device__ uint32_t operator()(const char* address) const {
    return *reinterpret_cast<const Label*>(address);
  }
};

// The slots must be cleared. Each gets the number of an element, plus 1.
template <class Counter>
__device__ void label(const uint32_t* codes, int size, uint32_t* slots, Label* labels) {
  const uint32_t slot_count = kSlotsPerElement * size;
  for (int i = threadIdx.x; i < size; i += blockDim.x) {
    uint32_t owner = 0;
    if (const uint32_t code = codes[i]) {
      for (uint32_t slot = __umulhi(hash(code), slot_count);; slot = slot + 1 < slot_count ? slot + 1 : 0) {
        owner = atomicCAS(slots + slot, 0, i + 1);
        if (owner == 0) owner = i + 1;
        if (codes[owner - 1] == code) break;
      }
    }
    labels[i] = owner * sizeof(Counter);
  }
}

template <class Counter>
__global__ __launch_bounds__(kMostWindowsPerBlock* kWarpSize, 1) void by_labels_kernel(
    PaddedCodes input, int narrow_words, PaddedLayout padding, const __grid_constant__ HaloTiling tiling,
    const __grid_constant__ WindowPlan plan, LabelTile shape, float* entropy) {
  if (narrow_words > 0 && input.range->words(sizeof(Counter)) <= narrow_words) return;
  Label* labels = dynamic_shared<Label>();
  uint32_t* work = dynamic_shared<uint32_t>() + shape.label_words;
  const auto clear_work = [&](int words) {
    for (int i = threadIdx.x; i < words; i += blockDim.x) work[i] = 0;
    __syncthreads();
  };
  WarpWindow<Counter, LabelAt> window(plan, {}, tiling.row_pitch() * sizeof(Label),
                                      work + warp_index() * shape.table_words);

  clear_work(shape.work_words);
  for (int64_t index = blockIdx.x; index < tiling.count; index += gridDim.x) {
    const HaloTile tile = tiling.tile(index);
    const uint32_t* codes = input.codes + padding.margin + tile.volume * padding.volume_pitch;
    load_halo_tile<kLoads>(
        tiling, tile, threadIdx.x, blockDim.x, shape.size,
        [&](Position at) {
          return tiling.is_inside(at) ? codes[at.z * padding.plane_pitch + at.y * padding.row_pitch + at.x]
                                      : 0;
        },
        [&](int element, uint32_t code) { work[element] = code; });
    __syncthreads();
    label<Counter>(work, shape.size, work + shape.size, labels);
    __syncthreads();
    clear_work((1 + kSlotsPerElement) * shape.size);

    if (const Position top{tile.origin.z, tile.origin.y, tile.origin.x + warp_index()};
        top.x < tiling.image.width) {
      const Label* centre = labels + int(tiling.window_layout().centre()) + warp_index();
      window.slide(reinterpret_cast<const char*>(centre), min(tiling.image.height - top.y, shape.rows),
                   entropy + tiling.index_of(tile, top), tiling.image.width);
    }
    __syncthreads();
  }
}

}  // namespace

bool LabelTile::fits() const {
  return 4 * table_words <= 1 << 16 && bytes() <= current_device().shared_per_block;
}

// More columns make more warps, but every table grows with the tile, and leaves memory for fewer rows.
LabelTile best_label_tile(const Problem& problem) {
  const Extent image = problem.volumes.extent, box = reached_box(problem);
  const LevelCoding coding = LevelCoding::for_window(problem.window);
  LabelTile best = tile_of(box, coding, 1, 1);
  for (int columns = min(image.width, kMostWindowsPerBlock); columns > 0; columns = columns * 3 / 4) {
    for (int rows = min(image.height, kMostRows); rows > 0; rows = rows * 3 / 4) {
      const LabelTile tile = tile_of(box, coding, columns, rows);
      if (tile.fits() && tile.effective_warps > best.effective_warps) best = tile;
    }
  }
  return best;
}

void slide_by_labels(Context& context, const Problem& problem, PaddedCodes codes, LabelTile tile,
                     int narrow_words) {
  const Volumes& volumes = problem.volumes;
  // A block's time grows with its rows, so a small image gets shorter tiles that use the whole GPU.
  const int64_t strips =
      current_device().multiprocessors / (problem.planes() * ceil_div(volumes.extent.width, tile.columns));
  if (strips * tile.rows > volumes.extent.height)
    tile = tile_of(reached_box(problem), LevelCoding::for_window(problem.window), tile.columns,
                   ceil_div(volumes.extent.height, strips));
  const HaloTiling tiling(volumes.count, volumes.extent, reached_box(problem), {1, tile.rows, tile.columns});
  const WindowPlan plan = plan_window(context, problem.window, tiling.window_layout(), sizeof(Label));
  const int threads = tile.columns * kWarpSize;
  const LaunchShape shape{current_device().resident_blocks(threads, tile.bytes()), threads, tile.bytes()};
  LevelCoding::for_window(problem.window).visit_counter([&]<class Counter>(Counter) {
    launch<by_labels_kernel<Counter>>(context, shape, codes, narrow_words,
                                      PaddedLayout(volumes.extent, problem.window.extent), tiling, plan, tile,
                                      problem.entropy);
  });
}

}  // namespace gpuops::entropy
