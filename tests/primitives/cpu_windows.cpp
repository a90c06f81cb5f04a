// The probe of the CPU's sliding window.
#include "host/sliding_window.h"
#include "probes.h"
#include "windows.h"

namespace probes {
namespace {

PROBE(slide) {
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
}  // namespace probes
