// The CPU's linear recurrences, and its running extremes with their positions.
//
// Both carry a state from each element of a line to the next. Regrouping those steps would double the work,
// so threads share out whole lines.
#include "cumulative/extremes.h"
#include "host/threads.h"
#include "scan/cpu/tuning.h"

namespace gpuops::cumulative {
namespace {

// Where an element is: its index in each of the three dimensions, and in the flat array.
struct Place {
  int64_t outer, position, inner, flat;

  int64_t offset(const Strides& strides) const {
    return outer * strides.outer + position * strides.length + inner * strides.inner;
  }
};

// Gives each line the state `start(place of its first element)`, and then calls `step(state, place)` for each
// element in turn. Neighbouring columns advance together, so that memory is read in order.
template <class Start, class Step>
void walk_lines(const Scan& scan, Start start, Step step) {
  using namespace scan::tuning;
  const int64_t shares = ceil_div<int64_t>(thread_count(), scan.outer);
  const int64_t width = clamp(ceil_div(scan.inner, shares), kLeastColumnsOfThread, kBandColumns);
  const int64_t bands = ceil_div(scan.inner, width);
  const int64_t first = scan.is_reverse ? scan.length - 1 : 0, direction = scan.is_reverse ? -1 : 1;
  parallel_ranges(scan.outer * bands, scan.length * min(width, scan.inner), [&](int64_t task, int64_t end) {
    const Step own_step = step;  // No store can change this copy.
    const int64_t length = scan.length, inner = scan.inner;
    for (; task < end && inner == 1; ++task) {
      auto state = start(Place{task, first, 0, task * length + first});
      for (int64_t i = 0, at = first; i < length; ++i, at += direction)
        own_step(state, Place{task, at, 0, task * length + at});
    }
    for (; task < end; ++task) {
      const int64_t outer = task / bands, begin = task % bands * width, columns = min(width, inner - begin);
      const auto place = [&](int64_t at, int64_t column) {
        return Place{outer, at, begin + column, (outer * length + at) * inner + begin + column};
      };
      decltype(start(Place{})) states[kBandColumns];
      for (int64_t column = 0; column < columns; ++column) states[column] = start(place(first, column));
      for (int64_t i = 0, at = first; i < length; ++i, at += direction) {
#pragma GCC ivdep
        for (int64_t column = 0; column < columns; ++column) own_step(states[column], place(at, column));
      }
    }
  });
}

// `T` is the type of `b`, `Given` that of the initial states, and `Factor` that of `a`.
template <class T, class Given, class Factor>
void solve_as(const Recurrence& job) {
  using State = std::conditional_t<kIsFloat<T>, double, T>;
  const auto* initial = static_cast<const Given*>(job.initial.data);
  const auto* a = static_cast<const Factor*>(job.a.data);
  const auto* b = static_cast<const T*>(job.scan.input);
  auto* h = static_cast<T*>(job.scan.output);
  walk_lines(
      job.scan, [&](Place place) { return initial ? State(initial[place.offset(job.initial.strides)]) : 0; },
      [=, strides = job.a.strides](State& state, Place place) {
        const State factor = a[place.offset(strides)], term = b[place.flat];
        state = factor == 0 ? term : factor * state + term;
        h[place.flat] = T(state);
      });
}

void solve(Context&, const Recurrence& job) {
  visit_dtype(job.scan.input_dtype, [&]<class T>(T) {
    if constexpr (kIsHalfFloat<T>) {
      job.is_a_constant() ? solve_as<T, float, float>(job) : solve_as<T, float, T>(job);
    } else if constexpr (kIsFloat<T>) {
      solve_as<T, T, T>(job);
    } else if constexpr (std::is_same_v<T, int64_t>) {
      solve_as<uint64_t, uint64_t, uint64_t>(job);
    }
  });
}

template <class Bits>
void find_extremes_as(const ArgScan& job) {
  struct Best {
    Bits key, bits;
    uint32_t position;
  };
  const KeyOrder<Bits> order(job.scan.input_dtype, false);
  const Bits flip = job.is_min ? reversing_bits<Bits>(job.scan.input_dtype) : 0;
  const auto* input = static_cast<const Bits*>(job.scan.input);
  auto* values = static_cast<Bits*>(job.values);
  auto* positions = static_cast<int64_t*>(job.scan.output);
  walk_lines(
      job.scan, [](Place) { return Best{}; },
      [=](Best& best, Place place) {
        const Bits bits = input[place.flat], key = order(bits ^ flip);
        const bool wins = key >= best.key;
        best = {max(key, best.key), wins ? bits : best.bits, wins ? uint32_t(place.position) : best.position};
        values[place.flat] = best.bits, positions[place.flat] = best.position;
      });
}

void find_extremes(Context&, const ArgScan& job) {
  width_of(job.scan.input_dtype) == 4 ? find_extremes_as<uint32_t>(job) : find_extremes_as<uint64_t>(job);
}

}  // namespace

GPUOPS_EXPORT(linear_recurrences, solve);
GPUOPS_EXPORT(arg_scans, find_extremes);

}  // namespace gpuops::cumulative
