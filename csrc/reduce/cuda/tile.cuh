// A tile of consecutive entries, staged in shared memory for the segmented reduction of runs.cuh.
//
// Staging looks up, once for the whole block, all that does not depend on the column: where each entry's row
// is, whether the entry is left out, and where a run of equal keys starts. It hides whether the runs come
// from sorted keys or from offsets.
#pragma once

#include "device/warp/search.cuh"
#include "reduce/cuda/load_rows.cuh"
#include "reduce/cuda/methods.h"
#include "reduce/cuda/tuning.h"

namespace gpuops::reduce {

// Returns how many offsets lie at or before an entry. All lanes of a warp call this with the same entry.
__device__ __forceinline__ int64_t warp_count_offsets(const Segments& segments, int64_t entry) {
  const auto are_passed = [&](int64_t count) { return count == 0 || segments.offset(count - 1) <= entry; };
  return warp_search(segments.count + 2, are_passed) - 1;
}

class StagedTile {
 public:
  // Without `has_rows`, the caller finds an entry by its slot alone, and only keys and flags are staged.
  static int bytes_for(const Reduction& job, int capacity, bool has_rows) {
    const int per_entry = sizeof(uint32_t) + has_rows * (1 + needs_positions(job)) * sizeof(int64_t);
    return round_up(capacity, kWarpSize) * per_entry + 2 * ceil_div(capacity, kWarpSize) * sizeof(uint32_t);
  }

  // The tile has the slots [begin, begin + size) of an arrangement. `shared` is aligned to 16 bytes.
  __device__ StagedTile(const Reduction& job, void* shared, int64_t begin, int size, bool has_rows)
      : job_(job),
        has_rows_(has_rows),
        begin_(begin),
        row_bytes_(job.input.stride * width_of(job.input.dtype)),
        size_(size),
        padded_(round_up(size, kWarpSize)),
        offsets_(static_cast<int64_t*>(shared)),
        positions_(offsets_ + (has_rows ? padded_ : 0)),
        keys_(reinterpret_cast<uint32_t*>(positions_ + (has_rows && needs_positions(job) ? padded_ : 0))),
        kept_(keys_ + padded_),
        starts_(kept_ + padded_ / kWarpSize) {}

  // All threads of the block call one of the next two, and then pass a barrier.
  __device__ void stage_sorted(const uint32_t* keys, ConstIndices positions) const {
    for_each_round([&](const auto& slots) {
      const uint32_t in_groups = stage_keys(slots, keys);
      put_flags(kept_, slots, has_rows_ ? in_groups & stage_rows(slots, positions) : in_groups);
    });
  }

  __device__ void stage_ragged() const {
    const Segments& segments = job_.groups.segments;
    __shared__ int64_t passed[2];
    if (warp_index() < 2) {
      const int64_t count = warp_count_offsets(segments, begin_ + warp_index() * (size_ - 1));
      if (lane_index() == 0) passed[warp_index()] = count;
    }
    const int low = clamp(segments.offset(0) - begin_, 0, size_);
    const int high = clamp(segments.offset(segments.count) - begin_, 0, size_);
    if (has_rows_) for_each_round([&](const auto& slots) { put_flags(kept_, slots, stage_rows(slots, {})); });
    __syncthreads();
    for (int word = threadIdx.x; word < padded_ / kWarpSize; word += tuning::kThreads) {
      const auto below = [&](int slot) {
        return uint32_t((1ull << clamp(slot - word * kWarpSize, 0, kWarpSize)) - 1);
      };
      kept_[word] = (has_rows_ ? kept_[word] : ~0u) & below(high) & ~below(low);
      starts_[word] = 0;
    }
    __syncthreads();

    // The offsets [first, last) lie inside the tile, and each starts a run unless its segment is empty. If
    // they outnumber the entries, it is quicker for each entry to search for its own.
    const int64_t first = passed[0], count = passed[1] - first;
    if (threadIdx.x == 0) keys_[0] = first == 0 ? segments.count : first - 1;
    for (int i = threadIdx.x; i < min(count, size_); i += tuning::kThreads) {
      const auto is_passed = [&](int64_t j) { return segments.offset(first + j) <= begin_ + i; };
      const int64_t segment = first + (count <= size_ ? i : max(binary_search(count, is_passed) - 1, 0));
      const int64_t start = segments.offset(segment), slot = start - begin_;
      const bool has_entries = segment == segments.count || segments.offset(segment + 1) > start;
      if (has_entries && slot > 0 && slot < size_ && (count <= size_ || slot == i)) {
        keys_[slot] = segment;
        atomicOr(starts_ + slot / kWarpSize, 1u << slot % kWarpSize);
      }
    }
  }

  // These take the first slot of a batch, which is a multiple of its size. Bit i or element i is of its ith
  // entry. Slots past the tile's end count as left out, and even those have a row that can be read.
  template <int kBatch>
  __device__ uint32_t kept(int slot) const {
    return flags_at<kBatch>(kept_, slot);
  }

  // The tile's first entry does not count as a start.
  template <int kBatch>
  __device__ uint32_t starts(int slot) const {
    return flags_at<kBatch>(starts_, slot);
  }

  template <int kBatch>
  __device__ Vec<int64_t, kBatch> byte_offsets(int slot) const {
    return *reinterpret_cast<const Vec<int64_t, kBatch>*>(offsets_ + slot);
  }

  // This is staged only for a job with weights or positions.
  __device__ int64_t position(int slot) const { return positions_[slot]; }

  // This is staged only for the first slot, and where a run starts.
  __device__ uint32_t key(int slot) const { return keys_[slot]; }

 private:
  // A thread stages this many slots at a time, whose loads are in flight together.
  static constexpr int kRound = 4;
  using Slots = Vec<int, kRound>;

  GPUOPS_HD static bool needs_positions(const Reduction& job) {
    return job.weights.data || job.output.positions;
  }

  template <int kBatch>
  __device__ static uint32_t flags_at(const uint32_t* words, uint32_t slot) {
    return words[slot / kWarpSize] >> slot % kWarpSize & ((1 << kBatch) - 1);
  }

  template <class Stage>
  __device__ __forceinline__ void for_each_round(Stage stage) const {
    for (int first = threadIdx.x; first < padded_; first += kRound * tuning::kThreads) {
      Slots slots;
#pragma unroll
      for (int i = 0; i < kRound; ++i) slots[i] = first + i * tuning::kThreads;
      stage(slots);
    }
  }

  // Bit i of `flags` is that of the thread's ith slot.
  __device__ void put_flags(uint32_t* words, const Slots& slots, uint32_t flags) const {
#pragma unroll
    for (int i = 0; i < kRound; ++i) {
      const uint32_t word = __ballot_sync(kAllLanes, flags >> i & 1);
      if (lane_index() == 0 && slots[i] < padded_) words[uint32_t(slots[i]) / kWarpSize] = word;
    }
  }

  // Returns a bit for each slot that is in a group.
  __device__ uint32_t stage_keys(const Slots& slots, const uint32_t* all_keys) const {
    const uint32_t* keys = all_keys + begin_;
    uint32_t own[kRound], earlier[kRound], starts = 0, in_groups = 0;
#pragma unroll
    for (int i = 0; i < kRound; ++i)
      own[i] = keys[min(slots[i], size_ - 1)], earlier[i] = keys[clamp(slots[i] - 1, 0, size_ - 1)];
#pragma unroll
    for (int i = 0; i < kRound; ++i) {
      if (slots[i] < padded_) keys_[slots[i]] = own[i];
      starts |= uint32_t(own[i] != earlier[i]) << i;
      in_groups |= uint32_t(slots[i] < size_ && own[i] < uint32_t(job_.groups.count)) << i;
    }
    put_flags(starts_, slots, starts);
    return in_groups;
  }

  // Returns a bit for each slot that has a row.
  __device__ uint32_t stage_rows(const Slots& slots, ConstIndices order) const {
    Vec<int64_t, kRound> rows;
#pragma unroll
    for (int i = 0; i < kRound; ++i) rows[i] = begin_ + min(slots[i], size_ - 1);
    if (order) rows = load_indices(order, rows);
#pragma unroll
    for (int i = 0; i < kRound; ++i) {
      if (needs_positions(job_) && slots[i] < padded_) positions_[slots[i]] = rows[i];
    }
    const uint32_t found = job_.gather.indices ? look_up_rows(job_, rows) : ~0u;
#pragma unroll
    for (int i = 0; i < kRound; ++i) {
      if (slots[i] < padded_) offsets_[slots[i]] = rows[i] * row_bytes_;
    }
    return found;
  }

  const Reduction& job_;
  bool has_rows_;
  int64_t begin_, row_bytes_;
  int size_, padded_;
  int64_t *offsets_, *positions_;
  uint32_t *keys_, *kept_, *starts_;
};

}  // namespace gpuops::reduce
