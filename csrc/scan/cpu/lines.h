// The lines that the CPU scans, even or ragged, and how they are shared out among threads.
#pragma once

#include <algorithm>
#include <vector>

#include "core/context.h"
#include "core/segments.h"

namespace gpuops::scan {

// Lines lie back to back. A *position* counts through them all, and through each in the order of scanning.
class Lines {
 public:
  Lines(int64_t count, int64_t length) : count_(count), length_(length) {}

  Lines(Context& context, const Segments& segments) : count_(segments.count) {
    starts_ = context.scratch<int64_t>(count_ + 1);
    for (int64_t i = 0; i <= count_; ++i) starts_[i] = segments.offset(i) - segments.offset(0);
  }

  bool are_ragged() const { return starts_; }
  int64_t count() const { return count_; }
  int64_t positions() const { return start(count_); }
  int64_t start(int64_t line) const { return starts_ ? starts_[line] : line * length_; }

  int64_t line_at(int64_t position) const {
    return starts_ ? std::upper_bound(starts_, starts_ + count_ + 1, position) - starts_ - 1
                   : position / length_;
  }

 private:
  int64_t count_, length_ = 0;
  int64_t* starts_ = nullptr;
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
