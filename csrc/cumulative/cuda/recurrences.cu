// The GPU's linear recurrences. Step t is the map h -> a[t] * h + b[t]. The scan composes those maps, and
// each result is the composed map of the line's initial state.
#include "cumulative/api.h"
#include "cumulative/cuda/floats.cuh"
#include "scan/cuda/kernels.cuh"

namespace gpuops::cumulative {
namespace {

// The map h -> scale * h + shift.
//
// A scale is a product of many factors, so in floats it may underflow to 0 or overflow, where a loop over the
// steps would do neither. It then stands for a number that is merely tiny or huge: the first keeps an
// infinite or NaN state, and the second keeps a state of 0. A true factor of 0 must forget any state, so the
// scale is then NaN, which marks every product that it enters.
template <class T>
struct alignas(2 * sizeof(T)) Affine {
  T scale, shift;

  Affine() = default;
  __device__ constexpr Affine(T scale, T shift) : scale(scale), shift(shift) {}

  template <class Other>
  __device__ explicit Affine(Affine<Other> other) : scale(other.scale), shift(other.shift) {}

  __device__ static Affine of_step(T a, T b) {
    if constexpr (std::is_integral_v<T>) {
      return {a, b};
    } else {
      return {a == 0 ? T(NAN) : a, isnan(a) ? a : b};
    }
  }

  __device__ T operator()(T state) const {
    if constexpr (std::is_integral_v<T>) {
      return scale * state + shift;
    } else {
      const T factor = isinf(state) ? copysign(T(1), scale) : scale;
      return isnan(scale) | (state == 0) ? shift : factor * state + shift;
    }
  }
};

struct Compose {
  static constexpr bool kCommutes = false;

  template <class Map>
  __device__ static constexpr Map identity() {
    return {1, 0};
  }

  template <class T>
  __device__ Affine<T> operator()(Affine<T> earlier, Affine<T> later) const {
    return {earlier.scale * later.scale, later(earlier.shift)};
  }
};

// An Operand in the order of scanning.
template <class T>
struct ScannedOperand {
  const T* data = nullptr;
  Strides strides = {};

  ScannedOperand() = default;

  ScannedOperand(const Operand& operand, const Scan& scan)
      : data(static_cast<const T*>(operand.data)), strides(operand.strides) {
    if (!data || !scan.is_reverse) return;
    data += (scan.outer - 1) * strides.outer + (scan.length - 1) * strides.length +
            (scan.inner - 1) * strides.inner;
    strides = {-strides.outer, -strides.length, -strides.inner};
  }

  // The strides of an operand that is not given are 0, so its lines are null too.
  __device__ const T* line(int64_t outer, int64_t inner) const {
    return data + outer * strides.outer + inner * strides.inner;
  }
};

template <class Value>
using Wide = std::conditional_t<std::is_integral_v<Value>, Value, double>;

template <class Stored>
struct RecurrenceTypes
    : scan::BasicTypes<Compose, Stored, Stored, Affine<ValueOf<Stored>>, Affine<Wide<ValueOf<Stored>>>> {
  static constexpr bool kMayBeRagged = false, kIsCostly = true;
  using Value = ValueOf<Stored>;
  template <class Map>
  using Of = scan::PlainTypes<Compose, Map>;

  struct Line {
    struct Element {
      Stored b, a;
    };

    Format<Stored> format;
    const Stored* factors;  // They are null if `a` is `constant`.
    int64_t stride;
    Value constant, initial;

    __device__ Element read(Stored b, int64_t position) const {
      return {b, factors ? __ldg(factors + position * stride) : Stored{}};
    }

    __device__ Affine<Value> lift(Element element) const {
      return Affine<Value>::of_step(factors ? format.widen(element.a) : constant, format.widen(element.b));
    }

    __device__ Stored lower(Affine<Value> map, int64_t) const { return format.narrow(map(initial)); }
  };

  Format<Stored> format;
  ScannedOperand<Stored> varying;
  ScannedOperand<Value> constants, initial;

  __device__ Line line(int64_t outer, int64_t inner) const {
    return {format, varying.line(outer, inner), varying.strides.length,
            constants.data ? *constants.line(outer, inner) : 0,
            initial.data ? *initial.line(outer, inner) : 0};
  }
};

struct Recurrences {
  const Recurrence& job;

  template <class F>
  void visit(const Scan& scan, F&& f) const {
    const auto with = [&]<class Stored>(Format<Stored> format) {
      RecurrenceTypes<Stored> types{{}, format};
      if (job.is_a_constant()) {
        types.constants = {job.a, scan};
      } else {
        types.varying = {job.a, scan};
      }
      types.initial = {job.initial, scan};
      f(types);
    };
    is_float(scan.input_dtype) ? visit_format(scan.input_dtype, with) : with(Format<uint64_t>{});
  }
};

void solve(Context& context, const Recurrence& job) {
  scan::scan_by_best_method(context, job.scan, Recurrences{job});
}

}  // namespace

GPUOPS_EXPORT(linear_recurrences, solve);

}  // namespace gpuops::cumulative
