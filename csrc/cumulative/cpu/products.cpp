// The CPU's running products.
#include "cumulative/kinds.h"
#include "scan/cpu/dispatch.h"

namespace gpuops::cumulative {
namespace {

// The product of a piece from the middle of a line could overflow where no result does, so a line of floats
// is never cut.
template <class Float>
struct ProductTypes : scan::BasicTypes<Multiply, Float, Float, double> {
  static constexpr bool kMayRegroup = false;
  // A double holds the product of two floats with no rounding and no overflow.
  static constexpr bool kPairsAreExact = std::is_same_v<Float, float>;
  template <class Element>
  using Of = ProductTypes<Element>;
};

// AVX2 cannot multiply 64-bit integers, so a narrow band would only add a trip through memory to each step.
struct IntegerProductTypes : scan::PlainTypes<Multiply, uint64_t> {
  static constexpr int kLeastBandColumns = 8;
  static constexpr bool kPairsAreExact = true;
};

struct Products {
  template <class F>
  static void visit(const Scan& scan, F&& f) {
    visit_dtype(scan.input_dtype, [&]<class T>(T) {
      if constexpr (kIsFloat<T>) f(ProductTypes<T>{});
      if constexpr (std::is_same_v<T, int64_t>) f(IntegerProductTypes{});
    });
  }
};

}  // namespace

void scan_products(Context& context, const Scan& scan) {
  scan::scan_by_best_method(context, scan, Products{});
}

}  // namespace gpuops::cumulative
