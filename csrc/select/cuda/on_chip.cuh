// Collects a block's candidates in shared memory: the whole of a short row, or what the thresholds of a
// sample let through. All threads of the block call each function here together.
#pragma once

#include "device/counting.cuh"
#include "select/cuda/block_config.cuh"

namespace gpuops::select {

// Each stratum gives a whole group of four neighbours, since loading one element would cost as much.
template <class Word>
struct Strata {
  uint32_t count;
  Word groups;

  __device__ Strata(Word length, int samples) : count(samples / kGroupSize), groups(length / kGroupSize) {}

  __device__ Word offset_in(uint32_t stratum) const {
    return kGroupSize * sampled_position(stratum, __fdividef(groups, count), groups);
  }
};

template <class Word>
__device__ __forceinline__ RecordArray<Word> draw_sample(const Row<Word>& row, const BlockConfig& config) {
  Record<Word>* sample = config.candidates<Word>();
  const Strata<Word> strata(row.size(), config.samples);
  for (uint32_t stratum = threadIdx.x; stratum < strata.count; stratum += blockDim.x) {
    const auto group = row.group_at(strata.offset_in(stratum));
#pragma unroll
    for (int i = 0; i < kGroupSize; ++i) sample[i * strata.count + stratum] = group[i];
  }
  __syncthreads();
  return {sample, Word(config.samples)};
}

// Counts all the candidates that have passed, even those that did not fit.
__device__ __forceinline__ uint32_t& candidate_count() {
  __shared__ uint32_t count;
  return count;
}

template <class Word>
struct Collected {
  Pool<Word> pool;  // If its count is above the capacity, some records were lost, and it must not be read.
  Word masked;      // This many of this thread's elements were masked.
};

// Reads a row, and appends the records that pass `test` to the candidates, in any order. It returns how many
// of this thread's elements were masked.
template <class Word, class Test>
__device__ __forceinline__ Word append_passing(const Row<Word>& row, Record<Word>* records, uint32_t capacity,
                                               Test test) {
  // The compiler would otherwise work these addresses out again for each record.
  uint32_t counter = shared_address(&candidate_count()), slots = shared_address(records);
  keep_in_register(counter), keep_in_register(slots), keep_in_register(capacity);
  // A whole batch takes one branch and one atomic, since the warp waits for each of those.
  return row.for_each_batch(Team(), [&](const auto& batch) {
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
}

// The same, starting from no candidates.
template <class Word, class Test>
__device__ __forceinline__ Collected<Word> collect(const Row<Word>& row, Record<Word>* records,
                                                   uint32_t capacity, Test test) {
  if (threadIdx.x == 0) candidate_count() = 0;
  __syncthreads();
  const Word masked = append_passing(row, records, capacity, test);
  __syncthreads();
  return {{row, records, candidate_count()}, masked};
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

}  // namespace gpuops::select
