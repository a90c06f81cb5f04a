// A 2-D box on the CPU, with one pass over memory. A vector's lanes are neighbouring columns throughout.
//
// A *band* has as many rows of results as the box is tall, so all its windows hold one row in common. Each
// window is then a suffix of the rows up to that one, and a prefix of the rows after it, which costs three
// comparisons whatever the height (van Herk; Gil and Werman). Along a row, that method would not vectorise.
// There the windows double in length, by a few steps within the first-level cache.
#include <algorithm>
#include <memory>

#include "host/threads.h"
#include "morphology/cpu/methods.h"
#include "morphology/keys.h"

namespace gpuops::morphology {
namespace {

// Wide planes are cut into strips, so that a row stays in the first-level cache and a band in the second. A
// strip is much wider than its halo.
int64_t strip_width_for(const BoxPass& pass, int key_bytes) {
  constexpr int kLeastRowBytes = 1 << 10, kMostRowBytes = 1 << 13, kBandBytes = 1 << 18;
  const int64_t widest =
      max<int64_t>(clamp(kBandBytes / pass.down.size(), kLeastRowBytes, kMostRowBytes) / key_bytes,
                   4 * int64_t(pass.across.size()));
  return min(round_up(ceil_div(pass.width, ceil_div(pass.width, widest)), kCacheLineBytes), pass.width);
}

template <class Key>
class BandFilter {
 public:
  BandFilter(const Filter& filter, const BoxPass& pass, int64_t strip_width)
      : order_(filter),
        pass_(pass),
        strip_width_(strip_width),
        pitch_(round_up(strip_width + pass.across.size() - 1, kLineKeys)),
        storage_(new Key[(min(pass.height, pass.down.size()) + 2) * pitch_ + kLineKeys]),
        prefix_(storage_.get() +
                -reinterpret_cast<uintptr_t>(storage_.get()) % kCacheLineBytes / sizeof(Key)) {}

  // Filters the band whose first result is at (top, left) of a plane.
  void run(const Key* plane, int64_t top, int64_t left, Key* output) {
    const auto [before, after] = pass_.down;
    const int64_t rows = min(pass_.height - top, pass_.down.size()),
                  width = min(pass_.width - left, strip_width_);
    // The keys of a row start with its halo. Those from `begin` to `end` lie inside the plane.
    const int64_t origin = left - pass_.across.before, length = width + pass_.across.size() - 1;
    const int64_t begin = max(-origin, 0), end = min(pass_.width - origin, length), count = end - begin;
    const auto row_at = [&](int64_t y) { return plane + y * pass_.width + origin + begin; };
    Key* const zeros = prefix_;
    std::fill_n(zeros, count, 0);

    // A window that starts above the plane has the suffix that starts at its first row. The suffixes that
    // start below the band's last window are only steps on the way, and share that window's memory.
    const auto suffix = [&](int64_t y) { return prefix_ + (2 + min(y - (top - before), rows - 1)) * pitch_; };
    const int64_t common = min(top + after, pass_.height - 1);
    for (int64_t y = common; y >= max(top - before, 0); --y)
      include(row_at(y), y == common ? zeros : suffix(y + 1), count, suffix(y));

    Key* const row = prefix_ + pitch_;
    for (int64_t y = top; y < top + rows; ++y) {
      std::fill(row, row + begin, 0), std::fill(row + end, row + length, 0);
      // The band's first window has no prefix, and there the common row changes nothing.
      extend_and_join(row_at(min(y + after, pass_.height - 1)), suffix(max(y - before, 0)), count,
                      row + begin);
      filter_across(row, width, output + y * pass_.width + left);
    }
  }

 private:
  static constexpr int kLineKeys = kCacheLineBytes / sizeof(Key);

  // `maxima` may be `keys` itself.
  void include(const Key* elements, const Key* keys, int64_t count, Key* maxima) const {
    const Order<Key> order = order_;
#pragma GCC ivdep
    for (int64_t x = 0; x < count; ++x) maxima[x] = max(keys[x], order(elements[x]));
  }

  void extend_and_join(const Key* elements, const Key* suffix, int64_t count, Key* __restrict maxima) const {
    const Order<Key> order = order_;
    Key* __restrict prefix = prefix_;
#pragma GCC ivdep
    for (int64_t x = 0; x < count; ++x) {
      prefix[x] = max(prefix[x], order(elements[x]));
      maxima[x] = max(prefix[x], suffix[x]);
    }
  }

  // The last step joins three windows, which is all that the usual side of 3 needs.
  void filter_across(Key* row, int64_t width, Key* __restrict results) const {
    const Order<Key> order = order_;
    const int64_t size = pass_.across.size();
    int64_t covered = 1;
    for (; 3 * covered < size; covered *= 2) lengthen_windows(row, width + size - 2 * covered, covered);
    const Key *middle = row + (size - covered) / 2, *last = row + size - covered;
    for (int64_t x = 0; x < width; ++x) results[x] = order.bits_of(max(max(row[x], middle[x]), last[x]));
  }

  const Order<Key> order_;
  const BoxPass pass_;
  const int64_t strip_width_, pitch_;
  const std::unique_ptr<Key[]> storage_;
  Key* const prefix_;  // After it come the row that is being filtered across, and then the suffixes.
};

}  // namespace

void filter_in_bands(const Filter& filter, const BoxPass& pass) {
  visit_width(width_of(filter.dtype), [&]<class Key>(Key) {
    const int64_t width = strip_width_for(pass, sizeof(Key)), height = pass.down.size();
    const int64_t strips = ceil_div(pass.width, width), bands = ceil_div(pass.height, height);
    const int64_t work = width * min(height, pass.height) * sizeof(Key) / 8;
    parallel_ranges(pass.planes * bands * strips, work, [&](int64_t begin, int64_t end) {
      BandFilter<Key> band_filter(filter, pass, width);
      for (int64_t index = begin; index < end; ++index) {
        const int64_t band = index / strips, start = band / bands * pass.height * pass.width;
        band_filter.run(static_cast<const Key*>(filter.input) + start, band % bands * height,
                        index % strips * width, static_cast<Key*>(filter.output) + start);
      }
    });
  });
}

}  // namespace gpuops::morphology
