// The sizes and thresholds of the CPU's scans.
#pragma once

#include <cstdint>

namespace gpuops::scan::tuning {

// A piece has about this many elements in all its columns, and at least this many rows.
constexpr int64_t kPieceElements = 1 << 15;
constexpr int64_t kLeastPieceLength = 256;

// This many lines, or bands, occupy the threads without being cut into pieces.
constexpr int64_t kEnoughLines = 16;

// The running totals of this many columns stay in L1.
constexpr int64_t kBandColumns = 1024;

// Fewer columns than this are quicker one by one, with the running total in a register.
constexpr int64_t kLeastBandColumns = 4;

// Where threads share out the columns, each gets at least this many.
constexpr int64_t kLeastColumnsOfThread = 256;

// On a shorter line, threads gain too little to repay the pass that finds the totals of its pieces.
constexpr int64_t kLeastSharedLine = 6 * kPieceElements;

// Fewer elements than this are quicker to convert one by one.
constexpr int64_t kLeastConvertedTogether = 16;

// A batch of lifted elements stays in L1.
constexpr int64_t kLiftedAtOnce = 256;

// A row of more columns than this fills a vector by itself.
constexpr int kMostLiftedColumns = 7;

// Short lines of 16-bit floats are converted into a buffer of this many floats, at least 8 lines at a time.
constexpr int kConvertedAtOnce = 2048, kLongestConvertedLine = kConvertedAtOnce / 8;

}  // namespace gpuops::scan::tuning
