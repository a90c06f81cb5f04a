// The arithmetic of each reduction, which the CPU and CUDA kernels share.
//
// A reducer folds the Values of a run of entries into a State. It can merge the States of neighbouring runs,
// so a kernel may cut a group wherever it likes. Its members are:
//
//   identity()                   the State of no entries
//   add(state, value, position)  the State with one more entry, which comes after the others
//   merge(earlier, later)        the State of two runs together
//   result(state)                the Value to store
#pragma once

#include "core/binary_ops.h"
#include "reduce/api.h"

namespace gpuops::reduce {

// Integers wrap around, which signed ones do not promise in C++.
template <class Combine, class Value>
GPUOPS_HD Value wrapping(Value a, Value b) {
  using Word = std::conditional_t<std::is_integral_v<Value>, uint64_t, Value>;
  return Value(Combine{}(Word(a), Word(b)));
}

template <class V, class Combine>
struct Arithmetic {
  using Value = V;
  using State = V;

  GPUOPS_HD explicit Arithmetic(const Reduction&) {}
  GPUOPS_HD State identity() const { return Combine::template identity<State>(); }
  GPUOPS_HD State add(State state, Value value, int64_t) const { return merge(state, value); }
  GPUOPS_HD State merge(State earlier, State later) const { return wrapping<Combine>(earlier, later); }
  GPUOPS_HD Value result(State state) const { return state; }
};

template <class Value>
using Sum = Arithmetic<Value, Add>;

template <class Value>
using Product = Arithmetic<Value, Multiply>;

// Turns every search for an extreme into one for a signed maximum, so that one kernel serves them all. It
// reverses the order for a minimum, and shifts that of uint64. Applying it twice restores a value.
template <class Value>
class Orientation {
 public:
  GPUOPS_HD explicit Orientation(const Reduction& job) {
    constexpr Bits kSign = Bits(1) << (8 * sizeof(Bits) - 1);
    flip_ = job.op != Op::kMin ? 0 : std::is_integral_v<Value> ? ~Bits(0) : kSign;
    if (job.output.dtype == DType::kUInt64) flip_ ^= kSign;
  }

  GPUOPS_HD Value operator()(Value value) const { return bit_cast<Value>(bit_cast<Bits>(value) ^ flip_); }

 private:
  using Bits = Unsigned<sizeof(Value)>;
  Bits flip_;
};

template <class V>
struct Extreme {
  using Value = V;
  using State = V;

  Orientation<Value> orient;

  GPUOPS_HD explicit Extreme(const Reduction& job) : orient(job) {}
  GPUOPS_HD State identity() const { return Maximum::identity<State>(); }
  GPUOPS_HD State add(State state, Value value, int64_t) const { return merge(state, orient(value)); }
  GPUOPS_HD State merge(State earlier, State later) const { return Maximum{}(earlier, later); }
  GPUOPS_HD Value result(State state) const { return orient(state); }
};

// An extreme, with the position of the first entry that has it. A NaN beats every number.
template <class V>
struct ArgExtreme {
  using Value = V;
  struct State {
    Value best;
    int64_t position;
  };

  Orientation<Value> orient;

  GPUOPS_HD explicit ArgExtreme(const Reduction& job) : orient(job) {}
  GPUOPS_HD State identity() const { return {Maximum::identity<Value>(), kNoRow}; }
  GPUOPS_HD State add(State state, Value value, int64_t position) const {
    return merge(state, {orient(value), position});
  }
  GPUOPS_HD State merge(State earlier, State later) const {
    const bool is_better = !(later.best <= earlier.best) & (earlier.best == earlier.best);
    return is_better | (earlier.position < 0) ? later : earlier;
  }
  GPUOPS_HD Value result(State state) const { return orient(state.best); }
};

// The sum of exp(value) is `exp(greatest) * sum`. Keeping the two apart avoids overflow, and takes one
// exponential for each entry.
template <class Value>
struct ShiftedSum {
  Value greatest, sum;

  GPUOPS_HD Value softmax(Value value, bool is_log) const {
    // An infinite entry makes its whole group NaN, as it does in torch.
    const Value shifted = value - greatest + (greatest - greatest);
    return is_log ? shifted - std::log(sum) : std::exp(shifted) / sum;
  }
};

template <class V>
struct LogSumExp {
  using Value = V;
  using State = ShiftedSum<V>;

  GPUOPS_HD explicit LogSumExp(const Reduction&) {}
  GPUOPS_HD State identity() const { return {Maximum::identity<Value>(), 0}; }
  GPUOPS_HD State add(State state, Value value, int64_t) const { return merge(state, {value, 1}); }
  GPUOPS_HD State merge(State a, State b) const {
    // The difference of two equal infinities would be NaN.
    const Value ratio = a.greatest == b.greatest ? 1 : std::exp(-std::abs(a.greatest - b.greatest));
    return a.greatest < b.greatest ? State{b.greatest, a.sum * ratio + b.sum}
                                   : State{a.greatest, b.sum * ratio + a.sum};
  }
  GPUOPS_HD Value result(State state) const { return state.greatest + std::log(state.sum); }
};

// Calls `f.operator()<Reducer>()` with the job's reducer on this type of Value.
template <class Value, class F>
void visit_reducer(const Reduction& job, F&& f) {
  if (job.op == Op::kSum || job.op == Op::kMean) return f.template operator()<Sum<Value>>();
  if (job.op == Op::kProduct) return f.template operator()<Product<Value>>();
  if (job.output.positions) return f.template operator()<ArgExtreme<Value>>();
  if (job.op != Op::kLogSumExp) return f.template operator()<Extreme<Value>>();
  if constexpr (std::is_floating_point_v<Value>) f.template operator()<LogSumExp<Value>>();
}

}  // namespace gpuops::reduce
