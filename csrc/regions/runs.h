// Images as runs of equal pixels, which is the form in which both devices label them.
//
// A run is a longest stretch of one nonzero value in a row. Two bits for each pixel describe all runs of a
// batch: whether the pixel is nonzero, and whether a run starts there. Runs are numbered in raster order, so
// the run of a pixel follows from the number of starts up to it.
//
//   the row above   . 7 7 7 . . 7 7 .      Two runs in neighbouring rows touch first where the later of them
//   this row        7 7 . 7 7 7 7 . .      starts. That pixel is their contact. A few logical operations
//   contacts        . x . x . . x . .      find the contacts of 32 pixels, and each pair of runs has one.
//
// Union-find then joins the runs of each contact, and never looks at the other pixels. The bits of all rows
// follow each other with no padding, so that narrow and small images cost no more for each pixel than others.
#pragma once

#include "core/bits.h"
#include "core/divisor.h"
#include "regions/images.h"

namespace gpuops::regions {

constexpr int kWordBits = 32;

GPUOPS_HD int count_bits(uint32_t word) {
#ifdef __CUDA_ARCH__
  return __popc(word);
#else
  return __builtin_popcount(word);
#endif
}

// Calls `visit` with the position of each set bit, from the lowest one up.
template <class Visit>
GPUOPS_HD void for_each_bit(uint32_t word, Visit visit) {
  for (; word; word &= word - 1) {
#ifdef __CUDA_ARCH__
    visit(__ffs(word) - 1);
#else
    visit(__builtin_ctz(word));
#endif
  }
}

// The bits below `end`, which may lie outside the word.
GPUOPS_HD uint32_t bits_below(int64_t end) { return (uint64_t(1) << clamp(end, 0, kWordBits)) - 1; }

// An array of bits that knows how many of them are set before any position, its end included.
struct RankedBits {
  int64_t word_count;
  uint32_t* words;
  uint32_t* before;  // Each word's own count at first, and then the exclusive prefix sum of those.

  RankedBits(Context& context, int64_t bits)
      : word_count(bits / kWordBits + 1),
        words(context.scratch<uint32_t>(word_count)),
        before(context.scratch<uint32_t>(word_count)) {}

  GPUOPS_HD void set_word(int64_t index, uint32_t word) const {
    words[index] = word, before[index] = count_bits(word);
  }

  GPUOPS_HD uint32_t rank(uint32_t position) const {
    const uint32_t index = position / kWordBits;
    return before[index] + count_bits(words[index] & ((1u << position % kWordBits) - 1));
  }
};

// Which of some consecutive pixels are nonzero, and which differ from the pixel before.
struct PixelBits {
  uint32_t nonzero = 0, changed = 0;
};

// Gathers a bit from each of four bytes, which is set if the byte is not zero.
GPUOPS_HD uint32_t nonzero_bits(uint32_t bytes) { return top_bits_lined_up(nonzero_bytes(bytes)) >> 28; }

// `previous` is the pixel before `values`.
template <class Bits>
GPUOPS_HD PixelBits classify(const Pixels<Bits>& pixels, const Vec<Bits, kWordBits>& values, Bits previous) {
  PixelBits bits;
  if constexpr (sizeof(Bits) == 1) {
    const auto quads = bit_cast<Vec<uint32_t, kWordBits / 4>>(values);
    GPUOPS_UNROLL
    for (int i = 0; i < quads.kSize; ++i) bits.nonzero |= nonzero_bits(quads[i]) << 4 * i;
    if (pixels.is_bool()) return {bits.nonzero, bits.nonzero ^ (bits.nonzero << 1 | (previous != 0))};
    GPUOPS_UNROLL
    for (int i = 0; i < quads.kSize; ++i)
      bits.changed |= nonzero_bits(quads[i] ^ (quads[i] << 8 | (i ? quads[i - 1] >> 24 : previous))) << 4 * i;
  } else {
    GPUOPS_UNROLL
    for (int i = 0; i < kWordBits; ++i) {
      bits.nonzero |= uint32_t(!pixels.is_zero(values[i])) << i;
      bits.changed |= uint32_t(pixels.canonical(values[i]) != pixels.canonical(i ? values[i - 1] : previous))
                      << i;
    }
  }
  return bits;
}

// Bit i of `mask` says that the pixels `own + i` and `other + i` are a contact. The second is the earlier.
struct Contacts {
  uint32_t mask, own, other;
};

// The runs of a batch of fewer than 2^31 pixels.
class Runs {
 public:
  uint32_t pixels;
  Divisor row_size, plane_size, image_size;
  RankedBits starts;
  uint32_t* nonzero;

  Runs(Context& context, const Images& images, int connectivity)
      : pixels(images.pixels()),
        row_size(images.extent.width, kDividends),
        plane_size(images.extent.height * images.extent.width, kDividends),
        image_size(images.extent.size(), kDividends),
        starts(context, pixels),
        nonzero(context.scratch<uint32_t>(starts.word_count)),
        connectivity_(connectivity) {}

  GPUOPS_HD int64_t word_count() const { return starts.word_count; }

  // Records the pixels of one word. Those past the end of the batch must be zeros.
  GPUOPS_HD void set_word(uint32_t word, PixelBits bits) const {
    nonzero[word] = bits.nonzero;
    starts.set_word(word, bits.nonzero & (bits.changed | first_columns(word * kWordBits)));
  }

  // All that follows needs the prefix sum of `starts.before`.
  GPUOPS_HD uint32_t count() const { return starts.rank(pixels); }
  GPUOPS_HD uint32_t run_at(uint32_t nonzero_pixel) const { return starts.rank(nonzero_pixel + 1) - 1; }

  // Calls `visit(Contacts)` for each direction in which the runs of `word` may touch earlier runs. The number
  // of calls is the same for all words. The runs of a contact belong together only if their values are equal.
  template <class Visit>
  GPUOPS_HD void for_each_direction(uint32_t word, Visit visit) const {
    const uint32_t first = word * kWordBits, width = row_size.value(), plane = plane_size.value();
    const Stretch own = stretch_at(first);
    const uint32_t has_left = connectivity_ > 1 ? ~first_columns(first) : 0;
    // The earlier rows beside a row are three in the plane before, and then the one above it.
    for (int row = image_size.value() > plane ? 3 : 0; row >= 0; --row) {
      const int planes_back = row > 0, rows_back = row == 1 ? 0 : row == 3 ? -1 : 1;
      const int steps = planes_back + (rows_back != 0);
      if (steps > connectivity_ || (rows_back != 0 && plane == width)) continue;

      uint32_t inside = planes_back ? ~leading(first, image_size, plane) : ~0u;
      if (rows_back != 0) inside &= ~leading(rows_back > 0 ? first : first + width, plane_size, width);
      const int64_t at = int64_t(first) - planes_back * int64_t(plane) - rows_back * int64_t(width);
      const Stretch other = stretch_at(at);
      // Runs that do not overlap touch at a corner if one starts just after the other has ended.
      for (int kind = 0; kind < (steps < connectivity_ ? 3 : 1); ++kind) {
        const uint32_t mask = kind == 0   ? own.nonzero & other.nonzero & (own.starts | other.starts)
                              : kind == 1 ? own.starts & other.after_ends & has_left
                                          : own.after_ends & other.starts & has_left;
        visit(Contacts{mask & inside, first - (kind == 2), uint32_t(at) - (kind == 1)});
      }
    }
  }

 private:
  static constexpr uint64_t kDividends = uint64_t(1) << 32;

  // The bits of 32 consecutive pixels. A pixel is in `after_ends` if a run ends just before it.
  struct Stretch {
    uint32_t nonzero, starts, after_ends;
  };

  // `first` need not start a word, and pixels before the batch count as zeros.
  GPUOPS_HD Stretch stretch_at(int64_t first) const {
    const int index = (first - 1) >> 5, shift = (first - 1) & (kWordBits - 1);
    const auto from_pixel_before = [&](const uint32_t* words) {
      return (uint64_t(index >= -1 ? words[index + 1] : 0) << kWordBits | (index >= 0 ? words[index] : 0)) >>
             shift;
    };
    const uint64_t wide = from_pixel_before(nonzero);
    const uint32_t set = wide >> 1, started = from_pixel_before(starts.words) >> 1;
    return {set, started, uint32_t(wide) & (started | ~set)};
  }

  // Which of the 32 pixels from `first` on are among the first `length` of each `period`.
  GPUOPS_HD static uint32_t leading(uint32_t first, const Divisor& period, uint32_t length) {
    uint32_t mask = 0;
    for (int64_t start = -int64_t(period.remainder(first)); start < kWordBits; start += period.value()) {
      if (start + length > 0) mask |= bits_below(start + length) & ~bits_below(start);
    }
    return mask;
  }

  GPUOPS_HD uint32_t first_columns(uint32_t first) const { return leading(first, row_size, 1); }

  int connectivity_;
};

// The runs of a bool image have a zero between them, unless a row ends there.
inline int64_t most_runs(const Images& images) {
  const int64_t width = images.extent.width;
  return images.pixels() / width * (images.dtype == DType::kBool ? ceil_div(width, 2) : width);
}

}  // namespace gpuops::regions
