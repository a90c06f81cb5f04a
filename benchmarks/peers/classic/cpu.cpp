// The per-pixel entropy on the CPU, with its rows shared out by OpenMP.
#include <algorithm>
#include <cmath>

#include "classic.h"

namespace classic {

void openmp_entropy(const uint8_t* image, int height, int width, float* result) {
  constexpr int kLevels = 16, kRadius = 2, kArea = 25;
  float logarithms[kArea + 1] = {};
  for (int n = 1; n <= kArea; ++n) logarithms[n] = std::log2(n);

#pragma omp parallel for
  for (int y = 0; y < height; ++y) {
    const int top = std::max(y - kRadius, 0), bottom = std::min(y + kRadius + 1, height);
    for (int x = 0; x < width; ++x) {
      const int left = std::max(x - kRadius, 0), right = std::min(x + kRadius + 1, width);
      int counters[kLevels] = {};
      for (int row = top; row < bottom; ++row)
        for (int column = left; column < right; ++column) ++counters[image[row * width + column]];
      float sum = 0;
      for (const int n : counters) sum += n * logarithms[n];
      const int area = (bottom - top) * (right - left);
      result[y * width + x] = logarithms[area] - sum / area;
    }
  }
}

}  // namespace classic
