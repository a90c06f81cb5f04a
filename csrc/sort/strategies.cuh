// The GPU's ways to sort rows. Those that return a bool say whether they did.
#pragma once

#include <optional>

#include "sort/segments.h"
#include "sort/verdict.cuh"

namespace gpuops::sort {

// Some of the segments of ragged rows, listed on the device.
struct SegmentList {
  struct Entry {
    int64_t start, length;
  };

  Entry* entries;
  uint32_t* count;
  const uint32_t* are_falling;  // If the offsets are, segments may overlap, and the list counts as empty.
  int64_t most;                 // Known to the host.

  __device__ uint32_t size() const { return *are_falling ? 0 : *count; }
};

// packed_rows.cu: a warp for one row or several. The keys of a row are `stride` apart.
constexpr int kLongestPackedRow = 1024;
bool sort_packed_rows(Context&, const Keys&, int64_t stride, const Payload&);

// Sorts the segments up to that length, and copies the keys outside `[bounds[0], bounds[1])`. Bit i of
// `heads` says that a segment starts at i, or the last one ends there.
struct SegmentHeads {
  uint32_t* words;
  int64_t* bounds;
  uint32_t* are_falling;  // If the offsets are, all keys are copied.
};
void sort_packed_segments(Context&, const Keys&, const SegmentHeads&, const Payload&);

// on_chip.cu: a block for a row.
bool sort_tiny_rows(Context&, const Keys&, const Payload&);
bool sort_short_rows(Context&, const Keys&, int64_t stride, const Payload&);
int longest_short_row(int key_bytes);
void sort_short_segments(Context&, const Keys&, const SegmentList&, int longest, const Payload&);

// merged_pieces.cu: a few blocks for a row.
bool sort_by_merging(Context&, const Keys&, const Payload&);

// The rest are instantiated for each key width in a file of their own, so that they compile side by side.

// sample_sort.cuh: its last step alone, for rows that fit a bucket.
template <class Key>
bool sort_rows_as_buckets(Context&, const Keys&, const Payload&);
template <class Key>
bool sort_segments_as_buckets(Context&, const Keys&, const SegmentList&, const Payload&);

// What the sample sort costs, if it may win. It runs if the verdict is for it.
struct SampleSortCost {
  int sweeps = kNeverCheaper;
  int64_t room_bytes = 0;
};
template <class Key>
SampleSortCost cost_of_sample_sort(const Keys&, const Payload&);
template <class Key>
void sample_sort(Context&, const Keys&, const Payload&, void* rooms, Verdict*);

// long_rows.cuh: any rows, or if there is a list, those segments of one row.
template <class Key>
void sort_long_rows(Context&, const Keys&, const SegmentList*, const Payload&);

}  // namespace gpuops::sort
