// Gathers and sums single elements within lines. A thread takes whole lines.
#include <algorithm>

#include "host/threads.h"
#include "reduce/reducers.h"

namespace gpuops::reduce {
namespace {

int64_t column_of(const Lines& lines, int64_t line, int entry) {
  return lines.ids.row_of(line % lines.id_lines * lines.entries + entry, lines.length);
}

void take(Context&, const Lines& lines, const void* table, void* entries) {
  visit_width(width_of(lines.dtype), [&]<class Word>(Word) {
    parallel_each(lines.count, lines.entries, [=](int64_t line) {
      const Word* from = static_cast<const Word*>(table) + line * lines.length;
      Word* to = static_cast<Word*>(entries) + line * lines.entries;
      for (int entry = 0; entry < lines.entries; ++entry) {
        const int64_t column = column_of(lines, line, entry);
        to[entry] = column == kNoRow ? 0 : from[column];
      }
    });
  });
}

void add(Context&, const Lines& lines, const void* entries, int interleaved, void* table) {
  visit_float_dtype(lines.dtype, [&]<class T>(T) {
    parallel_each(lines.count, int64_t(lines.entries) + lines.length, [=](int64_t line) {
      const T* from =
          static_cast<const T*>(entries) + (line - line % interleaved) * lines.entries + line % interleaved;
      T* to = static_cast<T*>(table) + line * lines.length;
      double sums[kLongestSummedLine];
      std::fill_n(sums, lines.length, 0);
      for (int entry = 0; entry < lines.entries; ++entry) {
        if (const int64_t column = column_of(lines, line, entry); column != kNoRow)
          sums[column] += double(from[int64_t(entry) * interleaved]);
      }
      for (int column = 0; column < lines.length; ++column) {
        if (sums[column] != 0) to[column] = T(double(to[column]) + sums[column]);
      }
    });
  });
}

}  // namespace

GPUOPS_EXPORT(take_elements, take);
GPUOPS_EXPORT(add_elements, add);

}  // namespace gpuops::reduce
