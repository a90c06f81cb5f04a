// The sizes and thresholds of the GPU's scans.
#pragma once

namespace gpuops::scan::tuning {

// The threads of a block.
constexpr int kTinyRowThreads = 256, kShortRowThreads = 128, kColumnThreads = 128;

// A thread has this many loads in flight. The head flags of such a batch are one byte.
constexpr int kBatch = 8;

// A thread takes several short lines. With one, blocks would end sooner than the GPU can start them.
constexpr int kTinyRowsPerLane = 4;
constexpr int kShortColumnsPerThread = 4;

// With a costly operator, a lane takes whole vectors of a row, and has this many in flight.
constexpr int kVectorsInBatch = 2;

// Rows this short would leave half of those vectors empty, so they keep a lane for each element.
constexpr int kLongestCostlyTinyRow = 4;

// Unless it is told that fewer will do, ptxas spills the widest totals to fit more blocks on a
// multiprocessor. 0 tells it nothing.
template <class Types>
constexpr int kLeastBlocks = sizeof(typename Types::Carry) > 8 && sizeof(typename Types::In) >= 8 ? 3 : 0;

// A warp shuffles this many bytes of totals in about the time that the pipeline takes to fill.
constexpr int kMostShortRowBytes = 8192;

// Longer rows get a warp each too, if they fill the GPU and would leave the pipeline's tiles part empty.
constexpr int kLeastPipelineRowBytes = 64 * 1024;
constexpr int kRowsToFillMultiprocessor = 16;

// With a thread for each column, a few columns side by side would waste most of each write. So a warp takes
// columns that are narrower than this as one row, if they have enough elements to keep its lanes busy.
constexpr int kLeastWideBytes = 32;
constexpr int kLeastNarrowElements = 48;

// Columns this short would leave a batch of loads mostly empty.
constexpr int kLongestShortColumn = 5;

// A block's warps share each column that is longer than this, if their pieces stay this short and a thread
// for each column would not fill the GPU.
constexpr int kLongestColumnOfThread = 16, kLongestPieceOfWarp = 64;
constexpr int kColumnsToFillMultiprocessor = 128;

// 64-bit results, and wider carries, take more registers than a block of 32 warps has for a thread.
template <class Types>
constexpr int kMostPiecesOfBlock = sizeof(typename Types::Out) >= 8    ? 16
                                   : sizeof(typename Types::Carry) > 8 ? 28
                                                                       : 32;

// A thread walks down a column this short in about the time of the three launches that pieces take.
constexpr int kLongestUncutColumn = 256;

// No piece is shorter than this, which keeps the scratch for their totals within 7% of the input's size.
constexpr int kLeastPieceBytes = 256;

}  // namespace gpuops::scan::tuning
