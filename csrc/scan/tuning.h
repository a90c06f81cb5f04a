// Thresholds of the CUDA prefix sums.
#pragma once

namespace gpuops::scan::tuning {

// Loads that a thread has in flight.
constexpr int kBatch = 8;

// With one element for a thread, blocks end sooner than the GPU can start them.
constexpr int kTinyRowsPerLane = 4;
constexpr int kShortColumnsPerThread = 4;

// A warp shuffles this many bytes of sums in about the time that the pipeline takes to fill.
constexpr int kMostShortRowBytes = 8192;

// Longer rows get a warp each too if they would leave the pipeline's tiles part empty, and fill the GPU.
constexpr int kLeastPipelineRowBytes = 64 * 1024;
constexpr int kRowsToFillMultiprocessor = 16;

// Columns side by side that are narrower than this waste most of each write, so a warp takes them as a row,
// if that keeps its lanes busy.
constexpr int kLeastWideBytes = 32;
constexpr int kLeastNarrowElements = 48;

// Columns this short would leave a batch of loads mostly empty.
constexpr int kLongestShortColumn = 5;

// A block's warps share each column that is longer than this, if their pieces stay this short and a thread
// for each column would not fill the GPU.
constexpr int kLongestColumnOfThread = 16, kLongestPieceOfWarp = 64;
constexpr int kColumnsToFillMultiprocessor = 128;

// 64-bit sums take more registers than 32 warps leave.
template <class Out>
constexpr int kMostPiecesOfBlock = sizeof(Out) == 8 ? 16 : 32;

// A thread walks down a column this short in about the time of the three launches that pieces take.
constexpr int kLongestUncutColumn = 256;

// Longer ones are cut no shorter than this, which keeps the sums of the pieces within 7% of the input's size.
constexpr int kLeastPieceBytes = 256;

}  // namespace gpuops::scan::tuning
