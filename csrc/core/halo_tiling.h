// Divides images or volumes into tiles with halos, for any filter whose result depends on a window.
//
// A tile is a box of outputs. Its halo is the rim of further inputs that the windows of those outputs cover,
// so the halos of neighbouring tiles overlap. Once a tile and its halo are copied to one array, no window
// needs a bounds check: a window is a fixed set of offsets from its first element.
//
//     h h h h h h        A tile of 2 x 4 outputs (o), for a window of 3 x 3. With its halo (h) it has the
//     h o o o o h        extent `padded`, and its elements are numbered row by row. The window of the output
//     h o o o o h        at (z, y, x) in the tile starts at element (z, y, x) of the padded tile.
//     h h h h h h
//
// The halo of a tile at the border lies partly outside the image, and so may the last tiles themselves. The
// loaders decide what stands there: host/halo_tile.h on the CPU, and device/block/halo_tile.cuh on a GPU.
#pragma once

#include "core/border.h"
#include "core/divisor.h"
#include "core/window.h"

namespace gpuops {

// The most elements that a tile may have with its halo. In larger ones Unravel would not be exact.
constexpr int kMostTileSize = 1 << 20;

// Finds the coordinates of an element of a small box from its number, without a division.
class Unravel {
 public:
  struct Coordinates {
    int z, y, x;
  };

  Unravel() = default;
  explicit Unravel(Extent box)
      : width_(box.width),
        height_(box.height),
        per_width_(ceil_div(kOne, width_)),
        per_height_(ceil_div(kOne, height_)) {}

  GPUOPS_HD Coordinates operator()(uint32_t index) const {
    const uint32_t row = index * per_width_ / kOne, z = row * per_height_ / kOne;
    return {int(z), int(row - z * height_), int(index - row * width_)};
  }

 private:
  static constexpr uint64_t kOne = uint64_t(1) << 42;

  uint32_t width_, height_;
  uint64_t per_width_, per_height_;
};

// Coordinates in a volume. They may lie outside it.
struct Position {
  int64_t z, y, x;
};

struct HaloTile {
  int64_t volume;
  int64_t volume_start;  // The index of the volume's first element, if the volumes are contiguous.
  Position origin;       // The position of the tile's first output.
};

inline Extent with_halo(Extent outputs, Extent window) {
  return {outputs.depth + window.depth - 1, outputs.height + window.height - 1,
          outputs.width + window.width - 1};
}

// Chooses the outputs of a tile. It starts as one row of `least_width` outputs. It doubles along the axis
// that most reduces its halo's share, until it has about `most_outputs`. It then shrinks to divide the image
// evenly.
inline Extent tile_extent(Extent image, Extent window, int most_outputs, int least_width) {
  constexpr int64_t Extent::* kAxes[] = {&Extent::width, &Extent::height, &Extent::depth};
  Extent outputs{1, 1, min(min(image.width, least_width), kMostTileSize / window.size())};
  while (2 * outputs.size() <= most_outputs && 2 * with_halo(outputs, window).size() <= kMostTileSize) {
    int64_t Extent::* best = nullptr;
    for (const auto axis : kAxes) {
      if (outputs.*axis >= image.*axis) continue;
      if (!best || (window.*axis - 1) * outputs.*best > (window.*best - 1) * outputs.*axis) best = axis;
    }
    if (!best) break;
    outputs.*best = min(2 * outputs.*best, image.*best);
  }
  for (const auto axis : kAxes) outputs.*axis = ceil_div(image.*axis, ceil_div(image.*axis, outputs.*axis));
  return outputs;
}

class HaloTiling {
 public:
  Extent image, window;
  Extent outputs, padded;  // The extents of one tile, without and with its halo.
  int64_t count;           // The number of tiles in all volumes.

  HaloTiling(int64_t volumes, Extent image, Extent window, Extent outputs)
      : image(image),
        window(window),
        outputs(outputs),
        padded(with_halo(outputs, window)),
        elements_(padded) {
    const Extent tiles{ceil_div(image.depth, outputs.depth), ceil_div(image.height, outputs.height),
                       ceil_div(image.width, outputs.width)};
    count = volumes * tiles.size();
    across_ = Divisor(tiles.width, count);
    down_ = Divisor(tiles.height, count);
    deep_ = Divisor(tiles.depth, count);
  }

  GPUOPS_HD int row_pitch() const { return padded.width; }
  GPUOPS_HD int plane_pitch() const { return padded.height * padded.width; }

  // How a window lies in a padded tile.
  GPUOPS_HD WindowLayout window_layout() const {
    return {{window.depth / 2, window.height / 2, window.width / 2}, row_pitch(), plane_pitch()};
  }

  // Tiles are numbered in the order of memory.
  GPUOPS_HD HaloTile tile(int64_t index) const {
    const int64_t band = across_.quotient(index), layer = down_.quotient(band),
                  volume = deep_.quotient(layer);
    const int64_t x = index - band * across_.value(), y = band - layer * down_.value(),
                  z = layer - volume * deep_.value();
    return {volume, volume * image.size(), {z * outputs.depth, y * outputs.height, x * outputs.width}};
  }

  // Returns where an element of a padded tile lies in its volume, or outside it.
  GPUOPS_HD Position position(const HaloTile& tile, int element) const {
    const auto [z, y, x] = elements_(element);
    return {tile.origin.z + z - window.depth / 2, tile.origin.y + y - window.height / 2,
            tile.origin.x + x - window.width / 2};
  }

  GPUOPS_HD bool is_inside(Position at) const {
    return (uint64_t(at.z) < uint64_t(image.depth)) & (uint64_t(at.y) < uint64_t(image.height)) &
           (uint64_t(at.x) < uint64_t(image.width));
  }

  GPUOPS_HD Position brought_inside(Position at, BorderRule border) const {
    return {border(at.z, image.depth), border(at.y, image.height), border(at.x, image.width)};
  }

  // Returns the index of a position in contiguous volumes.
  GPUOPS_HD int64_t index_of(const HaloTile& tile, Position inside) const {
    return tile.volume_start + (inside.z * image.height + inside.y) * image.width + inside.x;
  }

 private:
  Unravel elements_;
  Divisor across_, down_, deep_;
};

}  // namespace gpuops
