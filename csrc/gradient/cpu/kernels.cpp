// Gathers, scatters and the search for bins on the CPU. Each has one method, in which threads share the
// entries or the samples evenly.
#include <cstring>

#include "gradient/steps.h"
#include "host/threads.h"

namespace gpuops::gradient {
namespace {

// Calls `body(row, begin, end)` for the pieces of rows that [begin, end) covers, in flat positions.
template <class Body>
void for_each_piece(int64_t begin, int64_t end, int64_t row_length, Body body) {
  for (int64_t row = begin / row_length; begin < end; begin = ++row * row_length)
    body(row, begin, min(end, (row + 1) * row_length));
}

template <Direction kDirection, class Index, class Part>
void move_entries(const Indexing& indexing, const Part* from, Part* to, int64_t begin, int64_t end) {
  const auto* indices = static_cast<const Index*>(indexing.indices.data);
  const int64_t length = indexing.length, inner = indexing.inner;
  const int64_t parts = indexing.element_bytes / sizeof(Part);
  for_each_piece(begin, end, indexing.count * inner, [&](int64_t outer, int64_t first, int64_t last) {
    // Most calls move single numbers along the last dimension, and need none of the bookkeeping below.
    if (inner == 1 && parts == 1) {
      for (int64_t entry = first; entry < last; ++entry) {
        const uint64_t index = indices[entry];
        move_part<kDirection>(from, to, index < uint64_t(length), entry, outer * length + index);
      }
      return;
    }
    for (int64_t entry = first, column = first % inner; entry < last; ++entry) {
      const uint64_t index = indices[entry], element = (outer * length + index) * inner + column;
      for (int64_t part = 0; part < parts; ++part)
        move_part<kDirection>(from, to, index < uint64_t(length), entry * parts + part,
                              element * parts + part);
      if (++column == inner) column = 0;
    }
  });
}

template <Direction kDirection>
void move(Context&, const Indexing& indexing, const void* from, void* to) {
  visit_indexing(indexing, from, [&]<class Index, class Part>(Index, Part) {
    parallel_ranges(indexing.entries(), indexing.element_bytes / sizeof(Part),
                    [&](int64_t begin, int64_t end) {
                      move_entries<kDirection, Index>(indexing, static_cast<const Part*>(from),
                                                      static_cast<Part*>(to), begin, end);
                    });
  });
}

void clear_bytes(void* data, int64_t bytes) {
  constexpr int64_t kBytesPerStep = 4;
  parallel_ranges(ceil_div(bytes, kBytesPerStep), 1, [&](int64_t begin, int64_t end) {
    const int64_t start = begin * kBytesPerStep;
    std::memset(static_cast<char*>(data) + start, 0, min(end * kBytesPerStep, bytes) - start);
  });
}

void clear_and_scatter(Context& context, const Indexing& indexing, const void* entries, void* table,
                       bool is_permutation) {
  if (!is_permutation) clear_bytes(table, indexing.table_bytes());
  if (indexing.entries() > 0) move<Direction::kScatter>(context, indexing, entries, table);
}

template <class Number>
void look_up_rows(Context&, const BinLookUp& job) {
  constexpr int64_t kStepsPerSample = 2;
  parallel_ranges(job.rows * job.length, kStepsPerSample, [&](int64_t begin, int64_t end) {
    for_each_piece(begin, end, job.length, [&](int64_t row, int64_t first, int64_t last) {
      visit_row<Number>(job, row, [=](auto look_up) {
        for (int64_t position = first; position < last; ++position) look_up(position);
      });
    });
  });
}

void look_up_any_width(Context& context, const BinLookUp& job) {
  job.number_bytes == 4 ? look_up_rows<uint32_t>(context, job) : look_up_rows<uint64_t>(context, job);
}

}  // namespace

GPUOPS_EXPORT(gather, move<Direction::kGather>);
GPUOPS_EXPORT(scatter, clear_and_scatter);
GPUOPS_EXPORT(look_up_bins, look_up_any_width);

}  // namespace gpuops::gradient
