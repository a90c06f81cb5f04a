// The steps of equalize that are the same on both backends: converting samples to levels or bins, counting
// those, and slicing the batch. Only the two dispatch files include this.
#pragma once

#include "image/equalize_floats.h"
#include "image/mask.h"

namespace gpuops::image {

// The samples that stand for level 0 and for the top level.
struct Levels {
  DType sample_type;
  int black, white;

  static Levels of(const Tones& tones) {
    const Range usual = usual_range(tones.dtype);
    return {tones.dtype, int(max(tones.black, usual.low)), int(min(tones.white, usual.high))};
  }

  int top() const { return white - black; }
  bool are_bytes() const { return sample_type == DType::kUInt8; }
  DType level_type() const { return are_bytes() ? DType::kUInt8 : DType::kUInt16; }
  int bins() const { return table_length(level_type(), top()); }
  bool are_the_samples() const { return black == 0 && white == (are_bytes() ? UINT8_MAX : UINT16_MAX); }
};

template <class T>
using Level = Unsigned<sizeof(T)>;

template <class T>
struct ToLevels {
  const T* samples;
  Levels levels;

  GPUOPS_HD auto operator()(int64_t) const {
    return [samples = samples, black = levels.black, white = levels.white](int64_t i) {
      return Level<T>(clamp<int>(samples[i], black, white) - black);
    };
  }
};

template <class T>
struct FromLevels {
  const Level<T>* values;
  Levels levels;

  GPUOPS_HD auto operator()(int64_t) const {
    return [values = values, black = levels.black](int64_t i) { return T(values[i] + black); };
  }
};

// Calls `work(slice, first_plane, its_output)` for slices of the batch. It reads and writes levels.
template <class Work>
void for_each_slice_of_levels(Context& context, const Images& images, const Levels& levels,
                              int64_t table_bytes, void* output, Work work) {
  const int64_t copies_bytes = levels.are_the_samples() ? 0 : 2 * images.pixels() * width_of(images.dtype);
  const auto through_levels = [&](const Images& slice, int64_t first_plane, void* its_output) {
    if (levels.are_the_samples()) return work(slice, first_plane, its_output);
    visit_integer_sample(slice.dtype, [&]<class T>(T) {
      Level<T>*before = context.scratch<Level<T>>(slice.samples()),
      *after = context.scratch<Level<T>>(slice.samples());
      fill_rows(context, before, 1, slice.samples(), ToLevels<T>{slice.as<T>(), levels});
      work(slice.holding(before, levels.level_type()), first_plane, after);
      fill_rows(context, static_cast<T*>(its_output), 1, slice.samples(), FromLevels<T>{after, levels});
    });
  };
  for_each_slice_of_planes(context, images, copies_bytes, table_bytes, output, through_levels);
}

inline void equalize_sparse_planes(Context& context, const Images& images, const Levels& levels,
                                   const CountedSamples& counted, void* equalized) {
  for_each_slice_of_levels(context, images, levels, 0, equalized,
                           [&](const Images& slice, int64_t first_plane, void* output) {
                             equalize_sparse(context, slice, levels.top(),
                                             counted.planar_mask(context, slice, first_plane), output);
                           });
}

inline void equalize_dense_planes(Context& context, const Images& images, const Levels& levels,
                                  const CountedSamples& counted, void* equalized) {
  const int64_t table_bytes = levels.bins() * (sizeof(int64_t) + width_of(images.dtype));
  const auto equalize_slice = [&](const Images& slice, int64_t first_plane, void* output) {
    equalize_by_counts(context, slice, levels.top(),
                       counted.count(context, slice, first_plane, levels.bins()), output);
  };
  for_each_slice_of_levels(context, images, levels, table_bytes, equalized, equalize_slice);
}

inline void equalize_floats(Context& context, const Images& images, const Scale* all_scales,
                            const CountedSamples& counted, void* equalized) {
  const int bits = rank_bin_bits(images), bins = 1 << bits;
  const auto equalize_slice = [&](const Images& slice, int64_t first_plane, void* output) {
    visit_float_dtype(slice.dtype, [&]<class T>(T) {
      const Scale* scales = all_scales + first_plane;
      uint16_t* binned = context.scratch<uint16_t>(slice.samples());
      map_samples<T>(context, slice, binned, ToRankBins<T>{scales, bits});
      const int64_t* counts =
          counted.count(context, slice.holding(binned, DType::kUInt16), first_plane, bins);
      float* tables = context.scratch<float>(slice.planes() * 2 * bins);
      make_rank_tables(context, slice.planes(), bins, scales, counts, tables);
      map_samples<T>(context, slice, static_cast<T*>(output), FromRanks<T>{scales, bits, tables});
    });
  };
  for_each_slice_of_planes(context, images, images.pixels() * sizeof(uint16_t),
                           bins * (sizeof(int64_t) + 2 * sizeof(float)), equalized, equalize_slice);
}

}  // namespace gpuops::image
