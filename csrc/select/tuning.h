// Thresholds and block shapes of the CUDA selection.
#pragma once

namespace gpuops::select::tuning {

// A multiprocessor's threads, in one block or several. That leaves each 64 registers.
constexpr int kMostThreads = 1024;

// Up to this, a block of half as many saves more at its barriers than it loses in reading.
constexpr int kLongestRowForHalfBlock = 65536;

// A thread's loads. Times kMostThreads, twice what hides the latency.
constexpr int kBytesInFlight = 64;
// A search that has to read the row is rare, and the registers that it takes are lost to its callers.
constexpr int kBytesInFlightOfSearch = 16;

// One vector of counts, which a thread clears and scans.
constexpr int kBinsPerThread = 4;

// A sample misleads once in some 100,000 rows with this many standard deviations to spare.
constexpr float kMargin = 4.5f;

// A larger sample lets fewer candidates through, and costs more itself. A short row is simply kept whole.
constexpr int kElementsPerSample = 16;
constexpr int kUsualSamples = 1024;
constexpr int kNucleusSamples = 4096;  // A nucleus may be of any size, so as many should fit as can.
constexpr int kLongestUnsampledRow = 4096;

// A threshold in a tail is mostly found in one round if it may pass this many more samples. That is worth up
// to this many more candidates.
constexpr float kSlackInTail = 32;
constexpr float kMostCandidatesOfSlack = 2048;

// Beside a block's records: at most this for its reductions; and about this with its bins and the driver's
// share.
constexpr int kStaticSharedBytes = 4096;
constexpr int kBlockOverheadBytes = 7168;

// A record is compared with all others in its bin. With more than this in one, a bitonic network is quicker.
// The network's cost for each record grows with k, and the limit with it.
constexpr int kMostInBin = 128, kMostInBinOfMany = 512;
constexpr int kLargestSortOnChip = 4096;

// Short rows take a round for each result. A block's search costs about as much as this many.
constexpr int kMostMergeRounds = 32;

// A warp takes up to k rounds for each batch of its row, and reading a batch costs about as much as four. It
// beats a block while length times rounds stays below this for each row on a multiprocessor, up to so many.
constexpr int kMostRoundsOfWarp = 16, kRoundsOfReading = 4;
constexpr int kWorkForWarp = 4096, kWarpsToFillMultiprocessor = 16;

// One block reads this much in the time that the launches of a grid pass take.
constexpr int kLongestRowForOneBlock = 1 << 18;
constexpr int kLongestNucleusRow = 1 << 19;

// Every part of a row draws the whole sample, so more would gain little.
constexpr int kMostPartsOfNucleus = 16;

// Top-p writes a row in pieces, of which L2 must hold one for every running block. Each piece goes through
// all the candidates again, so smaller ones would cost more than they save.
constexpr int kPercentOfL2ForPieces = 70;
constexpr int kLeastFilledBytes = 32 * 1024, kMostFilledBytes = 64 * 1024;

// Cutting rows into parts costs a barrier across the grid, and k records for each part, which one block must
// then sort.
constexpr int kShortestCutRow = 32768;
constexpr int kShortestPart = 2048;
constexpr int kElementsPerRecordOfPart = 32;
constexpr int kMostRecordsOfParts = 4096;

// Selecting more than one element in this many, and sorting those, takes as long as sorting all.
constexpr int kLeastElementsPerSelected = 8;

// A sort costs about twenty reads. A block takes two for a quantile, and a grid pass two for four.
constexpr int kMostSelectedQuantiles = 8;
constexpr int kMostSelectedQuantilesOfLongRows = 24, kQuantilesOfGridPass = 4;

// Short rows are sorted in a few reads' time, and so are this many keys in that of a grid pass's launches.
constexpr int kLongestCheaplySortedRow = 1024, kMostSelectedQuantilesOfShortRows = 2;
constexpr int kSortedDuringGridPass = 1 << 22;

// Sorting spends a block on each row, in whose time this many elements are merged in registers.
constexpr int kMergedInTimeOfRow = 192;

// The grid's sample. Each costs a sector; the most leave 1% of a row between a median's thresholds.
constexpr int kElementsPerGridSample = 64;
constexpr int kMostGridSamples = 1 << 18;

// A team's block should have more records than bins to post, and its part of a misled row should be short.
constexpr int kTeamThreads = 512;
constexpr int kRecordsPerTeamBlock = 8192;
constexpr int kElementsPerTeamBlock = 16384;
constexpr int kMostGathered = 4096;

// A piece of a grid pass is as long as lets its candidates fit the stage, and the pieces fill the GPU.
constexpr int kPieceThreads = 256, kPiecesToFillMultiprocessor = kMostThreads / kPieceThreads;
constexpr int kStagedBytes = 32 * 1024;
constexpr int kShortestPiece = 4096;
constexpr int kLongestPiece = 65536;

}  // namespace gpuops::select::tuning
