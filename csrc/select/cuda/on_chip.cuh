// Collects a block's candidates in shared memory: the whole of a short row, or what the thresholds of a
// sample let through. All threads of the block call each function here together.
#pragma once

#include <bit>

#include "device/counting.cuh"
#include "select/cuda/sampling.cuh"

namespace gpuops::select {

// The size of a block, and the layout of its dynamic shared memory:
//
//   | the radix select's bins | `capacity` records: the sample, and later the candidates | `spare` records |
struct BlockConfig {
  int threads, samples, capacity, spare, bin_bytes, shared_bytes;
  float margin = tuning::kMargin;

  // Configures `blocks` blocks that each read `length` elements. `needed(samples)` returns how many
  // candidates must fit if the sample has that size. The result may not fit the GPU.
  template <class Word, class Count = Word, class Needed>
  static BlockConfig make(int64_t blocks, int64_t length, int spare, Needed needed,
                          int usual_samples = tuning::kUsualSamples) {
    const Device& device = current_device();
    const int64_t fitting = most_records<Word, Count>() - spare;
    int64_t samples =
        clamp(length / tuning::kElementsPerSample / kGroupSize * kGroupSize, kGroupSize, usual_samples);
    while (needed(samples) > fitting && 2 * samples <= fitting) samples *= 2;
    int64_t capacity = max<int64_t>(needed(samples), samples);
    if (length <= min(max(capacity * 3 / 2, tuning::kLongestUnsampledRow), fitting))
      capacity = max(length, needed(samples));

    // An even capacity aligns the spare records for loads of two.
    BlockConfig config{
        .samples = int(samples), .capacity = int(round_up(min(capacity, 1 << 20), 2)), .spare = spare};
    const int record_bytes = (config.capacity + spare) * sizeof(Record<Word>);
    // Small blocks spend less on barriers and scans, but must fill the GPU between them.
    const int64_t sharing =
        clamp(min(ceil_div(blocks, device.multiprocessors),
                  device.shared_per_multiprocessor / (record_bytes + tuning::kBlockOverheadBytes)),
              1, kWarpSize);
    const int64_t filling = tuning::kMostThreads / std::bit_floor(uint64_t(sharing + sharing / 2));
    const int64_t useful =
        length > tuning::kLongestRowForHalfBlock
            ? tuning::kMostThreads
            : min<int64_t>(std::bit_ceil(uint64_t(length / kGroupSize)), tuning::kMostThreads / 2);
    config.threads = max(min(filling, useful), kWarpSize);
    config.bin_bytes = Bins<Word, Count>::bytes_for(config.threads);
    config.shared_bytes = config.bin_bytes + record_bytes;
    return config;
  }

  // Returns how many records a block may hold. If the GPU has enough shared memory, that leaves space for a
  // second block on each multiprocessor, whose reading hides this one's other work.
  template <class Word, class Count = Word>
  static int most_records() {
    const Device& device = current_device();
    const int bytes =
        max(device.shared_for_each_of(2) - Bins<Word, Count>::bytes_for(tuning::kMostThreads / 2),
            min(device.shared_per_block, 96 * 1024) - Bins<Word, Count>::bytes_for(tuning::kMostThreads));
    return (bytes - tuning::kStaticSharedBytes) / sizeof(Record<Word>);
  }

  // Returns about how many of a row's first records a block can ask for, so that the candidates still fit.
  int64_t most_first_records(int64_t length) const {
    int64_t most = capacity;
    while (length > capacity && most > 0 &&
           candidate_capacity(length, samples, double(most) / length, true) > capacity)
      most = most * 31 / 32;
    return most;
  }

  bool fits() const { return shared_bytes + tuning::kStaticSharedBytes <= current_device().shared_per_block; }
  LaunchShape shape(int64_t blocks) const { return {blocks, threads, shared_bytes}; }

  template <class Word>
  __device__ Record<Word>* candidates() const {
    return reinterpret_cast<Record<Word>*>(dynamic_shared<char>() + bin_bytes);
  }
};

// Each stratum gives a whole group of four neighbours, since loading one element would cost as much.
template <class Word>
__device__ __forceinline__ RecordArray<Word> draw_sample(const Row<Word>& row, const BlockConfig& config) {
  Record<Word>* sample = config.candidates<Word>();
  const int strata = config.samples / kGroupSize;
  const Word groups = row.size() / kGroupSize;
  for (int stratum = threadIdx.x; stratum < strata; stratum += blockDim.x) {
    const auto group = row.group_at(kGroupSize * sampled_position(stratum, float(groups) / strata, groups));
#pragma unroll
    for (int i = 0; i < kGroupSize; ++i) sample[i * strata + stratum] = group[i];
  }
  __syncthreads();
  return {sample, Word(config.samples)};
}

template <class Word>
struct Collected {
  Pool<Word> pool;  // If its count is above the capacity, some records were lost, and it must not be read.
  Word masked;      // This many of this thread's elements were masked.
};

// Reads a row, and keeps the records that pass `test`, in any order.
template <class Word, class Test>
__device__ __forceinline__ Collected<Word> collect(const Row<Word>& row, Record<Word>* records,
                                                   uint32_t capacity, Test test) {
  __shared__ uint32_t count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  // The compiler would otherwise work these addresses out again for each record.
  uint32_t counter = shared_address(&count), slots = shared_address(records);
  keep_in_register(counter), keep_in_register(slots), keep_in_register(capacity);
  // A whole batch takes one branch and one atomic, since the warp waits for each of those.
  const Word masked = row.for_each_batch(Team(), [&](const auto& batch) {
    uint32_t passing = 0;
#pragma unroll
    for (int i = 0; i < batch.kSize; ++i) count_if(test(batch[i]), passing, 1u << i);
    if (!passing) return;
    const uint32_t first = atomicAdd(&shared_at<uint32_t>(counter), __popc(passing));
    if (first + __popc(passing) > capacity) return;
    uint32_t slot = slots + first * sizeof(Record<Word>);
#pragma unroll
    for (int i = 0; i < batch.kSize; ++i) {
      if (passing >> i & 1) shared_at<Record<Word>>(slot) = batch[i], slot += sizeof(Record<Word>);
    }
  });
  __syncthreads();
  const uint32_t collected = count;
  __syncthreads();
  return {{row, records, collected}, masked};
}

// Keeps the whole of a row that fits, which needs no atomics. `see(record)` gets each record, even a hidden
// one.
template <class Word, class See>
__device__ __forceinline__ Collected<Word> collect_all(const Row<Word>& row, Record<Word>* records, See see) {
  Word masked = 0;
  for (Word first = kGroupSize * threadIdx.x; first < row.size(); first += kGroupSize * blockDim.x) {
    const auto group = row.group_at(first);
#pragma unroll
    for (int i = 0; i < kGroupSize; ++i) {
      if (first + i >= row.size()) break;
      see(records[first + i] = group[i]);
      masked += group[i] == kHidden<Word>;
    }
  }
  __syncthreads();
  return {{row, records, row.size()}, masked};
}

// Returns a threshold that a little over `wanted` of the row's records are likely to be at or below. Every
// block that asks gets the same answer.
template <class Word>
__device__ __forceinline__ Record<Word> sampled_threshold(Team block, const Row<Word>& row, Word wanted,
                                                          const BlockConfig& config) {
  const SampleRanks ranks(float(wanted) / row.size(), config.samples, row.size(), config.margin);
  return high_threshold<Word>(block, draw_sample(row, config), config.samples, ranks);
}

// Collects the first records of a row's order: about `wanted` of them, and for certain `needed`. `needed` is
// at least 1, and at most the capacity and the row's size, which is below 2^32.
template <class Word>
__device__ __forceinline__ Pool<Word> collect_first(Team block, const Row<Word>& row, Word wanted,
                                                    Word needed, const BlockConfig& config) {
  if (row.size() <= config.capacity)
    return collect_all(row, config.candidates<Word>(), [](Record<Word>) {}).pool;
  Record<Word> threshold = sampled_threshold(block, row, wanted, config);
  for (;;) {
    const Pool<Word> pool =
        collect(row, config.candidates<Word>(), config.capacity, [=](Record<Word> record) {
          return record <= threshold;
        }).pool;
    if (pool.count >= needed && pool.count <= config.capacity) return pool;
    // The sample has misled. A search of the row itself gives a threshold that cannot.
    threshold =
        narrow<Word>(block, Pool<Word>{row}, {}, needed - 1, Word(config.capacity - needed + 1)).bracket.high;
  }
}

}  // namespace gpuops::select
