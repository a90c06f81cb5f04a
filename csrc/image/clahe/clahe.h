// The steps of CLAHE that both backends share: room for the tiles' tables, and their blending.
#pragma once

#include "image/clahe/rules.h"

namespace gpuops::image {

// Rows of the rasters, and the tiles of each plane that they need.
struct Band {
  int64_t first_row, rows;
  int first_tile, tiles;
};

// Calls `work(band, tables)`, with room for the band's tables. The binding slices a batch until all of them
// fit, or one plane is left. Only that is worked on in several bands.
template <class Rule, class Work>
void for_each_band(Context& context, const Images& images, const TileGrid& grid, const Rule& rule,
                   Work work) {
  using Entry = typename Rule::Entry;
  static_assert(int64_t(kMaxGrid) * kMaxGrid * ByteRule::kBins <= kSliceScratchBytes,
                "bytes are never split");
  const TileAxis& down = grid.down;
  const int64_t per_row = int64_t(grid.across.tiles) * rule.bins();
  const int64_t fitting_rows = kSliceScratchBytes / (per_row * sizeof(Entry));
  Entry* tables = context.scratch<Entry>(images.planes() * min(fitting_rows, down.tiles) * per_row);
  if (down.tiles <= fitting_rows)
    return work(Band{0, images.rasters() * images.height, 0, grid.count()}, tables);
  const int64_t step = (fitting_rows - 3) * down.size;  // A band needs tiles on either side of its own.
  for (int64_t top = 0; top < images.height; top += step) {
    const int64_t rows = min(step, images.height - top);
    const int first = down.first_tile(down.locate(top) >> kBlendBits);
    const int last = down.second_tile(down.locate(top + rows - 1) >> kBlendBits);
    work(Band{top, rows, first * grid.across.tiles, (last - first + 1) * grid.across.tiles}, tables);
  }
}

// The two rows of tables that lie around one row of a raster. Tables are stored as [plane][tile][bin].
template <class Entry>
struct TablesAround {
  const Entry *above, *below;
  int y;

  // Blends the entries for `place` of the two tables that start `first` entries into their rows.
  template <class Plane>
  GPUOPS_HD float blend_down(const Plane&, int first, BinPlace place) const {
    return blend(Plane::look_up(above, first, place), Plane::look_up(below, first, place), y);
  }
};

// Where a sample of a row lies between two columns of tiles, and where their tables start in a TablesAround.
struct TileColumns {
  int x, left, right;
};

// The rule for `fill_rows` that blends the tables of the four tiles around each sample.
template <class T, class Rule>
struct BlendTiles {
  Images images;
  TileGrid grid;
  Rule rule;
  Band band;
  const typename Rule::Entry* tables;

  GPUOPS_HD int64_t first_plane(int64_t row) const { return row / images.height * images.pixel_stride(); }

  GPUOPS_HD TablesAround<typename Rule::Entry> tables_around(int64_t row) const {
    const int y = grid.down.locate(row % images.height);
    const auto tables_of = [&](int64_t tile_row) {
      return tables +
             (first_plane(row) * band.tiles + tile_row * grid.across.tiles - band.first_tile) * rule.bins();
    };
    return {tables_of(grid.down.first_tile(y >> kBlendBits)),
            tables_of(grid.down.second_tile(y >> kBlendBits)), y};
  }

  // An image's tables fit a slice's scratch, and so an int counts their entries.
  GPUOPS_HD TileColumns columns_around(uint32_t i) const {
    const uint32_t channels = images.pixel_stride(), column = channels == 1 ? i : i / channels;
    const int x = grid.across.locate(column), first = (i - column * channels) * band.tiles;
    return {x, (first + grid.across.first_tile(x >> kBlendBits)) * rule.bins(),
            (first + grid.across.second_tile(x >> kBlendBits)) * rule.bins()};
  }

  GPUOPS_HD auto operator()(int64_t row_of_band) const {
    const int64_t row = band.first_row + row_of_band;
    return [*this, samples = images.as<T>() + row * images.row_length(), around = tables_around(row),
            plane = rule.for_plane(first_plane(row))](uint32_t i) {
      const T sample = samples[i];
      const BinPlace place = plane.place_of(sample);
      const TileColumns at = columns_around(i);
      return plane.result(sample, around.blend_down(plane, at.left, place),
                          around.blend_down(plane, at.right, place), at.x);
    };
  }
};

void clahe(Context&, const Images&, const TileGrid&, const Binning&, void* equalized);

}  // namespace gpuops::image
