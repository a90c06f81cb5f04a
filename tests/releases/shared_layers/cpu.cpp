// Uses host/.
#include <algorithm>
#include <numeric>

#include "host/extremes.h"
#include "host/simd.h"
#include "host/threads.h"
#include "work.h"

#if defined(__x86_64__) && !defined(GPUOPS_AVX2)
#error "host/simd.h defines GPUOPS_AVX2"
#endif

namespace user {

void count_in_bins(Context& context, FloatRows input, Bounds bounds, int bins, int32_t* counts) {
  SharedExtremes* found = context.scratch<SharedExtremes>(input.rows);
  bounds.found = found;
  std::fill_n(counts, input.rows * bins, 0);
  parallel_each(input.rows, input.length, [&](int64_t row) {
    const float* values = input.values + row * input.length;
    found[row] = SharedExtremes::of(extremes_of(values, input.length));
    const EvenBins<float> bin_of(bounds.of_row(row), bins);
    for (int64_t i = 0; i < input.length; ++i) {
      if (const int bin = bin_of(values[i]); bin != kNoBin) ++counts[row * bins + bin];
    }
  });
}

void add_up_rows(Context&, const int32_t* input, int64_t rows, int64_t length, int32_t* sums) {
  parallel_ranges(rows, length, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row)
      std::partial_sum(input + row * length, input + (row + 1) * length, sums + row * length);
  });
}

void check_backend(Context& context, Verdict* result) {
  Verdict& verdict = *result;
  with_best_isa([&] { check_core(verdict); });
  EXPECT(context.stream == nullptr && part_start(10, 3, 1) == 4);
  EXPECT(threads_for(1) == 1 && threads_for(kGrain << 20) == thread_count());
  static_assert(std::is_same_v<decltype(has_avx2()), bool>);
}

}  // namespace user
