// The lines that the CPU scans, even or ragged, and how they are shared out among threads.
#pragma once

#include <vector>

#include "core/search.h"
#include "core/segments.h"

namespace gpuops::scan {

// Lines lie back to back. A *position* counts through them all, and through each in the order of scanning.
class Lines {
 public:
  Lines(int64_t count, int64_t length) : count_(count), length_(length) {}

  explicit Lines(const Segments& segments)
      : count_(segments.count), segments_(segments), first_offset_(segments.offset(0)) {}

  bool are_ragged() const { return bool(segments_.offsets); }
  int64_t count() const { return count_; }
  int64_t positions() const { return start(count_); }
  int64_t start(int64_t line) const {
    return are_ragged() ? segments_.offset(line) - first_offset_ : line * length_;
  }

  int64_t line_at(int64_t position) const {
    if (!are_ragged()) return position / length_;
    return binary_search(count_, [&](int64_t line) { return start(line + 1) <= position; });
  }

 private:
  int64_t count_, length_ = 0;
  Segments segments_{};
  int64_t first_offset_ = 0;
};

struct PieceIndex {
  int64_t line, piece;
};

// Returns the `parts + 1` bounds of parts that are as even as whole pieces allow.
inline std::vector<PieceIndex> even_parts(const Lines& lines, int64_t piece_length, int parts) {
  std::vector<PieceIndex> bounds(parts + 1, PieceIndex{lines.count(), 0});
  for (int part = 0; part < parts; ++part) {
    const int64_t position = lines.positions() / parts * part, line = lines.line_at(position);
    bounds[part] = {line, (position - lines.start(line)) / piece_length};
  }
  return bounds;
}

}  // namespace gpuops::scan
