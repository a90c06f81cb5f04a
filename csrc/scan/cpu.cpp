// Prefix sums on the CPU.
//
// Long lines are cut into pieces of a fixed length, so the order of additions does not depend on the number
// of threads. A sum is the last one of the piece before, plus the piece's own. A thread that starts within a
// line needs the totals of the earlier pieces, so all threads find those first.
#include <utility>

#include "host/threads.h"
#include "scan/cpu_halves.h"
#include "scan/cpu_lines.h"

namespace gpuops::scan {
namespace {

constexpr int64_t kPieceElements = 1 << 15;
constexpr int64_t kLeastPieceLength = 256;
constexpr int64_t kEnoughLines = 16;      // Or bands, to occupy the threads without cutting.
constexpr int64_t kBandColumns = 1024;    // Whose running sums stay in L1.
constexpr int64_t kLeastBandColumns = 4;  // Fewer go quicker one by one, with the sum in a register.
constexpr int64_t kLeastSharedLine = 6 * kPieceElements;  // Threads gain too little to repay its totals.
constexpr int64_t kLeastConvertedTogether = 16;
constexpr int kConvertedAtOnce = 2048;

int64_t piece_length(const Sums& sums) {
  const int64_t length = max(kPieceElements / sums.inner, kLeastPieceLength);
  const bool are_few = sums.outer * ceil_div(sums.inner, kBandColumns) < kEnoughLines;
  if (length < sums.length && prefers("scan.in_pieces", are_few)) return length;
  settle_for("scan.whole");
  return sums.length;
}

// Neighbouring columns, from some row on. In reverse, the steps are negative.
template <class Types>
struct Band {
  using In = typename Types::In;
  using Out = typename Types::Out;
  using Carry = typename Types::Carry;

  const In* input;
  Out* output;
  int64_t input_step, output_step, column_stride, columns;

  Band from(int64_t row, int64_t column = 0) const {
    return {input + row * input_step + column * column_stride,
            output + row * output_step + column,
            input_step,
            output_step,
            column_stride,
            columns};
  }

  // Of the first column. Gives the sum after the last row.
  template <bool kIsExclusive, class Start>
  Carry write_column(int64_t rows, Start start) const {
    if constexpr (kIsHalfFloat<In>) {
      if (rows >= kLeastConvertedTogether) return write_column_of_halves<kIsExclusive>(rows, start);
    }
    Carry running = 0;
#pragma GCC unroll 4
    for (int64_t row = 0; row < rows; ++row)
      output[row * output_step] = advance<kIsExclusive>(start, running, input[row * input_step]);
    return start + running;
  }

  // Converting 16-bit floats takes several instructions each way, which are vectorised apart from the sum.
  template <bool kIsExclusive, class Start>
  Carry write_column_of_halves(int64_t rows, Start start) const {
    Carry running = 0;
    for (int64_t row = 0; row < rows; row += kHalvesInBatch) {
      const Band at = from(row);
      const int size = min(rows - row, kHalvesInBatch);
      float wide[kHalvesInBatch];
      widen(at.input, input_step, size, wide);
      for (int i = 0; i < size; ++i) wide[i] = advance<kIsExclusive, float>(start, running, wide[i]);
      narrow(wide, size, at.output, output_step);
    }
    return start + running;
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

  // Moves `starts` on to the sums after the last row.
  template <bool kIsExclusive>
  void write(int64_t rows, Carry* starts) const {
    if (columns < kLeastBandColumns) {
      for (int64_t column = 0; column < columns; ++column)
        starts[column] = from(0, column).template write_column<kIsExclusive>(rows, starts[column]);
      return;
    }
    Carry running[kBandColumns];
    std::fill_n(running, columns, 0);
    for (int64_t row = 0; row < rows; ++row) {
      const Band at = from(row);
      if constexpr (kIsHalfFloat<In>) {
        if (columns >= kLeastConvertedTogether) {
          at.template write_row_of_halves<kIsExclusive>(starts, running);
          continue;
        }
      }
#pragma GCC ivdep
      for (int64_t column = 0; column < columns; ++column)
        at.output[column] =
            advance<kIsExclusive>(starts[column], running[column], at.input[column * column_stride]);
    }
    for (int64_t column = 0; column < columns; ++column) starts[column] += running[column];
  }

  // Adds up in the order of `write`.
  void add_to(Carry* totals, int64_t rows) const {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) totals[column] += Carry(*from(row, column).input);
    }
  }

  template <bool kIsExclusive, class Sum = Out, class Start, class Element>
  static Sum advance(Start start, Carry& running, Element element) {
    const Carry before = std::exchange(running, running + Carry(element));
    return Sum(typename Types::Base(start + (kIsExclusive ? before : running)));
  }
};

template <int kAbreast, class In, class Carry>
void add_abreast(const In* const* columns, int64_t step, int64_t rows, Carry* totals) {
  if constexpr (kIsHalfFloat<In>) {
    float wide[kAbreast][kHalvesInBatch];
    const float* widened[kAbreast];
    for (int64_t row = 0; row < rows; row += kHalvesInBatch) {
      const int size = min(rows - row, kHalvesInBatch);
      for (int k = 0; k < kAbreast; ++k)
        widen(columns[k] + row * step, step, size, wide[k]), widened[k] = wide[k];
      add_abreast<kAbreast>(widened, 1, size, totals);
    }
  } else {
    for (int64_t row = 0; row < rows; ++row) {
      for (int k = 0; k < kAbreast; ++k) totals[k] += Carry(columns[k][row * step]);
    }
  }
}

// A start that costs no addition.
struct Nothing {
  friend auto operator+(Nothing, auto sum) { return sum; }
};

template <class Types>
class Adder {
 public:
  Adder(const Sums& sums, const Lines& lines)
      : sums_(sums), lines_(lines), piece_length_(piece_length(sums)) {}

  void run() {
    const int64_t elements = lines_.positions() * sums_.inner;
    const bool needs_totals = lines_.count() == 1 && sums_.inner < kLeastBandColumns;
    const int threads = needs_totals && elements < kLeastSharedLine ? 1 : threads_for(elements);
    // Threads that share out the columns need no totals.
    const int groups = threads == 1 || sums_.outer >= kEnoughLines ? 1 : clamp(sums_.inner / 256, 1, threads);
    if (threads == 1) return with_best_isa([&] { write({0, 0}, {lines_.count(), 0}, 0, sums_.inner); });
    const std::vector<Cut> cuts = even_cuts(lines_, piece_length_, threads / groups);
    find_totals(cuts);
    parallel_each(threads / groups * groups, kGrain, [&](int64_t task) {
      const int64_t part = task / groups, group = task % groups;
      write(cuts[part], cuts[part + 1], part_start(sums_.inner, groups, group),
            part_start(sums_.inner, groups, group + 1));
    });
  }

 private:
  using Carry = typename Types::Carry;

  Band<Types> band_of(int64_t line, int64_t length) const {
    const Strides& strides = sums_.input_strides;
    const int64_t start = lines_.start(line), first = sums_.is_reverse ? length - 1 : 0,
                  sign = sums_.is_reverse ? -1 : 1;
    return {static_cast<const typename Types::In*>(sums_.input) + first * strides.length +
                (lines_.are_ragged() ? start * strides.length : line * strides.outer),
            static_cast<typename Types::Out*>(sums_.output) + (start + first) * sums_.inner,
            sign * strides.length,
            sign * sums_.inner,
            strides.inner,
            sums_.inner};
  }

  int64_t length_of(int64_t line) const { return lines_.start(line + 1) - lines_.start(line); }

  // Whole pieces do not overlap, so no two have the same place.
  Carry* totals_of(Cut piece) {
    return &totals_[(lines_.start(piece.line) / piece_length_ + piece.pieces) * sums_.inner];
  }

  void find_totals(const std::vector<Cut>& cuts) {
    std::vector<Cut> pieces;
    for (size_t i = 1; i < cuts.size(); ++i) {
      const auto [line, end] = cuts[i];
      for (int64_t piece = cuts[i - 1].line == line ? cuts[i - 1].pieces : 0; piece < end; ++piece)
        pieces.push_back({line, piece});
    }
    if (pieces.empty()) return;
    totals_.resize(lines_.positions() / piece_length_ * sums_.inner);
    const auto band = [&](Cut piece) {
      return band_of(piece.line, length_of(piece.line)).from(piece.pieces * piece_length_);
    };
    if (sums_.inner >= kLeastBandColumns) {
      return parallel_each(pieces.size(), kGrain, [&](int64_t i) {
        std::vector<Carry> own(sums_.inner);  // Neighbours in `totals_` would share cache lines.
        band(pieces[i]).add_to(own.data(), piece_length_);
        std::ranges::copy(own, totals_of(pieces[i]));
      });
    }
    // Each addition waits for the one before, so several columns of pieces go side by side.
    constexpr int kAbreast = 4;
    const int64_t count = pieces.size() * sums_.inner;
    parallel_each(ceil_div(count, kAbreast), kGrain, [&](int64_t group) {
      const auto nth = [&](int k) { return std::div(min(group * kAbreast + k, count - 1), sums_.inner); };
      const typename Types::In* inputs[kAbreast];
      for (int k = 0; k < kAbreast; ++k) inputs[k] = band(pieces[nth(k).quot]).from(0, nth(k).rem).input;
      Carry totals[kAbreast] = {};
      add_abreast<kAbreast>(inputs, band(pieces[0]).input_step, piece_length_, totals);
      for (int k = 0; k < kAbreast; ++k) totals_of(pieces[nth(k).quot])[nth(k).rem] = totals[k];
    });
  }

  void write(Cut begin, Cut end, int64_t first_column, int64_t end_column) {
    visit_flag(sums_.is_exclusive, [&](auto is_exclusive) {
      const auto write_part = [&](int64_t line, int64_t first_piece, int64_t end_row) {
        for (int64_t column = first_column; column < end_column; column += kBandColumns)
          write_band<is_exclusive>({line, first_piece}, end_row, column,
                                   min(end_column - column, kBandColumns));
      };
      for (int64_t line = begin.line; line <= end.line; ++line) {
        if (sums_.inner < kLeastBandColumns) line = write_short_lines<is_exclusive>(line, end.line);
        const int64_t end_row = line == end.line ? end.pieces * piece_length_ : length_of(line);
        if (end_row > 0) write_part(line, line == begin.line ? begin.pieces : 0, end_row);
      }
    });
  }

  // Lines of one piece, with little to do between them. Gives the first line that is left.
  template <bool kIsExclusive>
  int64_t write_short_lines(int64_t line, int64_t end) const {
    const Adder self(sums_, lines_, piece_length_);  // A copy, which no store can change.
    if (!lines_.are_ragged() && sums_.inner == 1 && sums_.length <= piece_length_ && line < end) {
      Band<Types> band = self.band_of(line, self.sums_.length);
      const auto write_all = [&](auto length) {
        for (; line < end; ++line, band.input += self.sums_.input_strides.outer, band.output += length)
          band.template write_column<kIsExclusive>(length, Nothing{});
      };
      // Pairs and points are common, and a loop's set-up would be most of their cost.
      sums_.length == 2   ? write_all(std::integral_constant<int64_t, 2>{})
      : sums_.length == 3 ? write_all(std::integral_constant<int64_t, 3>{})
                          : write_all(self.sums_.length);
    }
    for (; line < end && self.length_of(line) <= self.piece_length_; ++line) {
      const int64_t length = self.length_of(line);
      const Band<Types> band = self.band_of(line, length);
      band.template write_column<kIsExclusive>(length, Nothing{});
      for (int64_t column = 1; column < band.columns; ++column)
        band.from(0, column).template write_column<kIsExclusive>(length, Nothing{});
    }
    return line;
  }

  template <bool kIsExclusive>
  void write_band(Cut begin, int64_t end_row, int64_t column, int64_t columns) {
    Band<Types> band = band_of(begin.line, length_of(begin.line)).from(0, column);
    band.columns = columns;
    Carry starts[kBandColumns];
    std::fill_n(starts, columns, 0);
    for (int64_t piece = 0; piece < begin.pieces; ++piece) {
      const Carry* totals = totals_of({begin.line, piece}) + column;
      for (int64_t i = 0; i < columns; ++i) starts[i] += totals[i];
    }
    for (int64_t row = begin.pieces * piece_length_; row < end_row; row += piece_length_)
      band.from(row).template write<kIsExclusive>(min(piece_length_, end_row - row), starts);
  }

  Adder(const Sums& sums, const Lines& lines, int64_t piece_length)
      : sums_(sums), lines_(lines), piece_length_(piece_length) {}

  const Sums sums_;
  const Lines lines_;
  const int64_t piece_length_;
  std::vector<Carry> totals_;
};

[[gnu::noinline]] void add_up_floats(const Sums& sums) {
  Adder<Types<float, float>>(sums, Lines(sums.outer, sums.length)).run();
}

// Short dense lines of 16-bit floats are converted many at a time, and added up as floats.
template <class Half>
void add_up_as_floats(const Sums& sums) {
  const int64_t size = sums.length * sums.inner, at_once = kConvertedAtOnce / size;
  parallel_each(ceil_div(sums.outer, at_once), kConvertedAtOnce, [&](int64_t batch) {
    float wide[kConvertedAtOnce];
    Sums part = sums;
    part.input = part.output = wide, part.outer = min(sums.outer - batch * at_once, at_once);
    convert(static_cast<const Half*>(sums.input) + batch * at_once * size, part.outer * size, wide);
    add_up_floats(part);
    convert(wide, part.outer * size, static_cast<Half*>(sums.output) + batch * at_once * size);
  });
}

// Of the rows from `first` on.
void add_up_lines(Sums sums, int64_t first, const Lines& lines) {
  if (lines.positions() == 0) return;
  sums.input =
      static_cast<const char*>(sums.input) + first * sums.input_strides.length * width_of(sums.input_dtype);
  sums.output = static_cast<char*>(sums.output) + first * sums.inner * width_of(sums.output_dtype);
  visit_types(sums, [&]<class Types>(Types) {
    if constexpr (kIsHalfFloat<typename Types::In>) {
      const int64_t size = sums.length * sums.inner;
      const Strides& strides = sums.input_strides;
      const bool is_dense = strides.outer == size && strides.length == sums.inner && strides.inner == 1;
      if (!lines.are_ragged() && is_dense && size <= kConvertedAtOnce / 8)
        return add_up_as_floats<typename Types::In>(sums);
    }
    Adder<Types>(sums, lines).run();
  });
}

}  // namespace

bool reads_strides() { return true; }

void add_up(Context& context, const Sums& sums) {
  if (!sums.segments && sums.length == 1 && sums.inner == 1) {  // As columns, they are vectorised.
    Sums row = sums;
    row.outer = 1, row.inner = sums.outer, row.input_strides.inner = sums.input_strides.outer;
    return add_up_lines(row, 0, Lines(1, 1));
  }
  if (!sums.segments) return add_up_lines(sums, 0, Lines(sums.outer, sums.length));
  const Lines segments(context, *sums.segments);
  const int64_t begin = sums.segments->offset(0), end = begin + segments.positions();
  add_up_lines(sums, begin, segments);

  Sums alone = sums;
  alone.length = 1, alone.input_strides.outer = sums.input_strides.length;
  const auto add_up_alone = [&](int64_t first, int64_t count) {
    alone.outer = count;
    add_up_lines(alone, first, Lines(count, 1));
  };
  add_up_alone(0, begin);
  add_up_alone(end, sums.length - end);
}

}  // namespace gpuops::scan
