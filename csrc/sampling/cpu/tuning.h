// The sizes by which sampling works on the CPU.
#pragma once

namespace gpuops::sampling {

// A row is read this many logits at a time, so that the loops over them run from the L1 cache.
constexpr int kBatch = 1024;

// The compiler may not reorder a reduction of floats, so loops keep this many running extremes side by side.
constexpr int kLanes = 16;

// A guess has about a bin for this many logits, since each bin costs an exponential.
constexpr int kLogitsPerBin = 16, kLeastBins = 32, kMostBins = 2048;

// All logits of a shorter row become candidates, which is quicker than a guess.
constexpr int kLongestUnguessedRow = 128;

// A few bins of a vocabulary fit among this many candidates. Each round of their search has a few more bins.
constexpr int kMostCandidates = 1024, kCandidateBins = 64;

}  // namespace gpuops::sampling
