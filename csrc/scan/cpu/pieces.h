// Shares the lines of a scan out among the CPU's threads.
//
// Long lines are cut into pieces of a fixed length. Each piece is scanned from the identity, and combined
// with the last result of the piece before. So the grouping, and with it the bits of floats, does not depend
// on the number of threads, and a sum cannot fall where two pieces meet. A thread that starts within a line
// needs the totals of the earlier pieces, so all threads first find those.
#pragma once

#include <cstdlib>

#include "host/threads.h"
#include "scan/cpu/band.h"
#include "scan/cpu/lines.h"

namespace gpuops::scan {

template <class Types>
class PieceScanner {
 public:
  PieceScanner(const Scan& scan, const Lines& lines, int64_t piece_length, Types types)
      : scan_(scan), lines_(lines), piece_length_(piece_length), types_(types) {}

  void run() {
    const int64_t elements = lines_.positions() * scan_.inner;
    const bool needs_totals = lines_.count() == 1 && scan_.inner < tuning::kLeastBandColumns;
    const int threads = needs_totals && elements < tuning::kLeastSharedLine ? 1 : threads_for(elements);
    // Threads that share out the columns need no totals.
    const int groups = threads == 1 || scan_.outer >= tuning::kEnoughLines
                           ? 1
                           : clamp(scan_.inner / tuning::kLeastColumnsOfThread, 1, threads);
    if (threads == 1) return write({0, 0}, {lines_.count(), 0}, 0, scan_.inner);
    const std::vector<PieceIndex> bounds = even_parts(lines_, piece_length_, threads / groups);
    if constexpr (Types::kMayRegroup) find_totals(bounds);
    parallel_for(threads / groups * groups, 1, [&](int64_t task, int64_t end) {
      for (; task < end; ++task) {
        const int64_t part = task / groups, group = task % groups;
        write(bounds[part], bounds[part + 1], part_start(scan_.inner, groups, group),
              part_start(scan_.inner, groups, group + 1));
      }
    });
  }

 private:
  using Op = typename Types::Op;
  using Carry = typename Types::Carry;

  // Returns all the columns of a line, from the row that is scanned first.
  Band<Types> band_of(int64_t line, int64_t length) const {
    const Strides& strides = scan_.input_strides;
    const int64_t start = lines_.start(line), first = scan_.is_reverse ? length - 1 : 0,
                  sign = scan_.is_reverse ? -1 : 1;
    return {static_cast<const typename Types::In*>(scan_.input) + first * strides.length +
                (lines_.are_ragged() ? start * strides.length : line * strides.outer),
            static_cast<typename Types::Out*>(scan_.output) + (start + first) * scan_.inner,
            sign * strides.length,
            sign * scan_.inner,
            strides.inner,
            scan_.inner,
            types_};
  }

  int64_t length_of(int64_t line) const { return lines_.start(line + 1) - lines_.start(line); }

  // Whole pieces do not overlap, so no two get the same totals.
  Carry* totals_of(PieceIndex at) {
    return &totals_[(lines_.start(at.line) / piece_length_ + at.piece) * scan_.inner];
  }

  // Finds the total of each piece that comes before one of the bounds in its line.
  void find_totals(const std::vector<PieceIndex>& bounds) {
    std::vector<PieceIndex> pieces;
    for (size_t i = 1; i < bounds.size(); ++i) {
      const auto [line, end] = bounds[i];
      for (int64_t piece = bounds[i - 1].line == line ? bounds[i - 1].piece : 0; piece < end; ++piece)
        pieces.push_back({line, piece});
    }
    if (pieces.empty()) return;
    totals_.resize(lines_.positions() / piece_length_ * scan_.inner);
    const auto band = [&](PieceIndex at) {
      return band_of(at.line, length_of(at.line)).from(at.piece * piece_length_);
    };
    if (scan_.inner >= tuning::kLeastBandColumns) {
      return parallel_each(pieces.size(), kGrain, [&](int64_t i) {
        // Threads that worked in `totals_` itself would share cache lines.
        std::vector<Carry> own(scan_.inner, identity<Op, Carry>());
        band(pieces[i]).reduce_into(own.data(), piece_length_);
        std::ranges::copy(own, totals_of(pieces[i]));
      });
    }
    constexpr int kAbreast = 4;
    const int64_t count = pieces.size() * scan_.inner;
    parallel_each(ceil_div(count, kAbreast), kGrain, [&](int64_t group) {
      const auto nth = [&](int k) { return std::div(min(group * kAbreast + k, count - 1), scan_.inner); };
      const typename Types::In* inputs[kAbreast];
      for (int k = 0; k < kAbreast; ++k) inputs[k] = band(pieces[nth(k).quot]).from(0, nth(k).rem).input;
      Carry totals[kAbreast];
      std::ranges::fill(totals, identity<Op, Carry>());
      reduce_abreast<kAbreast>(types_, inputs, band(pieces[0]).input_step, piece_length_, totals);
      for (int k = 0; k < kAbreast; ++k) totals_of(pieces[nth(k).quot])[nth(k).rem] = totals[k];
    });
  }

  // Scans one thread's part: these columns of the pieces [begin, end).
  void write(PieceIndex begin, PieceIndex end, int64_t first_column, int64_t end_column) {
    // The flag comes first, since GCC does not carry the instruction set through visit_flag.
    visit_flag(scan_.is_exclusive, [&](auto is_exclusive) {
      with_best_isa([&] { write_lines<is_exclusive>(begin, end, first_column, end_column); });
    });
  }

  template <bool kIsExclusive>
  void write_lines(PieceIndex begin, PieceIndex end, int64_t first_column, int64_t end_column) {
    for (int64_t line = begin.line; line <= end.line; ++line) {
      if (scan_.inner < tuning::kLeastBandColumns) line = write_short_lines<kIsExclusive>(line, end.line);
      const PieceIndex first{line, line == begin.line ? begin.piece : 0};
      const int64_t end_row = line == end.line ? end.piece * piece_length_ : length_of(line);
      if (end_row == 0) continue;
      for (int64_t column = first_column; column < end_column; column += tuning::kBandColumns)
        write_band<kIsExclusive>(first, end_row, column, min(end_column - column, tuning::kBandColumns));
    }
  }

  // Scans lines that are one piece each, with little to do between them. Returns the first line that is left.
  template <bool kIsExclusive>
  int64_t write_short_lines(int64_t line, int64_t end) const {
    const PieceScanner self(scan_, lines_, piece_length_, types_);  // No store can change this copy.
    if (!lines_.are_ragged() && scan_.inner == 1 && scan_.length <= piece_length_ && line < end) {
      Band<Types> band = self.band_of(line, self.scan_.length);
      const auto write_all = [&](auto length) {
        for (; line < end; ++line, band.input += self.scan_.input_strides.outer, band.output += length)
          band.template write_column<kIsExclusive>(length, NoStart{});
      };
      // Pairs and points are common, and a loop's set-up would be most of their cost.
      scan_.length == 2   ? write_all(std::integral_constant<int64_t, 2>{})
      : scan_.length == 3 ? write_all(std::integral_constant<int64_t, 3>{})
                          : write_all(self.scan_.length);
    }
    if (lines_.are_ragged() && scan_.inner == 1) return self.write_short_segments<kIsExclusive>(line, end);
    const bool is_batched = scan_.inner > 1 && scan_.inner <= Band<Types>::kMostBatchedColumns;
    const int64_t longest = is_batched ? min(piece_length_, tuning::kLiftedAtOnce) : piece_length_;
    for (; line < end && self.length_of(line) <= longest; ++line) {
      const int64_t length = self.length_of(line);
      const Band<Types> band = self.band_of(line, length);
      band.template write_column<kIsExclusive>(length, NoStart{});
      for (int64_t column = 1; column < band.columns; ++column)
        band.from(0, column).template write_column<kIsExclusive>(length, NoStart{});
    }
    return line;
  }

  // Does the same for segments of single numbers. Most may have only a few, so each instruction counts.
  template <bool kIsExclusive>
  int64_t write_short_segments(int64_t line, int64_t end) const {
    const Band<Types> origin = band_of(0, 1);
    const auto stop_of = [&](int64_t nth) { return lines_.start(min(nth + 1, end)); };
    for (int64_t start = lines_.start(line), stop = stop_of(line);
         line < end && stop - start <= piece_length_; ++line) {
      // The end of most segments is mispredicted, and the next one starts sooner if its length is known by
      // then.
      const int64_t next_stop = stop_of(line + 1);
      origin.from(scan_.is_reverse ? 1 - stop : start)
          .template write_column<kIsExclusive>(stop - start, NoStart{});
      start = std::exchange(stop, next_stop);
    }
    return line;
  }

  template <bool kIsExclusive>
  void write_band(PieceIndex begin, int64_t end_row, int64_t column, int64_t columns) {
    Band<Types> band = band_of(begin.line, length_of(begin.line)).from(0, column);
    band.columns = columns;
    Carry starts[tuning::kBandColumns];
    std::fill_n(starts, columns, identity<Op, Carry>());
    for (int64_t piece = 0; piece < begin.piece; ++piece) {
      const Carry* totals = totals_of({begin.line, piece}) + column;
      for (int64_t i = 0; i < columns; ++i) starts[i] = Op{}(starts[i], totals[i]);
    }
    for (int64_t row = begin.piece * piece_length_; row < end_row; row += piece_length_)
      band.from(row).template write<kIsExclusive>(min(piece_length_, end_row - row), starts);
  }

  const Scan scan_;
  const Lines lines_;
  const int64_t piece_length_;
  [[no_unique_address]] const Types types_;
  std::vector<Carry> totals_;
};

}  // namespace gpuops::scan
