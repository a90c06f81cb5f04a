// The size of a block, and the layout of its dynamic shared memory:
//
//   | the radix select's bins | `capacity` records: the sample, and later the candidates | `spare` records |
//
// In a cluster, a block has a second `capacity` before the spare records, for its share of all the
// candidates.
#pragma once

#include <bit>

#include "select/cuda/sampling.cuh"

namespace gpuops::select {

struct BlockConfig {
  int samples, capacity, spare;
  int cluster_blocks = 1;
  int finisher_bits = 0;  // The first 2^this blocks of a cluster share the candidates, and write the results.
  int threads, bin_bytes, shared_bytes;
  float margin = tuning::kMargin;

  // Starts a config. `needed(samples)` returns how many candidates must fit if the sample has that size. A
  // larger sample lets fewer through, so it grows until they fit. In the end they still may not.
  template <class Word, class Needed>
  static BlockConfig for_sample(int64_t samples, int spare, Needed needed) {
    const int64_t fitting = most_records<Word>() - spare;
    samples = max(samples / kGroupSize, 1) * kGroupSize;
    while (needed(samples) > fitting && 2 * samples <= min(fitting, tuning::kMostSamples)) samples *= 2;
    return for_records(max<int64_t>(needed(samples), samples), spare, samples);
  }

  // Even numbers align the records for loads of two.
  static BlockConfig for_records(int64_t capacity, int spare, int samples = 0) {
    return {samples, int(round_up(min(capacity, 1 << 20), 2)), round_up(spare, 2)};
  }

  // Returns how many records a block may hold. If the GPU has enough shared memory, that leaves space for a
  // second block on each multiprocessor, whose reading hides this one's other work.
  template <class Word>
  static int most_records() {
    const Device& device = current_device();
    const int bytes =
        max(device.shared_for_each_of(2) - Bins<Word, Word>::bytes_for(tuning::kMostThreads / 2),
            min(device.shared_per_block, 96 * 1024) - Bins<Word, Word>::bytes_for(tuning::kMostThreads));
    return (bytes - tuning::kStaticSharedBytes) / sizeof(Record<Word>);
  }

  // Completes a config for `blocks` blocks that each read `length` elements. Small blocks spend less on
  // barriers and scans, but must fill the GPU between them. `least` and `useful` bound the threads, in that
  // order of priority, and are rounded up to powers of two.
  template <class Word>
  BlockConfig with_threads(int64_t blocks, int64_t length, int64_t least, int64_t useful) const {
    const Device& device = current_device();
    const int record_bytes = (capacity * (cluster_blocks > 1 ? 2 : 1) + spare) * sizeof(Record<Word>);
    const int64_t sharing =
        clamp(min(ceil_div(blocks, device.multiprocessors),
                  device.shared_per_multiprocessor / (record_bytes + tuning::kBlockOverheadBytes)),
              1, kWarpSize);
    const int64_t filling = tuning::kMostThreads / std::bit_floor(uint64_t(sharing + sharing / 2));
    useful = length > tuning::kLongestRowForHalfBlock ? tuning::kMostThreads
                                                      : min(useful, tuning::kMostThreads / 2);
    BlockConfig config = *this;
    config.threads =
        std::bit_ceil(uint64_t(max(min(filling, useful), max(least, cluster_blocks * kWarpSize))));
    config.bin_bytes = Bins<Word, Word>::bytes_for(config.threads);
    config.shared_bytes = config.bin_bytes + record_bytes;
    return config;
  }

  bool fits() const { return shared_bytes + tuning::kStaticSharedBytes <= current_device().shared_per_block; }

  LaunchShape shape(int64_t blocks) const {
    return {
        .blocks = blocks, .threads = threads, .shared_bytes = shared_bytes, .cluster_blocks = cluster_blocks};
  }

  // Returns where the sample of a row has the end of the row's first k records.
  __device__ SampleRanks ranks_of_first(uint32_t k, uint32_t length) const {
    return {__fdividef(k, length), float(samples), float(length), margin};
  }

  template <class Word>
  __device__ Record<Word>* candidates() const {
    return reinterpret_cast<Record<Word>*>(dynamic_shared<char>() + bin_bytes);
  }

  template <class Word>
  __device__ Record<Word>* share() const {
    return candidates<Word>() + capacity;
  }

  template <class Word>
  __device__ Record<Word>* spare_records() const {
    return reinterpret_cast<Record<Word>*>(dynamic_shared<char>() + shared_bytes) - spare;
  }
};

}  // namespace gpuops::select
