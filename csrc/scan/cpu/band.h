// The inner loops of the CPU's scans. They walk down a band: one column, or several that lie side by side.
//
// A result is the line's result before the piece, its `start`, combined with the piece's own running total.
#pragma once

#include <algorithm>
#include <cstdlib>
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
      if (columns == 1 && rows >= tuning::kLeastConvertedTogether && std::abs(output_step) == 1) {
        Carry result;
        return write_in_batches<kIsExclusive, 1>(rows, &start, &result), result;
      }
    }
    // Integers do not round, so their running total may begin at `start`, which saves a step for each.
    if constexpr (std::is_integral_v<Carry> && std::is_same_v<Start, Carry>) {
      return write_in_turn<kIsExclusive>(rows, NoStart{}, start);
    } else {
      return write_in_turn<kIsExclusive>(rows, start, identity<Op, Carry>());
    }
  }

  template <bool kIsExclusive, class Start>
  Carry write_in_turn(int64_t rows, Start start, Carry running) const {
    int64_t row = 0;
    if constexpr (requires { requires Types::kPairsAreExact; }) {
      // Each step waits for the one before. Combining two elements first halves the number of those steps.
      // It changes how floats round, so their columns are left out: threads decide which of those come here.
      const bool may_pair = std::is_integral_v<Carry> || std::abs(output_step) == 1;
      for (; may_pair && row + 1 < rows; row += 2) {
        const Carry first = input[row * input_step], second = input[(row + 1) * input_step];
        Carry between = std::exchange(running, combine(running, combine(first, second)));
        output[row * output_step] = advance<kIsExclusive>(start, between, first);
        output[(row + 1) * output_step] = Out(combine(start, kIsExclusive ? between : running));
      }
    }
#pragma GCC unroll 4
    for (; row < rows; ++row)
      output[row * output_step] = advance<kIsExclusive>(start, running, input[row * input_step]);
    return combine(start, running);
  }

  static constexpr int64_t least_band_columns() {
    if constexpr (requires { Types::kLeastBandColumns; }) return Types::kLeastBandColumns;
    return tuning::kLeastBandColumns;
  }

  // Up to this many columns, a dense band is scanned in batches. With 0 it never is.
  static constexpr int kMostBatchedColumns = kIsHalfFloat<In>         ? tuning::kLeastConvertedTogether - 1
                                             : Types::kLiftsInBatches ? tuning::kMostLiftedColumns
                                                                      : 0;

  // Whether the rows lie back to back, in the input and in the output.
  bool is_dense() const {
    return input_step == output_step && std::abs(input_step) == columns &&
           (columns == 1 || column_stride == 1);
  }

  // Scans a dense band of up to kMostColumns, or a lone column whose input has any stride. The loops that
  // lift and lower run over whole rows and are vectorised, which leaves the scan itself only the operator.
  template <bool kIsExclusive, int kMostColumns, class Start>
  void write_in_batches(int64_t rows, const Start* starts, Carry* results) const {
    const Band self = *this;  // No store can change this copy.
    const int width = kMostColumns == 1 ? 1 : columns, step = output_step,
              at_once = tuning::kLiftedAtOnce / width;
    Carry totals[kMostColumns], lifted[tuning::kLiftedAtOnce];
    std::fill_n(totals, width, identity<Op, Carry>());
    for (int64_t row = 0; row < rows; row += at_once) {
      const int size = min(rows - row, at_once) * width, first = step < 0 ? size - width : 0;
      const int64_t lowest = row * step - first;
      const auto lift = [&](int64_t stride) {
        self.lift_batch(self.input + lowest * stride, stride, size, lifted);
      };
      kMostColumns > 1 || self.input_step == step ? lift(1) : lift(self.input_step * step);
      if constexpr (kMostColumns == 1 && std::is_same_v<Op, Maximum>) {
        // A running maximum soon stops changing, and then a batch needs no scan.
        Carry greatest = totals[0];
        for (int i = 0; i < size; ++i) greatest = max(greatest, lifted[i]);
        if (greatest == totals[0]) {
          std::fill_n(self.output + lowest, size, self.types.lower(combine(starts[0], greatest)));
          continue;
        }
      }
      for (int column = 0; column < width; ++column) {
        const Start start = starts[column];
        Carry running = totals[column];
#pragma GCC unroll 4
        for (int done = 0, i = first + column; done < size; done += width, i += step) {
          const Carry before = std::exchange(running, combine(running, lifted[i]));
          lifted[i] = combine(start, kIsExclusive ? before : running);
        }
        totals[column] = running;
      }
      self.lower_batch(lifted, size, self.output + lowest);
    }
    for (int column = 0; column < width; ++column) results[column] = combine(starts[column], totals[column]);
  }

  void lift_batch(const In* from, int64_t stride, int size, Carry* lifted) const {
    if constexpr (kIsHalfFloat<In>) {
      static_assert(tuning::kLiftedAtOnce <= kHalvesInBatch);
      float wide[kHalvesInBatch];
      widen(from, stride, size, wide);
      for (int i = 0; i < size; ++i) lifted[i] = Carry(types.lift(wide[i]));
    } else {
      for (int i = 0; i < size; ++i) lifted[i] = types.lift(from[i * stride]);
    }
  }

  void lower_batch(const Carry* lifted, int size, Out* to) const {
    if constexpr (kIsHalfFloat<In>) {
      float wide[kHalvesInBatch];
      for (int i = 0; i < size; ++i) wide[i] = float(types.lower(typename Types::Base(lifted[i])));
      convert(wide, size, to);
    } else {
      for (int i = 0; i < size; ++i) to[i] = Out(types.lower(lifted[i]));
    }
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
    if constexpr (kMostBatchedColumns > 0) {
      if (columns > 1 && columns <= kMostBatchedColumns && is_dense())
        return write_in_batches<kIsExclusive, kMostBatchedColumns>(rows, starts, starts);
    }
    if (columns < least_band_columns()) {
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
