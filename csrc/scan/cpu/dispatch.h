// Chooses how the CPU scans.
#pragma once

#include "core/method.h"
#include "scan/cpu/pieces.h"

namespace gpuops::scan {

// The choice depends on the shape alone, so the bits of floats do not depend on the number of threads.
inline int64_t choose_piece_length(const Scan& scan) {
  const int64_t length = max(tuning::kPieceElements / scan.inner, tuning::kLeastPieceLength);
  const bool are_few = scan.outer * ceil_div(scan.inner, tuning::kBandColumns) < tuning::kEnoughLines;
  if (length < scan.length && prefers("scan.in_pieces", are_few)) return length;
  settle_for("scan.whole");
  return scan.length;
}

// It is not inlined, or it would be compiled again for each type of 16-bit float.
template <class Types>
[[gnu::noinline]] void scan_whole_lines(const Scan& scan) {
  PieceScanner<Types>(scan, Lines(scan.outer, scan.length), scan.length, {}).run();
}

// Converts short contiguous lines of 16-bit floats many at a time, and scans them as floats.
template <class Types>
void scan_as_floats(const Scan& scan) {
  using Half = typename Types::In;
  const int64_t size = scan.length * scan.inner, at_once = tuning::kConvertedAtOnce / size;
  parallel_each(ceil_div(scan.outer, at_once), tuning::kConvertedAtOnce, [&](int64_t batch) {
    float wide[tuning::kConvertedAtOnce];
    Scan part = scan;
    part.input = part.output = wide, part.outer = min(scan.outer - batch * at_once, at_once);
    convert(static_cast<const Half*>(scan.input) + batch * at_once * size, part.outer * size, wide);
    scan_whole_lines<typename Types::template Of<float>>(part);
    convert(wide, part.outer * size, static_cast<Half*>(scan.output) + batch * at_once * size);
  });
}

// Scans `lines`, which start at index `first` of the scanned dimension.
template <class Types>
void scan_lines(Scan scan, int64_t first, const Lines& lines, Types types) {
  if (lines.positions() == 0) return;
  const Strides strides = scan.input_strides;
  scan.input = static_cast<const typename Types::In*>(scan.input) + first * strides.length;
  scan.output = static_cast<typename Types::Out*>(scan.output) + first * scan.inner;
  const int64_t piece_length = Types::kMayRegroup ? choose_piece_length(scan) : scan.length;
  if constexpr (kIsHalfFloat<typename Types::In>) {
    const int64_t size = scan.length * scan.inner;
    const bool is_contiguous = strides.outer == size && strides.length == scan.inner && strides.inner == 1;
    if (!lines.are_ragged() && is_contiguous && size <= tuning::kLongestConvertedLine)
      return scan_as_floats<Types>(scan);
  }
  PieceScanner<Types>(scan, lines, piece_length, types).run();
}

template <class Kind>
void scan_by_best_method(Context&, const Scan& scan, const Kind& kind) {
  const auto run = [&](const Scan& part, int64_t first, const Lines& lines) {
    kind.visit(part, [&](auto types) { scan_lines(part, first, lines, types); });
  };
  if (!scan.segments && scan.length == 1 && scan.inner == 1) {  // As columns, single elements are vectorised.
    Scan columns = scan;
    columns.outer = 1, columns.inner = scan.outer, columns.input_strides.inner = scan.input_strides.outer;
    return run(columns, 0, Lines(1, 1));
  }
  if (!scan.segments) return run(scan, 0, Lines(scan.outer, scan.length));

  const Lines segments(*scan.segments);
  const int64_t begin = scan.segments->offset(0), end = begin + segments.positions();
  run(scan, begin, segments);

  // Each element that is in no segment is a line of its own.
  const auto run_singly = [&](int64_t first, int64_t count) {
    Scan singles = scan;
    singles.outer = count, singles.length = 1, singles.input_strides.outer = scan.input_strides.length;
    run(singles, first, Lines(count, 1));
  };
  run_singly(0, begin);
  run_singly(end, scan.length - end);
}

}  // namespace gpuops::scan
