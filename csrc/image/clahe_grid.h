// The grid of tiles that CLAHE lays over an image, and the weights with which neighbouring tiles are blended.
#pragma once

#include "image/sample.h"

namespace gpuops::image {

// A blending weight has this many fraction bits.
constexpr int kBlendBits = 12, kBlendOne = 1 << kBlendBits;

// Tiles along one axis. Cell c lies between the centres of tiles c - 1 and c, so there is one more cell.
struct TileAxis {
  int tiles, size;
  uint64_t inverse;  // It is 2^44 / size.

  TileAxis(int tiles, int size) : tiles(tiles), size(size), inverse((uint64_t(1) << 44) / size) {}

  // Returns a position's cell, with the weight of the cell's second tile in the low kBlendBits.
  GPUOPS_HD int locate(int position) const {
    return int((uint32_t(position) * inverse + (uint64_t(kBlendOne + 1) << 31)) >> 32);
  }

  GPUOPS_HD int cell_start(int cell) const { return max(cell * size - size / 2, 0); }
  GPUOPS_HD int first_tile(int cell) const { return max(cell - 1, 0); }
  GPUOPS_HD int second_tile(int cell) const { return min(cell, tiles - 1); }
};

struct TileGrid {
  TileAxis down, across;
  double clip_limit;  // 0 means no limit.

  // This follows OpenCV. Unless the grid divides both sides, each grows by 1 to `tiles` mirrored pixels.
  static TileGrid of(int height, int width, const ClaheOptions& options) {
    const int growth = height % options.rows != 0 || width % options.columns != 0;
    const auto axis = [=](int side, int tiles) {
      const int size = side / tiles + growth;
      return TileAxis(min(tiles, (side - 1) / size + 2), size);  // No pixel is near any further tiles.
    };
    return {axis(height, options.rows), axis(width, options.columns), options.clip_limit};
  }

  GPUOPS_HD int count() const { return down.tiles * across.tiles; }
  GPUOPS_HD int64_t area() const { return int64_t(down.size) * across.size; }
};

// Blends two values by the weight in the low bits of `located`, which comes from `TileAxis::locate`.
GPUOPS_HD float blend(float first, float second, int located) {
  return first + product(second - first, float(located % kBlendOne) / kBlendOne);
}

// Blends two integer blends of bytes, and leaves the result in the top byte.
GPUOPS_HD uint32_t blend_to_top_byte(uint32_t first, uint32_t second, uint32_t weight) {
  return first * (kBlendOne - weight) + second * weight + (1 << 23);
}

}  // namespace gpuops::image
