// Contrast-limited adaptive histogram equalization (CLAHE): the steps that both backends share.
//
// Each tile of a grid gets a table from its clipped histogram (clahe_rules.h). Every sample is then looked up
// in the tables of the four tiles around it, and the four results are blended.
#pragma once

#include "image/clahe_rules.h"
#include "image/slices.h"

namespace gpuops::image {

// Rows of the rasters, and the tiles of each plane that they need.
struct Band {
  int64_t first_row, rows;
  int first_tile, tiles;
};

// What a backend works on at one time. It fills the tables, and then blends the rows of the band.
struct ClaheJob {
  Images images;
  TileGrid grid;
  Binning binning;
  Band band;
  void* tables;
  void* output;  // It starts where the images do, not at the band.
};

class Clahe {
 public:
  Clahe(const Images& images, const Tones& tones, const ClaheOptions& options)
      : grid_(TileGrid::of(images.height, images.width, options)),
        rule_(ScaleRule::of(tones)),
        bins_(tones.dtype == DType::kUInt8 ? min(options.bins, ByteRule::kBins) : options.bins) {
    if (bins_ != ByteRule::kBins) rule_.byte_step = 0;
    // Clipping limits how far contrast grows, so data that fills little of the way from black to white would
    // gain little. Integers seldom fill their dtype, and so keep their own range. Floats are taken over [0,
    // 1], unless they span as little of it as 12-bit data that was divided by 65535.
    rule_.least_span = tones.dtype == DType::kUInt8 ? 0 : is_float(tones.dtype) ? 1. / 16 : kUnbounded;
  }

  // Returns null for bytes that have a bin for each level, which need no scales.
  const Scale* scales_of(Context& context, const Images& images) const {
    return images.dtype == DType::kUInt8 && rule_.byte_step > 0
               ? nullptr
               : find_scales(context, images, nullptr, rule_);
  }

  // Calls `method(context, job)` for each band of each slice of the batch.
  template <class Method>
  void run(Context& context, const Images& images, const Scale* scales, void* output, Method method) const {
    const auto run_slice = [&](const Images& slice, int64_t first_plane, void* its_output) {
      const Binning binning{bins_, scales ? scales + first_plane : nullptr};
      for_each_band(context, {slice, grid_, binning, {}, nullptr, its_output}, method);
    };
    const int64_t table_bytes = int64_t(grid_.count()) * Binning{bins_, scales}.table_bytes();
    for_each_slice_of_planes(context, images, 0, table_bytes, output, run_slice);
  }

 private:
  // A slice is one band, unless it is a single plane whose tables are still too large.
  template <class Method>
  void for_each_band(Context& context, ClaheJob job, Method method) const {
    static_assert(int64_t(kMaxGrid) * kMaxGrid * ByteRule::kBins <= kSliceScratchBytes,
                  "bytes are never split");
    const TileAxis& down = grid_.down;
    const int64_t row_bytes = int64_t(grid_.across.tiles) * job.binning.table_bytes();
    const int64_t fitting_rows = kSliceScratchBytes / row_bytes;
    job.tables = context.scratch<char>(job.images.planes() * min(fitting_rows, down.tiles) * row_bytes);
    job.band = {0, job.images.rasters() * job.images.height, 0, grid_.count()};
    if (down.tiles <= fitting_rows) return method(context, job);
    const int64_t step = (fitting_rows - 3) * down.size;  // A band needs tiles on either side of its own.
    for (int64_t top = 0; top < job.images.height; top += step) {
      const int64_t rows = min(step, job.images.height - top);
      const int first = down.first_tile(down.locate(top) >> kBlendBits);
      const int last = down.second_tile(down.locate(top + rows - 1) >> kBlendBits);
      job.band = {top, rows, first * grid_.across.tiles, (last - first + 1) * grid_.across.tiles};
      method(context, job);
    }
  }

  TileGrid grid_;
  ScaleRule rule_;
  int bins_;
};

// The two rows of tables that lie around one row of a raster. Tables are stored as [plane][tile][bin].
template <class Entry>
struct TablesAround {
  const Entry *above, *below;
  int y;

  // Blends the entries for `binned_at` of the two tables that start `first` entries into their rows.
  template <class Plane>
  GPUOPS_HD float blend_down(const Plane&, int first, BinPosition binned_at) const {
    return blend(Plane::look_up(above, first, binned_at), Plane::look_up(below, first, binned_at), y);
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

  BlendTiles(const ClaheJob& job, const Rule& rule)
      : images(job.images),
        grid(job.grid),
        rule(rule),
        band(job.band),
        tables(static_cast<const typename Rule::Entry*>(job.tables)) {}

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
      const BinPosition binned_at = plane.locate(sample);
      const TileColumns at = columns_around(i);
      return plane.result(sample, around.blend_down(plane, at.left, binned_at),
                          around.blend_down(plane, at.right, binned_at), at.x);
    };
  }
};

// Calls `f` with a value of the sample type, and the rule.
template <class F>
void visit_rule(const ClaheJob& job, F&& f) {
  const uint32_t area = job.grid.area();
  if (!job.binning.scales) return f(uint8_t{}, ByteRule(area, job.grid.clip_limit));
  visit_sample(job.images.dtype,
               [&]<class T>(T) { f(T{}, ScaledRule<T>{job.binning, area, job.grid.clip_limit}); });
}

// Each backend has these two methods to blend. The first takes only bytes without scales. It packs the
// entries of the four tiles for a level into one word, so that a sample needs one look-up.
void blend_packed(Context&, const ClaheJob&);
void blend_one_by_one(Context&, const ClaheJob&);

}  // namespace gpuops::image
