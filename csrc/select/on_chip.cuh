// A block's candidates, in shared memory: the whole of a short row, or what a sample's thresholds let
// through.
#pragma once

#include <bit>

#include "device/counting.cuh"
#include "select/sampling.cuh"

namespace gpuops::select {

// Shared memory has the bins, then the candidates, where the sample lies first, and then `spare` more
// records.
struct BlockPlan {
  int threads, samples, capacity, spare, bin_bytes, shared_bytes;
  float margin = tuning::kMargin;

  // For `blocks` rows of `length`. `room(samples)` is how many candidates must fit with a sample of that
  // size.
  template <class Word, class Count = Word, class Room>
  static BlockPlan make(int64_t blocks, int64_t length, int spare, Room room,
                        int usual_samples = tuning::kUsualSamples) {
    const Device& device = current_device();
    const int64_t fitting = most_records<Word, Count>() - spare;
    int64_t samples =
        clamp(length / tuning::kElementsPerSample / kGroupSize * kGroupSize, kGroupSize, usual_samples);
    while (room(samples) > fitting && 2 * samples <= fitting) samples *= 2;
    int64_t capacity = max<int64_t>(room(samples), samples);
    if (length <= min(max(capacity * 3 / 2, tuning::kLongestUnsampledRow), fitting))
      capacity = max(length, room(samples));

    // An even capacity aligns the spare records for loads of two.
    BlockPlan plan{
        .samples = int(samples), .capacity = int(round_up(min(capacity, 1 << 20), 2)), .spare = spare};
    const int record_bytes = (plan.capacity + spare) * sizeof(Record<Word>);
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
    plan.threads = max(min(filling, useful), kWarpSize);
    plan.bin_bytes = Bins<Word, Count>::bytes_for(plan.threads);
    plan.shared_bytes = plan.bin_bytes + record_bytes;
    return plan;
  }

  // That leave room for a second block, whose reading hides this one's other work, where the GPU has such
  // room.
  template <class Word, class Count = Word>
  static int most_records() {
    const Device& device = current_device();
    const int bytes =
        max(device.shared_for_each_of(2) - Bins<Word, Count>::bytes_for(tuning::kMostThreads / 2),
            min(device.shared_per_block, 96 * 1024) - Bins<Word, Count>::bytes_for(tuning::kMostThreads));
    return (bytes - tuning::kStaticSharedBytes) / sizeof(Record<Word>);
  }

  bool fits() const { return shared_bytes + tuning::kStaticSharedBytes <= current_device().shared_per_block; }
  LaunchShape shape(int64_t blocks) const { return {blocks, threads, shared_bytes}; }

  template <class Word>
  __device__ Record<Word>* candidates() const {
    return reinterpret_cast<Record<Word>*>(dynamic_shared<char>() + bin_bytes);
  }
};

// Neighbours come four to a stratum, since a load of one costs as much.
template <class Word>
__device__ __forceinline__ Stored<Word> draw_sample(const Row<Word>& row, const BlockPlan& plan) {
  Record<Word>* sample = plan.candidates<Word>();
  const int strata = plan.samples / kGroupSize;
  const Word groups = row.size() / kGroupSize;
  for (int stratum = threadIdx.x; stratum < strata; stratum += blockDim.x) {
    const auto group = row.group_at(kGroupSize * sampled_position(stratum, float(groups) / strata, groups));
#pragma unroll
    for (int i = 0; i < kGroupSize; ++i) sample[i * strata + stratum] = group[i];
  }
  __syncthreads();
  return {sample, Word(plan.samples)};
}

template <class Word>
struct Collected {
  Pool<Word> pool;  // If its count is beyond the capacity, some were lost and it must not be read.
  Word masked;      // Of this thread's elements.
};

// Reads a row, and keeps the records that pass `test`, in any order.
template <class Word, class Test>
__device__ __forceinline__ Collected<Word> collect(const Row<Word>& row, Record<Word>* records,
                                                   uint32_t capacity, Test test) {
  __shared__ uint32_t count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  // Addresses that the compiler would work out again for each record.
  uint32_t counter = shared_address(&count), slots = shared_address(records);
  keep_in_register(counter), keep_in_register(slots), keep_in_register(capacity);
  // One branch and one atomic for a batch, since a warp waits for each.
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

// A row that fits is kept whole, which needs no atomics. `see(record)` gets each, the hidden ones too.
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

// About `wanted` of the row's records are at most this. Every block that asks gets the same answer.
template <class Word>
__device__ __forceinline__ Record<Word> sampled_threshold(Team block, const Row<Word>& row, Word wanted,
                                                          const BlockPlan& plan) {
  const SampleRanks ranks(float(wanted) / row.size(), plan.samples, row.size(), plan.margin);
  return high_threshold<Word>(block, draw_sample(row, plan), plan.samples, ranks);
}

// A start of the row's order: about its first `wanted` records, and for certain its first `needed`. `needed`
// is at least 1, and at most the capacity and the row's size, which is below 2^32.
template <class Word>
__device__ __forceinline__ Pool<Word> collect_first(Team block, const Row<Word>& row, Word wanted,
                                                    Word needed, const BlockPlan& plan) {
  if (row.size() <= plan.capacity) return collect_all(row, plan.candidates<Word>(), [](Record<Word>) {}).pool;
  Record<Word> threshold = sampled_threshold(block, row, wanted, plan);
  for (;;) {
    const Pool<Word> pool = collect(row, plan.candidates<Word>(), plan.capacity, [=](Record<Word> record) {
                              return record <= threshold;
                            }).pool;
    if (pool.count >= needed && pool.count <= plan.capacity) return pool;
    // The sample misled. This threshold cannot.
    threshold =
        narrow<Word>(block, Pool<Word>{row}, {}, needed - 1, Word(plan.capacity - needed + 1)).bracket.high;
  }
}

}  // namespace gpuops::select
