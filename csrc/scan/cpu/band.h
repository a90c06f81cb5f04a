// The inner loops of the CPU's scans. They walk down a band: one column, or several that lie side by side.
//
// A result is the line's result before the piece, its `start`, combined with the piece's own running total.
#pragma once

#include <algorithm>
#include <utility>

#include "scan/cpu/halves.h"
#include "scan/cpu/tuning.h"
#include "scan/types.h"

namespace gpuops::scan {

// The start of a line's first piece. Unlike the identity, it costs no call of the operator.
struct NoStart {};

// Neighbouring columns, from some row on. In reverse, the steps are negative.
template <class Types>
struct Band {
  using Op = typename Types::Op;
  using In = typename Types::In;
  using Out = typename Types::Out;
  using Carry = typename Types::Carry;

  const In* input;
  Out* output;
  int64_t input_step, output_step, column_stride, columns;
  [[no_unique_address]] Types types;

  Band from(int64_t row, int64_t column = 0) const {
    return {input + row * input_step + column * column_stride,
            output + row * output_step + column,
            input_step,
            output_step,
            column_stride,
            columns,
            types};
  }

  // Scans the first column, and returns the result after its last row.
  template <bool kIsExclusive, class Start>
  Carry write_column(int64_t rows, Start start) const {
    if constexpr (kIsHalfFloat<In>) {
      if (rows >= tuning::kLeastConvertedTogether) return write_column_of_halves<kIsExclusive>(rows, start);
    }
    if constexpr (Types::kLiftsInBatches) {
      if (rows >= tuning::kLeastConvertedTogether && input_step == output_step) {
        if (input_step == 1) return write_in_batches<kIsExclusive, 1>(rows, start);
        if (input_step == -1) return write_in_batches<kIsExclusive, -1>(rows, start);
      }
    }
    Carry running = identity<Op, Carry>();
#pragma GCC unroll 4
    for (int64_t row = 0; row < rows; ++row)
      output[row * output_step] = advance<kIsExclusive>(start, running, input[row * input_step]);
    return combine(start, running);
  }

  // The loops that lift and lower are vectorised, and leave the scan itself only the operator.
  template <bool kIsExclusive, int kStep, class Start>
  Carry write_in_batches(int64_t rows, Start start) const {
    const Band self = *this;  // No store can change this copy.
    Carry running = identity<Op, Carry>();
    for (int64_t row = 0; row < rows; row += tuning::kLiftedAtOnce) {
      const int size = min(rows - row, tuning::kLiftedAtOnce);
      Carry lifted[tuning::kLiftedAtOnce];
      for (int i = 0; i < size; ++i) lifted[i] = self.types.lift(self.input[(row + i) * kStep]);
#pragma GCC unroll 4
      for (int i = 0; i < size; ++i) {
        const Carry before = std::exchange(running, combine(running, lifted[i]));
        lifted[i] = kIsExclusive ? before : running;
      }
      for (int i = 0; i < size; ++i)
        self.output[(row + i) * kStep] = self.types.lower(combine(start, lifted[i]));
    }
    return combine(start, running);
  }

  // Converting 16-bit floats takes several instructions each way, which are vectorised apart from the scan.
  template <bool kIsExclusive, class Start>
  Carry write_column_of_halves(int64_t rows, Start start) const {
    Carry running = identity<Op, Carry>();
    for (int64_t row = 0; row < rows; row += kHalvesInBatch) {
      const Band at = from(row);
      const int size = min(rows - row, kHalvesInBatch);
      float wide[kHalvesInBatch];
      widen(at.input, input_step, size, wide);
      for (int i = 0; i < size; ++i) wide[i] = advance<kIsExclusive, float>(start, running, wide[i]);
      narrow(wide, size, at.output, output_step);
    }
    return combine(start, running);
  }

  template <bool kIsExclusive>
  void write_row_of_halves(const Carry* starts, Carry* running) const {
    for (int64_t first = 0; first < columns; first += kHalvesInBatch) {
      const int size = min(columns - first, kHalvesInBatch);
      float wide[kHalvesInBatch];
      widen(input + first * column_stride, column_stride, size, wide);
      for (int i = 0; i < size; ++i)
        wide[i] = advance<kIsExclusive, float>(starts[first + i], running[first + i], wide[i]);
      narrow(wide, size, output + first, 1);
    }
  }

  // Scans all the columns, and moves `starts` on to the results after the last row.
  template <bool kIsExclusive>
  void write(int64_t rows, Carry* starts) const {
    if (columns < tuning::kLeastBandColumns) {
      for (int64_t column = 0; column < columns; ++column)
        starts[column] = from(0, column).template write_column<kIsExclusive>(rows, starts[column]);
      return;
    }
    Carry running[tuning::kBandColumns];
    std::fill_n(running, columns, identity<Op, Carry>());
    for (int64_t row = 0; row < rows; ++row) {
      const Band at = from(row);
      if constexpr (kIsHalfFloat<In>) {
        if (columns >= tuning::kLeastConvertedTogether) {
          at.template write_row_of_halves<kIsExclusive>(starts, running);
          continue;
        }
      }
#pragma GCC ivdep
      for (int64_t column = 0; column < columns; ++column)
        at.output[column] =
            advance<kIsExclusive>(starts[column], running[column], at.input[column * column_stride]);
    }
    for (int64_t column = 0; column < columns; ++column)
      starts[column] = combine(starts[column], running[column]);
  }

  // Combines each column into its total, in the order of `write`.
  void reduce_into(Carry* totals, int64_t rows) const {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column)
        totals[column] = combine(totals[column], Carry(types.lift(*from(row, column).input)));
    }
  }

  static Carry combine(Carry earlier, Carry later) { return Op{}(earlier, later); }
  static Carry combine(NoStart, Carry later) { return later; }

  // Takes one element into `running`, and returns the result for that element.
  template <bool kIsExclusive, class Result = Out, class Start, class Element>
  Result advance(Start start, Carry& running, Element element) const {
    const Carry before = std::exchange(running, combine(running, Carry(types.lift(element))));
    return Result(types.lower(typename Types::Base(combine(start, kIsExclusive ? before : running))));
  }
};

// Combines each of several columns into its total. In one column each step would wait for the step before.
template <int kAbreast, class Types, class In, class Carry>
void reduce_abreast(Types types, const In* const* columns, int64_t step, int64_t rows, Carry* totals) {
  if constexpr (kIsHalfFloat<In>) {
    float wide[kAbreast][kHalvesInBatch];
    const float* widened[kAbreast];
    for (int64_t row = 0; row < rows; row += kHalvesInBatch) {
      const int size = min(rows - row, kHalvesInBatch);
      for (int k = 0; k < kAbreast; ++k)
        widen(columns[k] + row * step, step, size, wide[k]), widened[k] = wide[k];
      reduce_abreast<kAbreast>(types, widened, 1, size, totals);
    }
  } else {
    for (int64_t row = 0; row < rows; ++row) {
      for (int k = 0; k < kAbreast; ++k)
        totals[k] = typename Types::Op{}(totals[k], Carry(types.lift(columns[k][row * step])));
    }
  }
}

}  // namespace gpuops::scan
