// Finds the threshold of a row's first k records mostly in one round of counting, from a sample in registers.
// The row is contiguous 16-bit or 32-bit floats.
//
// The radix select of sampling.cuh takes two or three rounds, which would be half of the time of a short row.
// Here the bins widen with their distance from the best key, as the gaps between floats do. They therefore
// resolve the start of the order, wherever the keys lie and however far the others reach.
#pragma once

#include "device/grid/cluster.cuh"
#include "select/cuda/on_chip.cuh"

namespace gpuops::select {

class LogarithmicBins {
 public:
  __device__ explicit LogarithmicBins(uint32_t least)
      : least_(least),
        shift_(kMantissaBits + kOctaveBits - bit_width(uint64_t(blockDim.x * tuning::kBinsPerThread - 1))) {}

  __device__ uint32_t of(uint32_t key) const {
    return (bit_cast<uint32_t>(__fadd_rz(__uint2float_rz(key - least_), 1)) - kOne) >> shift_;
  }

  // Returns a record that comes after about all of a bin. Keys are multiples of 2^`unused_bits` apart.
  __device__ uint64_t end_of(uint32_t bin, int unused_bits) const {
    const uint32_t distance = __float2uint_ru(bit_cast<float>(kOne + ((bin + 1) << shift_))) - 2;
    return record_of(least_ + (min(distance, ~least_) >> unused_bits << unused_bits), uint32_t(INT32_MAX));
  }

 private:
  static constexpr int kMantissaBits = 23, kOctaveBits = 5;
  static constexpr uint32_t kOne = 127 << kMantissaBits;

  uint32_t least_;
  int shift_;
};

// These lie in shared memory, which spares the registers of the loop that reads the row.
template <class Word>
struct Thresholds {
  Record<Word> last;    // The candidates are the records up to this one.
  Bracket<Word> share;  // This block of a cluster finishes these.
  uint32_t are_raw;     // See float_stream.cuh.

  __device__ Record<Word> record_from(Record<Word> candidate, const Input<Word>& input) const {
    return are_raw ? record_of(input.order(key_of(candidate)), index_of(candidate)) : candidate;
  }

  __device__ static Thresholds& of_block() {
    __shared__ Vec<Record<Word>, 4> records;
    return reinterpret_cast<Thresholds&>(records);
  }
};

// All threads of the block call each method together. Each thread has one stratum or two, in the order of the
// row.
class FloatSample {
 public:
  // This touches no global memory. It pins its results, or the compiler would put them off until they are
  // needed.
  __device__ __forceinline__ FloatSample(const Row<uint32_t>& row, uint32_t k, const BlockConfig& config)
      : input_(row.input()), values_(row.address_of(0)), finisher_bits_(config.finisher_bits) {
    const uint32_t head = row.elements_before_boundary(kGroupSize * input_.width);
    const Strata<uint32_t> strata(row.size() - head, config.samples);
    const uint32_t each = strata.count > blockDim.x ? tuning::kMostStrataOfThread : 1,
                   first = threadIdx.x * each;
    strata_ = first < strata.count ? min(each, strata.count - first) : 0;
    for_each_stratum([&](int i) { positions_[i] = row.begin() + head + strata.offset_in(first + i); });
    const SampleRanks ranks = config.ranks_of_first(k, row.size());
    rank_ = clamp(ranks.high, 0, config.samples - 1);
    most_samples_ = ranks.high < config.samples ? ranks.high + ranks.slack + 1 : 0;
    keep_in_register(positions_[0]), keep_in_register(rank_), keep_in_register(most_samples_);
    Counts::clear();
    if (threadIdx.x == 0) least_key() = ~0u, Thresholds<uint32_t>::of_block().share = {};
  }

  __device__ __forceinline__ void start() {
    __builtin_assume(__isGlobal(values_));
    for_each_stratum([&](int i) {
      const char* group = values_ + size_t(positions_[i]) * input_.width;
      if (input_.width == 4) return void(keys_[i] = *reinterpret_cast<const Group*>(group));
      const auto words = *reinterpret_cast<const Vec<uint32_t, 2>*>(group);
      keys_[i][0] = words[0], keys_[i][1] = words[1];
    });
  }

  // Sets the block's thresholds, with about even shares. It returns false if too much of the sample lies near
  // the last one. The block must have passed a barrier since the constructor.
  __device__ __forceinline__ bool set_thresholds() {
    const LogarithmicBins bins(make_keys());
    const CumulativeBin<uint32_t> full = count_and_set(bins, true);
    if (is_tight(bins, full)) [[likely]]
      return true;
    if (most_samples_ == 0) return false;

    // Beyond a far outlier the bins are wide, so a second round starts them again just before the full one.
    const uint32_t origin = key_of(bins.end_of(full.bin - 1, input_.order.shift()));
    for_each_stratum([&](int i) {
#pragma unroll
      for (int j = 0; j < kGroupSize; ++j) keys_[i][j] = max(keys_[i][j], origin);
    });
    Counts::clear();
    __syncthreads();
    const LogarithmicBins finer(origin);
    return is_tight(finer, count_and_set(finer, false));
  }

 private:
  using Counts = Bins<uint32_t, uint32_t>;
  using Group = Vec<uint32_t, kGroupSize>;

  __device__ static uint32_t& least_key() {
    __shared__ uint32_t least;
    return least;
  }

  // Counts the sample into the bins, and sets the thresholds at their ends. Returns the last threshold's bin.
  __device__ __forceinline__ CumulativeBin<uint32_t> count_and_set(const LogarithmicBins& bins,
                                                                   bool sets_shares) const {
    for_each_key([&](uint32_t key) { Counts::increment(bins.of(key)); });
    __syncthreads();

    __shared__ CumulativeBin<uint32_t> last_bin;
    const Counts::Scan scan = Counts::scan();
    auto& found = Thresholds<uint32_t>::of_block();
    const auto end_of = [&](CumulativeBin<uint32_t> at) { return bins.end_of(at.bin, input_.order.shift()); };
    scan.at_rank(rank_, [&](auto at) { last_bin = at, found.last = end_of(at); });
    if (finisher_bits_ > 0 && sets_shares) {
      const uint32_t block = cluster_rank();
      if (block > 0)
        scan.at_rank(rank_ * block >> finisher_bits_, [&](auto at) { found.share.low = end_of(at); });
      if ((block + 1) >> finisher_bits_ == 0)
        scan.at_rank(rank_ * (block + 1) >> finisher_bits_, [&](auto at) { found.share.high = end_of(at); });
    }
    __syncthreads();
    return last_bin;
  }

  __device__ __forceinline__ bool is_tight(const LogarithmicBins& bins, CumulativeBin<uint32_t> at) const {
    if (at.below + at.count <= most_samples_) [[likely]]
      return true;
    return most_samples_ > 0 && divide_ties(bins, at);
  }

  // Turns the loaded words into keys, and returns the least of the whole sample.
  __device__ __forceinline__ uint32_t make_keys() {
    uint32_t least = ~0u;
    for_each_stratum([&](int i) {
      Group& keys = keys_[i];
      if (input_.width == 2)
        keys = {keys[0] << 16, keys[0] & 0xffff0000, keys[1] << 16, keys[1] & 0xffff0000};
#pragma unroll
      for (int j = 0; j < kGroupSize; ++j) least = min(least, keys[j] = input_.order(keys[j]));
    });
    least = warp_min(least);
    if (lane_index() == 0) atomicMin(&least_key(), least);
    __syncthreads();
    return least_key();
  }

  // A full bin mostly holds copies of one key. The threshold is then the position of the copy at the rank.
  __device__ __forceinline__ bool divide_ties(const LogarithmicBins& bins, CumulativeBin<uint32_t> at) const {
    uint32_t count = 0, least = ~0u, greatest = 0;
    for_each_key([&](uint32_t key) {
      if (bins.of(key) == at.bin) ++count, least = min(least, key), greatest = max(greatest, key);
    });
    uint64_t& last = Thresholds<uint32_t>::of_block().last;
    const uint32_t before = at.below + block_scan_unguarded<kAnyThreads>(count).before;
    if (rank_ - before < count) last = record_of(least, max(positions_[0], positions_[1]) + kGroupSize);
    __syncthreads();
    return __syncthreads_and(count == 0 || (least == key_of(last) && greatest == least));
  }

  template <class Visit>
  __device__ __forceinline__ void for_each_stratum(Visit visit) const {
#pragma unroll
    for (int i = 0; i < tuning::kMostStrataOfThread && i < strata_; ++i) visit(i);
  }

  template <class Visit>
  __device__ __forceinline__ void for_each_key(Visit visit) const {
    for_each_stratum([&](int i) {
#pragma unroll
      for (int j = 0; j < kGroupSize; ++j) visit(keys_[i][j]);
    });
  }

  const Input<uint32_t>& input_;
  const char* values_;
  uint32_t finisher_bits_;
  uint32_t strata_, positions_[tuning::kMostStrataOfThread] = {};  // These are this thread's.
  Group keys_[tuning::kMostStrataOfThread] = {};                   // At first these are the loaded words.
  uint32_t rank_,
      most_samples_;  // The threshold is at this rank of the sample, and may let this many through.
};

}  // namespace gpuops::select
