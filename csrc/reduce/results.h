// Turns the finished States of a group into its row of the output.
#pragma once

#include "reduce/reducers.h"

namespace gpuops::reduce {

template <class Out, class Value>
GPUOPS_HD Out stored_as(Value value) {
  if constexpr (std::is_same_v<Out, Bool>) {
    return {value != 0};
  } else {
    return Out(value);
  }
}

// Writes `vectors` vectors of N results, from the element `first` of the output on. The group has `count`
// entries. The dtype is chosen at run time, once for all the vectors, which keeps it out of a kernel's
// template arguments.
template <class Reducer, int N, class State = typename Reducer::State>
GPUOPS_HD void write_results(const Reduction& job, int64_t first, const Vec<State, N>* states,
                             int64_t vectors, int64_t count) {
  using Value = typename Reducer::Value;
  const Output output = job.output;
  const Reducer reducer(job);
  if (count == 0 && output.start != Start::kFill) return;

  if constexpr (std::is_same_v<Reducer, LogSumExp<Value>>) {
    if (output.holds_shifted_sums) {
      auto* sums = reinterpret_cast<Vec<State, N>*>(static_cast<State*>(output.data) + first);
      for (int64_t vector = 0; vector < vectors; ++vector) sums[vector] = states[vector];
      return;
    }
  }
  if constexpr (std::is_same_v<Reducer, ArgExtreme<Value>>) {
    for (int64_t vector = 0; vector < vectors; ++vector) {
      Vec<int64_t, N> positions;
      GPUOPS_UNROLL
      for (int i = 0; i < N; ++i) positions[i] = states[vector][i].position;
      reinterpret_cast<Vec<int64_t, N>*>(output.positions + first)[vector] = positions;
    }
  }

  constexpr bool kIsFloatSum = std::is_floating_point_v<Value> && std::is_same_v<Reducer, Sum<Value>>;
  const bool includes_old = output.start == Start::kInclude, is_mean = job.op == Op::kMean;
  visit_dtype(output.dtype, [&]<class Out>(Out) {
    if constexpr (kIsFloat<Out> == std::is_floating_point_v<Value> && sizeof(Out) <= sizeof(Value)) {
      auto* results = reinterpret_cast<Vec<Out, N>*>(static_cast<Out*>(output.data) + first);
      const Out fill = bit_cast<Out>(Unsigned<sizeof(Out)>(output.fill));
      for (int64_t vector = 0; vector < vectors; ++vector) {
        Vec<Out, N> row{};
        if (includes_old) row = results[vector];
        GPUOPS_UNROLL
        for (int i = 0; i < N; ++i) {
          State state = states[vector][i];
          if constexpr (kIsFloatSum) state *= Value(output.scale);
          if (includes_old) state = reducer.add(state, Value(row[i]), kNoRow);
          if constexpr (kIsFloatSum) {
            if (is_mean) state /= Value(count + includes_old);
          }
          row[i] = count == 0 ? fill : stored_as<Out>(reducer.result(state));
        }
        results[vector] = row;
      }
    }
  });
}

// Whether a sum may start from zeros, with no need to know which groups have entries.
inline bool is_plain_sum(const Reduction& job) {
  const Output& output = job.output;
  return job.op == Op::kSum &&
         (output.start == Start::kFill ? output.fill == 0 : output.start == Start::kInclude);
}

}  // namespace gpuops::reduce
