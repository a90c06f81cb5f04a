// The sizes by which sampling works on the GPU. They were measured on an H100.
#pragma once

namespace gpuops::sampling::tuning {

// While one block waits for memory or for its team, the others on its multiprocessor search.
constexpr int kBlocksPerMultiprocessor = 3;

// The blocks of a multiprocessor have at most this many threads together. More would only repeat the search's
// bookkeeping more often, and would lack registers.
constexpr int kMostThreads = 512;

// Within that limit, a block has a thread for about this many vectors. One that has a multiprocessor to
// itself needs more threads to hide its latencies.
constexpr int kVectorsPerThread = 16, kVectorsPerThreadAlone = 8;

// A row is spread over idle multiprocessors only while each part keeps this many vectors.
constexpr int kLeastVectorsOfPart = 1024;

// Few larger clusters fit on the GPU at once, so they serve only a single row, or rows that need them.
constexpr int kLargestQuickCluster = 8;

// A cluster lies within one group of multiprocessors, so those of over two blocks fill only about this much.
constexpr int kPercentInClusters = 75;

// A guess has about a bin for this many logits, up to the limit of layout.cuh. A bin of a vocabulary then
// holds a few hundred, and two bins or more fit among the candidates.
constexpr int kLogitsPerBin = 32, kLeastBins = 256;

// A window grows past two bins only while it fills at most one in this many of the candidates' slots.
constexpr int kSparingMargin = 8;

// Each token of a shortlist adds up the masses of all the others, which limits its length. A short row is on
// chip sooner than two or three kernels can start.
constexpr int kLongestShortlist = 256, kShortestRowForShortlist = 8192;

}  // namespace gpuops::sampling::tuning
