// An extension as a user of release 0.1.0 could have written it. It includes every header of the shared
// layers and uses every name in them, except those in the namespaces `detail` and `pipeline`.
//
// It stands for code that we cannot edit: when it stops compiling, mend the headers.
#pragma once

#include "core/bin_rule.h"
#include "core/common.h"
#include "core/context.h"
#include "core/dtype.h"
#include "core/key_order.h"
#include "core/range.h"

// Users do this, so a new name in gpuops must not make their calls ambiguous.
using namespace gpuops;

namespace user {

struct FloatRows {
  const float* values;
  int64_t rows, length;
};

void count_in_bins(Context& context, FloatRows input, Bounds bounds, int bins, int32_t* counts);
void add_up_rows(Context& context, const int32_t* input, int64_t rows, int64_t length, int32_t* sums);

// What the small functions that have no operator of their own did.
struct Verdict {
  int64_t checks, failed_line;
};

#define EXPECT(...) (++verdict.checks, verdict.failed_line = (__VA_ARGS__) ? verdict.failed_line : __LINE__)

void check_backend(Context& context, Verdict* verdict);

GPUOPS_COLD static int out_of_line(int value) { return value + 1; }

GPUOPS_HD void check_common(Verdict& verdict) {
  EXPECT(gpuops::min(2, 3) == 2 && gpuops::max(2, 3) == 3 && gpuops::clamp(9, 1, 4) == 4);
  EXPECT(ceil_div(7, 2) == 4 && round_up(7, 4) == 8 && out_of_line(1) == 2);
  EXPECT(bit_cast<Unsigned<4>>(1.0f) == 0x3f800000);
  FullVec<int32_t> vector{{1, 2, 3, 4}};
  EXPECT(vector[2] == vector.elements[2] && Vec<float, 2>::kSize == 2 && is_aligned(&vector, kVectorBytes));
  EXPECT(sizeof(Unit<16>) == 16 && sizeof(Register<uint8_t>) == 4);
  visit_flag(true, [&](auto flag) { EXPECT(decltype(flag)::value); });
}

GPUOPS_HD void check_dtypes(Verdict& verdict) {
  constexpr DType kAll[] = {DType::kBool,   DType::kUInt8,   DType::kUInt16,   DType::kUInt32,
                            DType::kUInt64, DType::kInt8,    DType::kInt16,    DType::kInt32,
                            DType::kInt64,  DType::kFloat16, DType::kBFloat16, DType::kFloat32,
                            DType::kFloat64};
  int bytes = 0, floats = 0, signed_integers = 0;
  for (const DType dtype : kAll) {
    bytes += width_of(dtype), floats += is_float(dtype), signed_integers += is_signed_integer(dtype);
  }
  EXPECT(bytes == 47 && floats == 4 && signed_integers == 4);
  EXPECT(int(Bool{7}) == 1 && Float16(1.5f).bits == 0x3e00 && float(BFloat16(1.5f)) == 1.5f);
  EXPECT(visit_dtype(DType::kFloat16, []<class T>(T) { return kIsFloat<T> && kIsHalfFloat<T>; }));
  const int16_t shorts[] = {5, -6};
  EXPECT(decode<float>(DType::kInt8, 0xff) == -1 && read_as<int>(DType::kInt16, shorts, 1) == -6);
}

GPUOPS_HD void check_bins(Verdict& verdict) {
  const EvenBins<EdgeOf<float>> even(Range{0, 8}, 4);
  EXPECT(even(8) == 3 && even(9) == kNoBin && even.edge(1) == 2 && even.contains(0) && even.is_regular());
  EXPECT(even.regular_bin(3) == 1 && even.searched_bin(even, 5) == 2 && even.guess(2) == even.kNearEdge);
  const double edges[] = {0, 1, 10};
  EXPECT(GivenBins(edges, 2)(3) == 1 && search_edges(0.5, 2, 1, [&](int i) { return edges[i]; }) == 0);
  EXPECT(IdBins{kMaxBins}(7) == 7 && IdBins{3}(-1) == kNoBin && has_float_edges(DType::kFloat16));
  static_assert(std::is_same_v<decltype(kIsFloat64Cheap), const bool>);

  Extremes<float> seen;
  seen.add(2), seen.add(INFINITY), seen.merge({-1, 0});
  const SharedExtremes shared = SharedExtremes::of(seen);
  const Bounds bounds{NAN, 5, &shared};
  EXPECT(is_finite(seen.greatest) && seen.least == -1 && shared.range().high == 2);
  EXPECT(bounds.needs_data() && bounds.of_row(0).low == -1 && bounds.of_row(0).high == 5);
}

GPUOPS_HD void check_core(Verdict& verdict) {
  check_common(verdict);
  check_dtypes(verdict);
  check_bins(verdict);
}

}  // namespace user
