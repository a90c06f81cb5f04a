// Thresholds of the CUDA prefix sums.
#pragma once

namespace gpuops::scan::tuning {

// Loads that a thread of the row and column kernels has in flight.
constexpr int kBatch = 8;

// A warp finishes a row this short, on its own, before the pipeline would have filled.
constexpr int kLongestShortRow = 1024;

// Longer rows get a warp each too if they would leave the pipeline's tiles part empty, and fill the GPU.
constexpr int kLeastPipelineRowBytes = 64 * 1024;
constexpr int kRowsToFillMultiprocessor = 16;

// Columns are cut no shorter than this, which keeps the sums of the pieces within 4% of the input's size.
constexpr int kLeastPieceBytes = 256;

}  // namespace gpuops::scan::tuning
