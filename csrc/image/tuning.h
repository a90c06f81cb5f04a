// Block shapes of the CUDA image kernels.
#pragma once

namespace gpuops::image::tuning {

// Of a block that turns a histogram into a table: one for each level of a byte.
constexpr int kTableThreads = 256;

// Elements that a thread of `fill_rows` computes before it stores any, so that their loads overlap.
constexpr int kFillBatch = 8;

// What a block looks up with one copy of a plane's table: two rounds of loads for each of its eight warps.
constexpr int kLookUpBytes = 32 * 1024;

// Rows or vectors that a thread of CLAHE has in flight.
constexpr int kTileLoads = 4;

// The counters of a tile. Sixteen copies of three channels fit, and four such blocks keep memory busy.
constexpr int kTileCounterBytes = 48 * 1024;

// A thread that blends tiles works out its columns' weights once. Few warps and many rows repay that.
constexpr int kBlendThreads = 128;
constexpr int kBlendRows = 160;
constexpr int kBlendTableBytes = 48 * 1024;

// Pixels for a block of tone mapping. Counting takes more, because each block clears and flushes a table.
constexpr int kTonePixels = 8192;
constexpr int kToneCountPixels = 16384;

// A pixel is 12 bytes for one atomic, so a few copies of each counter are enough.
constexpr int kToneCounterBytes = 16 * 1024;

// A blur's sums and window take 64 registers. Three blocks leave each thread 80, and overlap one block's
// loads with the others' arithmetic.
constexpr int kBlurBlocks = 3;

// What lies between the two passes of the plain blur: enough to fill a GPU, and little beside a large batch.
constexpr int kBlurScratchSamples = 1 << 24;

}  // namespace gpuops::image::tuning
