// The constants that tune the CUDA kernels of this family.
#pragma once

#include <cstdint>

namespace gpuops::regions {

constexpr int kThreads = 256;

// A batch of this many pixels keeps the GPU busy for far longer than its launches take.
constexpr int64_t kBatchPixels = 1 << 27;

// A block flattens this many nodes of the forest. Smaller tiles leave more of a long path to global memory,
// and larger ones leave fewer blocks on a multiprocessor.
constexpr int kFlatteningThreads = 512, kNodesPerThread = 8,
              kTileNodes = kFlatteningThreads * kNodesPerThread;

// Most paths to a root are this short, and the L1 cache serves them. A longer path is read from L2, where the
// other threads' shortcuts can be seen.
constexpr int kCachedSteps = 4;

// A warp collects this many joins before it makes them, which evens out their lengths among its lanes.
constexpr int kQueuedJoins = 256;

// This many blocks share a multiprocessor. A fifth would fit, but it slows the joins of a noisy volume.
constexpr int kJoiningBlocks = 4;

// Three blocks fit with no spills, but a multiprocessor of Turing has room for only 1,024 threads.
#if __CUDA_ARCH__ >= 800
constexpr int kFlatteningBlocks = 3;
#else
constexpr int kFlatteningBlocks = 2;
#endif

// With this many vectors of labels, a thread has enough loads in flight to write at the memory's speed.
constexpr int kVectorsPerThread = 4;

// The columns of bands get about this many threads on each multiprocessor. More threads would shorten their
// scans, but scatter their loads.
constexpr int kScanningThreads = 128;

// Six blocks with tiles of this size fit on a multiprocessor of an H100.
constexpr int kTileBytes = 36 * 1024;

// A long search through a line in global memory is one warp that waits for its loads. So it keeps several in
// flight, and each multiprocessor takes several lines.
constexpr int kGlobalLoads = 4, kGlobalBlocks = 4;

}  // namespace gpuops::regions
