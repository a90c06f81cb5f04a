// The GPU's methods of sorting, and what each can take. dispatch.cu chooses among them.
#pragma once

#include "sort/backend.h"
#include "sort/cuda/device_choice.cuh"

namespace gpuops::sort {

// segments.cu sorts out ragged rows by their length, on the device.
constexpr int kLongestPackedRow = 1024;

struct SegmentList {
  struct Segment {
    int64_t start, length;
  };

  Segment* entries;
  uint32_t* count;
  const uint32_t* are_falling;  // If the offsets fall, segments may overlap, and the list counts as empty.
  int64_t capacity;             // The host knows only this bound of the count.

  __device__ uint32_t size() const { return *are_falling ? 0 : *count; }
};

struct SegmentHeads {
  uint32_t* words;        // Bit i says that a segment starts at element i, or that the last one ends there.
  int64_t* bounds;        // The first offset and the last.
  uint32_t* are_falling;  // If the offsets fall, all keys are only copied.
};

// List i has the segments that are longer than longer_than[i], but for those of a later list. The segments
// that are in no list are found by their heads.
struct SegmentClasses {
  static constexpr int kLists = 3;

  int64_t longer_than[kLists];
  SegmentHeads heads;
  SegmentList lists[kLists];
};

// Fills in the heads and the lists, by the lengths that are given.
void classify_segments(Context&, const Segments&, SegmentClasses&);

// packed_rows.cu gives each warp a tile of whole rows, of up to kLongestPackedRow keys in all. The keys are
// [slabs, length, stride], and a tile is some columns of one slab, or some whole slabs.
struct PackedTiles {
  int64_t slabs, stride, per_slab, count;
  uint32_t length, columns_in_tile, slabs_in_tile;

  PackedTiles(const EvenRows&, int64_t stride);
};
void sort_packed_rows(Context&, const Keys&, const PackedTiles&, const Payload&);

// This also copies the keys that are in no segment.
void sort_packed_segments(Context&, const Keys&, const SegmentHeads&, const Payload&);

// on_chip.cu ranks tiny rows by counting, and gives each short row a block's radix sort.
constexpr int kTinyRowThreads = 256;  // No row may be longer.
void sort_tiny_rows(Context&, const Keys&, int64_t stride, const Payload&);
int longest_short_row(int key_bytes);
void sort_short_rows(Context&, const Keys&, int64_t stride, const Payload&);
void sort_short_segments(Context&, const Keys&, const SegmentList&, int longest, const Payload&);

// merged_pieces.cu sorts pieces of each row on chip, and merges them by searching. Its keys have 4 or 8
// bytes.
bool can_merge_pieces(const Keys&);
void merge_pieces(Context&, const Keys&, const Payload&);

// groups.cu has this counting sort, beside group_by_sorting.
void group_by_counting(Context&, const Grouping&);

// moves.cu serves rows of one key.
void copy_single_keys(Context&, const Keys&, const Payload&);

// The rest is instantiated for each width of key in a file of its own, so that those compile side by side.

struct SampleSortOptions {
  // The sample sort runs if the radix sort would take at least this many sweeps. At 0 it always runs.
  int least_sweeps = kNever;
  uint32_t buckets = 1;  // In each row.
  bool has_two_partitions = false;

  bool is_tried() const { return least_sweeps != kNever; }
};

// sample_sort.cuh has the methods that sort buckets on chip by interpolation, for keys of 4 or 8 bytes.
template <class Key>
struct BucketMethods {
  // Each row or segment is one bucket. A segment may have tuning::kSmallBucket.records keys.
  static uint32_t longest_row(const Payload&);
  static void sort_rows(Context&, const Keys&, const Payload&);
  static void sort_segments(Context&, const Keys&, const SegmentList&, const Payload&);

  // The number of buckets that each row needs in a sample sort, or 0 if that cannot take these rows.
  static uint32_t buckets_per_row(const EvenRows&, const Payload&);
  static int64_t scratch_bytes(const EvenRows&, const Payload&, const SampleSortOptions&);
  static void sample_sort(Context&, const Keys&, const Payload&, const SampleSortOptions&, void* scratch,
                          DeviceChoice*);
};

// Whether the low digits are left to finish.cuh.
enum class Finishing { kNever, kIfEven, kAlways };

struct LongRowOptions {
  bool has_large_tiles, tries_copy;
  SampleSortOptions sample_sort;
  Finishing finishing;
  bool finishes_by_buckets;
};

// long_rows.cuh sorts any rows. If there is a list, it sorts those segments of one row.
template <class Key>
struct LongRows {
  struct Limits {
    int large_tile;  // Its keys, or 0 if it does not fit this GPU.
    bool can_finish;
  };

  static Limits limits(const Keys&, const Payload&);
  static void sort(Context&, const Keys&, const SegmentList*, const Payload&, const LongRowOptions&);
};

}  // namespace gpuops::sort
