// The GPU's running products.
//
// A parallel scan multiplies stretches from the middle of a line, and those can overflow where no result
// does. In [0, 10, 10, ...] that would give 0 times infinity. So a product of floats keeps its exponent
// apart, and only a result can overflow or underflow. The exception is a run of six or more subnormal
// factors, whose product may count as 0.
#include "cumulative/cuda/floats.cuh"
#include "cumulative/kinds.h"
#include "scan/cuda/kernels.cuh"

namespace gpuops::cumulative {
namespace {

// `mantissa * 2^exponent`. Multiplying two takes two instructions, and lets the mantissa drift away from 1.
template <class T>
struct alignas(2 * sizeof(T)) Scaled {
  using Bits = Unsigned<sizeof(T)>;
  static constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
  static constexpr int kBias = std::numeric_limits<T>::max_exponent - 1;

  T mantissa;
  std::make_signed_t<Bits> exponent;

  // Moves the mantissa's own exponent out of it, as frexp does in three times the instructions. Its magnitude
  // is then from 1 to 4, unless it was 0, subnormal, infinite or NaN.
  __device__ Scaled normalized() const {
    // The reciprocal of a greater power would not be a normal number.
    const Bits power = min(bit_cast<Bits>(mantissa) & bits_of_power(kBias + 1), bits_of_power(kBias - 1));
    return {mantissa * bit_cast<T>(bits_of_power(kBias) - power),
            exponent + int(power >> kFractionBits) - kBias};
  }

  // Two powers of 2 reach from the least subnormal number to infinity.
  __device__ T value() const {
    const int whole = clamp(exponent, 2 - 2 * kBias, 2 * kBias), half = whole >> 1;
    return mantissa * bit_cast<T>(bits_of_power(half)) * bit_cast<T>(bits_of_power(whole - half));
  }

  __device__ static Bits bits_of_power(int exponent) { return Bits(exponent + kBias) << kFractionBits; }
};

// The product of any number of factors. It is always normalized, and its exponent saturates.
template <class T>
struct LongProduct : Scaled<T> {
  LongProduct() = default;
  __device__ LongProduct(T mantissa, int exponent) : Scaled<T>{mantissa, exponent} {}

  __device__ explicit LongProduct(Scaled<T> product) : Scaled<T>(product.normalized()) {
    this->exponent = clamp(this->exponent, -(1 << 29), 1 << 29);
  }
};

struct MultiplyScaled {
  static constexpr bool kCommutes = true;

  template <class Product>
  __device__ static Product identity() {
    return {1, 0};
  }

  template <class T>
  __device__ static Scaled<T> settled(Scaled<T> product) {
    return product.normalized();
  }

  template <class Product>
  __device__ Product operator()(Product a, Product b) const {
    return Product(Scaled<decltype(a.mantissa)>{a.mantissa * b.mantissa, a.exponent + b.exponent});
  }
};

template <class Stored, class Value = ValueOf<Stored>>
struct ProductTypes : scan::BasicTypes<MultiplyScaled, Stored, Stored, Scaled<Value>, LongProduct<Value>> {
  static constexpr bool kIsCostly = true;
  template <class Carry>
  using Of = scan::PlainTypes<MultiplyScaled, Carry>;

  Format<Stored> format;

  __device__ Scaled<Value> lift(Stored element) const {
    return Scaled<Value>{format.widen(element), 0}.normalized();
  }
  __device__ Stored lower(Scaled<Value> product) const { return format.narrow(product.value()); }
};

struct Products {
  template <class F>
  static void visit(const Scan& scan, F&& f) {
    if (!is_float(scan.input_dtype)) return f(scan::PlainTypes<Multiply, uint64_t>{});
    visit_format(scan.input_dtype,
                 [&]<class Stored>(Format<Stored> format) { f(ProductTypes<Stored>{{}, format}); });
  }
};

}  // namespace

void scan_products(Context& context, const Scan& scan) {
  scan::scan_by_best_method(context, scan, Products{});
}

}  // namespace gpuops::cumulative
