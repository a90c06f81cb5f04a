// The block shapes of selection on the GPU, and the thresholds between its methods.
#pragma once

namespace gpuops::select::tuning {

// A multiprocessor runs this many threads, in one block or several. That leaves each thread 64 registers.
constexpr int kMostThreads = 1024;

// Up to this length, a block of half as many threads saves more at its barriers than it loses in reading.
constexpr int kLongestRowForHalfBlock = 65536;

// Each thread keeps loads of this size in flight. All threads together then have twice what hides the
// latency.
constexpr int kBytesInFlight = 64;

// A thread picks up to this many candidates from its batch one by one.
constexpr int kMostPickedSingly = 2;

// The radix select seldom has to read the row, and the registers that it takes are lost to its callers.
constexpr int kBytesInFlightOfSearch = 16;

// A thread's bins are one vector of counts, which it clears and scans.
constexpr int kBinsPerThread = 4;

// With thresholds this many standard deviations out, a sample misleads once in some 100,000 rows.
constexpr float kMargin = 4.5f;

// A larger sample lets fewer candidates through, and costs more itself. A short row is simply kept whole.
constexpr int kElementsPerSample = 16;
constexpr int kUsualSamples = 1024;
constexpr int kLongestUnsampledRow = 4096;

// Top-k samples a short row more densely, since most of its time goes to the candidates. A long row repays a
// large sample if k is large, or if a cluster shares the row.
constexpr int kElementsPerSampleOfTop = 8, kFewestSamplesOfTop = 128;
constexpr int kLeastKOfLargeSample = 512, kLargeSample = 2048;

// A thread holds this many strata of a sample in its registers, which limits the sample of the largest block.
constexpr int kMostStrataOfThread = 2, kMostSamples = 8192;

// Where copies of a key pass together, the candidates often use up their slack. So top-k adds one slot for
// each this many, if there is space.
constexpr int kCapacityPerSpareForTies = 6;

// Every warp of a top-k block pays for the same scans and barriers, so a thread should read at least one
// batch. With over four batches, a row's time grows too long to hide behind the other blocks. A block that
// has a multiprocessor to itself gets two warps for each scheduler, which hide each other's latency.
constexpr int kFewestElementsOfThread = 16, kMostElementsOfThread = 64;
constexpr int kThreadsOfLoneBlock = 256;

// A threshold in a tail is mostly found in one round if it may let this many more samples through. That is
// worth up to this many more candidates.
constexpr float kSlackInTail = 32;
constexpr float kMostCandidatesOfSlack = 2048;

// Beside its records, a block needs at most the first of these for its reductions. With its bins and the
// driver's share, it needs about the second.
constexpr int kStaticSharedBytes = 4096;
constexpr int kBlockOverheadBytes = 7168;

// To sort the candidates, each is compared with all others in its bin. With more than this in one bin, a
// bitonic network is quicker. The network's cost for each record grows with k, and so does the limit.
constexpr int kMostInBin = 128, kMostInBinOfMany = 512;
constexpr int kLargestSortOnChip = 4096;

// A warp holds a row of this length in its registers, eight records to a lane.
constexpr int kLongestRowInRegisters = 256;

// With a thread for each of this many rows, every multiprocessor has several warps.
constexpr int64_t kFewestRowsForThreads = 1 << 15;

// Such a row takes a round of merging for each result. A block's search costs about as much as this many.
constexpr int kMostMergeRounds = 32;

// A warp with a longer row takes up to k rounds for each batch, and reading a batch costs about as much as
// four. The warp beats a block while its length times its rounds stays below kWorkForWarp for each warp on a
// multiprocessor. More warps than fill the multiprocessor do not count.
constexpr int kMostRoundsOfWarp = 16, kRoundsOfReading = 4;
constexpr int kWorkForWarp = 4096, kWarpsToFillMultiprocessor = 16;

// One block reads this many elements in the time that the launches of the whole grid take.
constexpr int kLongestRowForOneBlock = 1 << 18;

// A cluster's barrier and its reads of other blocks take as long as one block needs for half of this row. The
// largest clusters need parts of twice the least length.
constexpr int kShortestRowOfCluster = 16384;
constexpr int kShortestPartOfCluster = 4096, kLargestClusterOfShortParts = 8;

// A cluster needs neighbouring multiprocessors, so larger ones than this are sure to fit only on half of the
// GPU.
constexpr int kLargestClusterOfFullGpu = 4;

// Each block that finishes a share of the candidates must first read all of them.
constexpr int kResultsPerFinisher = 128, kMostFinishers = 8;

// Sharing a row among independent blocks costs a second launch, and k records for each part, which one block
// must then sort.
constexpr int kShortestSharedRow = 32768;
constexpr int kShortestPart = 2048;
constexpr int kElementsPerRecordOfPart = 32;
constexpr int kMostRecordsOfParts = 4096;

// Selecting more than one element in this many, and sorting those, takes as long as sorting all.
constexpr int kLeastElementsPerSelected = 8;

// A grid pass looks for this many ranks at once, since their thresholds must stay in registers.
constexpr int kMostBrackets = 4;

// A sort costs about twenty reads of the input. A block takes two for each quantile, and a grid pass two for
// each four.
constexpr int kMostSelectedQuantiles = 8, kMostSelectedQuantilesOfLongRows = 24;

// Rows up to this length are sorted in the time of a few reads.
constexpr int kLongestCheaplySortedRow = 1024, kMostSelectedQuantilesOfShortRows = 2;

// This many keys are sorted in the time that the launches of a grid pass take.
constexpr int kSortedDuringGridPass = 1 << 22;

// Sorting spends a block on each row. In that time, this many elements are merged in registers.
constexpr int kMergedInTimeOfRow = 192;

// Each sample of a grid pass costs a sector of memory. The most leave 1% of a row between a median's
// thresholds.
constexpr int kElementsPerGridSample = 64;
constexpr int kMostGridSamples = 1 << 18;

// Each block of a team should have more records to count than bins to post. If the sample misleads, the team
// reads the row, so each block's share of that should be short too.
constexpr int kTeamThreads = 512;
constexpr int kRecordsPerTeamBlock = 8192;
constexpr int kElementsPerTeamBlock = 16384;

// Once this few records are left, a team hands them to its first block.
constexpr int kMostGathered = 4096;

// A block of a grid pass reads one piece of a row. A piece is as long as it can be, while its candidates fit
// in kStagedBytes of shared memory and the pieces still fill the GPU.
constexpr int kPieceThreads = 256, kPiecesToFillMultiprocessor = kMostThreads / kPieceThreads;
constexpr int kStagedBytes = 32 * 1024;
constexpr int kShortestPiece = 4096;
constexpr int kLongestPiece = 65536;

}  // namespace gpuops::select::tuning
