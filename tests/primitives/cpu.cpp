// The probes of core/ and host/.
#include "core/digits.h"
#include "core/rows.h"
#include "host/sliding_window.h"
#include "probes.h"

namespace probes {
namespace {

void bit_field(Context&, const Arguments& a) {
  const BitField<uint16_t> field({DType(a.numbers[0]), a.numbers[1] != 0}, a.numbers[2], a.numbers[3]);
  for (int key = 0; key < 1 << 16; ++key) a.as<int64_t>(0)[key] = field(key);
}

void even_rows(Context&, const Arguments& a) {
  const EvenRows rows{a.numbers[0], a.numbers[1]};
  int64_t* found = a.as<int64_t>(0);
  found[0] = rows.elements(), found[1] = rows.start(rows.count - 1),
  found[2] = rows.start_around(a.numbers[2]);
}

void slide(Context&, const Arguments& a) {
  const Extent image{1, a.numbers[0], a.numbers[1]};
  const SlidingWindow window(image, {{1, a.numbers[2], a.numbers[3]}, a.as<uint8_t>(1), true});
  const PaddedLayout& layout = window.padding();
  std::vector<uint32_t> codes(layout.size(1));
  for (int64_t i = 0; i < image.size(); ++i)
    codes[layout.start_of(0, 1) + i / image.width * layout.row_pitch + i % image.width] =
        a.as<uint8_t>(0)[i] + 1;
  window.slide(codes.data(), 1, 256, Pairs{3 + 1}, a.as<int64_t>(2));
}

}  // namespace

Probes all_probes() { return {{"bit_field", bit_field}, {"even_rows", even_rows}, {"slide", slide}}; }

}  // namespace probes
