// The GPU's methods for local entropy, and the steps that they share. dispatch.cu chooses among them.
#pragma once

#include "entropy/codes.h"
#include "entropy/fixed_point.h"

namespace gpuops::entropy {

// The arguments of a call, once the bounds of its levels are known.
struct Problem {
  Volumes volumes;
  Levels levels;
  Window window;
  float* entropy;

  int64_t planes() const { return volumes.count * volumes.extent.depth; }
};

// A code on the GPU is the byte offset of its counter in a table. Level i has counter i + 1.
struct LevelCoding {
  int counter_bytes;

  static LevelCoding for_window(const Window& window) { return {window.extent.size() <= UINT8_MAX ? 1 : 2}; }

  GPUOPS_HD uint32_t of_level(int level) const { return (level + 1) * counter_bytes; }
  int words_for(int levels) const { return ceil_div((levels + 1) * counter_bytes, 4); }

  // Calls `f` with a value of the counters' type.
  template <class F>
  void visit_counter(F&& f) const {
    counter_bytes == 1 ? f(uint8_t{}) : f(uint16_t{});
  }
};

// The range of the codes other than 0. Cleared memory is an empty range.
struct CodeRange {
  uint64_t inverted_least, greatest;

  // Returns what may be subtracted from every code, so that the least comes just after code 0.
  __device__ int surplus(int counter_bytes) const { return greatest ? ~inverted_least - counter_bytes : 0; }
  __device__ int words(int counter_bytes) const { return (greatest - surplus(counter_bytes)) / 4 + 1; }
};

// A window as the kernels use it. It is made on the device, where the footprint may be.
struct WindowPlan {
  WindowTotals* totals;
  WindowRun<int64_t>* runs;  // Their offsets count bytes.
  Logarithms logarithms;
};

// prepare.cu
const SharedExtremes* find_extremes(Context&, const Volumes&);
// Writes codes of `code_bytes` each to scratch, and returns them. A `range` must be cleared, and gets theirs.
const void* quantise(Context&, const Problem&, const PaddedLayout&, LevelCoding, int code_bytes,
                     CodeRange* range = nullptr);
WindowPlan plan_window(Context&, const Window&, const WindowLayout&, int code_bytes);

// in_registers.cu
bool fits_in_registers(const Problem&);
void slide_in_registers(Context&, const Problem&);

// by_threads.cu
bool fits_by_threads(const Problem&);
void slide_by_threads(Context&, const Problem&);

// The last two methods slide a window with each warp, over 32-bit codes that are padded for that window.
constexpr int kMostWindowsPerBlock = 32;

struct PaddedCodes {
  const uint32_t* codes;
  const CodeRange* range;
};

// by_warps.cu. A block has `shared_words` for its tables, and uses global memory if one table needs more. The
// kernel does nothing if the range of codes needs tables of over `most_words`.
void slide_by_warps(Context&, const Problem&, PaddedCodes, int shared_words, int most_words);

// by_labels.cu. The tile that a block labels, and what it takes of shared memory.
struct LabelTile {
  int columns, rows;
  int size;  // Its elements, with the halo.
  int label_words, table_words, work_words;
  float effective_warps;  // Its warps, less the share of their time that goes to filling windows.

  int bytes() const { return 4 * (label_words + work_words); }
  bool fits() const;
};

LabelTile best_label_tile(const Problem&);
// The kernel does nothing if the range of codes fits tables of `narrow_words`.
void slide_by_labels(Context&, const Problem&, PaddedCodes, LabelTile, int narrow_words);

}  // namespace gpuops::entropy
