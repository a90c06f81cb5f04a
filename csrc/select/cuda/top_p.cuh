// top_k_top_p finds the last record that is kept, writes -inf over the row, and puts the kept logits back.
//
// A block first collects the start of its row's order on chip: the first k records, or as many as fit. A
// radix select by count finds the k-th, and one by softmax mass finds the end of the nucleus. Most often all
// that is kept is among the collected records, and the row is read at most once more, for its total mass.
// Otherwise the same searches go through the row itself, as they always do for a team of blocks on a huge
// row.
//
// If the rows are too few to fill the GPU, an earlier launch gives each row several blocks, each of which
// fills a part with -inf and collects from it. That leaves little for the row's own block to do.
#pragma once

#include <numbers>

#include "device/warp/scan.cuh"
#include "select/cuda/methods.cuh"
#include "select/mass.h"

namespace gpuops::select {
namespace {

// Weighs a record by its softmax mass, in the fixed point of select/mass.h.
template <class Word>
class Mass {
 public:
  __device__ __forceinline__ Mass(const Input<Word>& input, Record<Word> greatest)
      : order_(input.order),
        is_half_(input.rows.values.dtype == DType::kFloat16),
        scaled_greatest_(logit_of(greatest) / kDeepest) {}

  __device__ bool is_greatest_nan() const { return scaled_greatest_ != scaled_greatest_; }
  __device__ void set(MassScale scale) { unit_ = scale.unit(); }

  // Saturating costs no instruction, and turns the NaN that two equal infinities leave into a depth of 0.
  __device__ __forceinline__ uint64_t operator()(Record<Word> record) const {
    const float depth = __saturatef(float(scaled_greatest_ - logit_of(record) * (1 / kDeepest)));
    return exp2f(depth * (-kDeepest * std::numbers::log2e_v<float>)) * unit_;
  }

 private:
  using Logit = std::conditional_t<sizeof(Word) == 4, float, double>;

  // A logit this far below the greatest has no mass at any scale. A power of two divides without rounding.
  static constexpr float kDeepest = 64;

  __device__ __forceinline__ Logit logit_of(Record<Word> record) const {
    const Word top_bits = order_.top_bits_at(key_of(record));
    if (order_.shift() == 0) return bit_cast<Logit>(top_bits);
    // A bfloat16 at the top of a 32-bit word is a float.
    const uint32_t top_word = top_bits >> (8 * sizeof(Word) - 32);
    return is_half_ ? float(bit_cast<Float16>(uint16_t(top_word >> 16))) : bit_cast<float>(top_word);
  }

  TopAlignedOrder<Word> order_;
  bool is_half_;
  Logit scaled_greatest_;
  float unit_ = 0;
};

// Returns the mass of the records up to `last`. All threads of the team call this together.
template <class Word>
__device__ __noinline__ uint64_t mass_up_to(Team team, const Pool<Word> pool, Record<Word> last,
                                            const Mass<Word> mass) {
  uint64_t sum = 0;
  const auto add = [&](Record<Word> record) { sum += record <= last ? mass(record) : 0; };
  // Unlike a search, this usually reads the row, and so keeps all its loads in flight.
  pool.records ? pool.array().for_each(team, add) : void(pool.row.for_each(team, add));
  return team.sum(Vec<uint64_t, 1>{sum})[0];
}

template <class Word>
__device__ __noinline__ Pool<Word> collect_bracket(const Row<Word> row, const BlockConfig& config,
                                                   Bracket<Word> bracket) {
  return collect(row, config.candidates<Word>(), config.capacity,
                 [=](Record<Word> record) { return bracket.holds(record); })
      .pool;
}

// Fills `length` elements with these bits, by whole vectors but for the two ends.
template <class Word>
__device__ __forceinline__ void fill_row(Team team, char* output, Word length, int width, uint64_t bits) {
  FullVec<uint64_t> vector{};
  for (int shift = 0; shift < 64; shift += 8 * width) vector[0] = vector[1] |= bits << shift;
  const int per_vector = kVectorBytes / width;
  const Word head = min(length, -reinterpret_cast<uintptr_t>(output) % kVectorBytes / width),
             vectors = (length - head) / per_vector;
  for (Word i = team.thread(); i < vectors; i += team.threads())
    store_whole(output + head * width + int64_t(i) * kVectorBytes, vector);
  if (const Word i = team.thread() < head ? team.thread() : team.thread() + vectors * per_vector; i < length)
    store_element(output, i, width, bits);
}

template <class Word>
__device__ __forceinline__ Word k_of(const TopKTopP& task, uint32_t row_index, Word length) {
  const Word given = task.k.data ? task.k.size_at(row_index, length) : 0;
  return given ? given : length;
}

// The candidates that several blocks have collected from the parts of each row. Each part has a config's
// capacity.
template <class Word>
struct Parts {
  uint32_t count;
  Word length;
  uint32_t* sizes;
  Record<Word>* records;

  // Brings the candidates of all a row's parts on chip. If the sample has misled, it returns the row instead.
  __device__ __forceinline__ Pool<Word> joined(const Row<Word>& row, uint32_t row_index,
                                               const BlockConfig& config, Word needed) const {
    const uint32_t own = lane_index() < count ? sizes[row_index * count + lane_index()] : 0;
    const Prefix<uint32_t> prefix = warp_scan(own);
    if (prefix.total < needed || prefix.total > config.capacity) return {row};
    const uint32_t part = warp_index() % count, size = shuffle(own, part);
    const Record<Word>* source = records + (row_index * count + part) * config.capacity;
    Record<Word>* target = config.candidates<Word>() + shuffle(prefix.before, part);
#pragma unroll 4
    for (uint32_t i = warp_index() / count * kWarpSize + lane_index(); i < size; i += blockDim.x / count)
      target[i] = source[i];
    __syncthreads();
    return {row, config.candidates<Word>(), prefix.total};
  }
};

template <class Word>
__global__ __launch_bounds__(tuning::kMostThreads) void parts_kernel(
    const __grid_constant__ Input<Word> input, const __grid_constant__ TopKTopP task,
    const __grid_constant__ BlockConfig config, const Parts<Word> parts, Word most_wanted, uint64_t dropped) {
  await_turn_in_chain();
  const Team block;
  const uint32_t row_index = blockIdx.x / parts.count;
  const Row<Word> row(input, row_index),
      part = row.part(blockIdx.x % parts.count * parts.length, parts.length);
  const Word wanted = min(k_of(task, row_index, row.size()), most_wanted);
  fill_row(block,
           static_cast<char*>(task.output) + (int64_t(row_index) * row.size() + part.begin()) * input.width,
           part.size(), input.width, dropped);
  const Record<Word> threshold = sampled_threshold(block, row, wanted, config);
  const Pool<Word> pool = collect(part, config.candidates<Word>(), config.capacity, [=](Record<Word> record) {
                            return record <= threshold;
                          }).pool;
  const uint32_t size = min(pool.count, config.capacity + 1);
  if (threadIdx.x == 0) parts.sizes[blockIdx.x] = size;
  for (uint32_t i = threadIdx.x; size <= config.capacity && i < size; i += blockDim.x)
    parts.records[blockIdx.x * config.capacity + i] = pool.records[i];
}

template <class Word, bool kHasParts>
__global__ __launch_bounds__(tuning::kMostThreads) void nucleus_kernel(
    const __grid_constant__ Input<Word> input, const __grid_constant__ TopKTopP task,
    const __grid_constant__ BlockConfig config, const Teams teams, const __grid_constant__ Parts<Word> parts,
    Word most_wanted, uint64_t dropped, Word piece_length) {
  if (kHasParts) await_earlier_kernels();
  const Team team = kHasParts ? Team() : Team(teams);
  const Row<Word> row(input, team.index());
  const Word length = row.size(), k = k_of(task, team.index(), length);
  const double p = task.p.data ? task.p.at<double>(team.index()) : 1;

  // `start` is the first records of the row, if those were collected. `pool` is `start` if that is known to
  // hold all that is kept, and otherwise the row.
  Pool<Word> pool{row}, start{row};
  const bool fits = k <= most_wanted;
  if (most_wanted > 0 && (p < 1 || (fits && k < length))) {
    if (kHasParts) start = parts.joined(row, team.index(), config, fits ? k : 1);
    if (!start.records) start = collect_first(team, row, min(k, most_wanted), fits ? k : 1, config);
  }
  if (start.count >= k) pool = start;
  Record<Word> last =
      k < length ? narrow<Word>(team, pool, {}, k - 1, Word(1)).bracket.high : Bracket<Word>{}.high;

  if (p < 1) {
    const Record<Word> first = least_from<Word>(team, start, 0);
    Mass<Word> mass(input, first);
    // Below a NaN every record would have the full mass, so the search ends with the NaNs.
    if (mass.is_greatest_nan()) last = min(last, record_of(key_of(first), ~Word(0)));
    const MassScale scale = MassScale::for_length(length);
    mass.set(scale);
    uint64_t total = mass_up_to(team, pool, last, mass);
    if (!MassScale::is_fine_enough_for(length)) {
      mass.set(scale.refined(total, length));
      total = mass_up_to(team, pool, last, mass);
    }
    const uint64_t wanted = mass_to_reach(p, total);
    if (start.records && !pool.records && mass_up_to(team, start, last, mass) >= wanted) pool = start;
    Narrowed<Word, uint64_t> left{{first, last}, wanted - 1};
    Pool<Word> searched = pool;
    // A round over the row is costly, so the search moves on chip as soon as the records that are left fit
    // there.
    while (!searched.records && most_wanted > 0) {
      left = narrow(team, searched, left.bracket, left.rank, UINT64_MAX, mass);
      const Pool<Word> kept = collect_bracket(row, config, left.bracket);
      if (kept.count <= config.capacity) searched = kept;
    }
    last = narrow(team, searched, left.bracket, left.rank, uint64_t(0), mass).bracket.low;
  }

  char* output = static_cast<char*>(task.output) + int64_t(team.index()) * length * input.width;
  // A logit that is put back into a line that has left L2 costs a read and a write of that line.
  const Word piece = pool.records && !kHasParts ? piece_length : length;
  for (Word begin = 0; begin < length; begin += piece) {
    if (!kHasParts && last != Bracket<Word>{}.high)
      fill_row(team, output + int64_t(begin) * input.width, min(piece, length - begin), input.width, dropped);
    team.sync();
    pool.for_each(team, [&](Record<Word> record) {
      if (index_of(record) - begin < piece && record <= last)
        store_element(output, index_of(record), input.width, row.bits_of(record));
    });
  }
}

// Returns how much of its row a block fills before it puts the kept logits back there.
int piece_bytes(const BlockConfig& config) {
  const Device& device = current_device();
  const int64_t running = device.resident_blocks(config.threads, config.shared_bytes);
  return clamp(std::bit_floor(uint64_t(device.l2_bytes * tuning::kPercentOfL2ForPieces / 100 / running)),
               tuning::kLeastFilledBytes, tuning::kMostFilledBytes);
}

}  // namespace

template <class Word>
void TopP<Word>::by_blocks(Context& context, const Input<Word>& input, const TopKTopP& task,
                           const BlockConfig& config, Word most_wanted) {
  const int64_t rows = input.rows.rows;
  launch<nucleus_kernel<Word, false>>(
      context, config.shape(rows), input, task, config, Teams{rows}, Parts<Word>{}, most_wanted,
      minus_infinity_bits(input.rows.values.dtype), Word(piece_bytes(config) / input.width));
}

template <class Word>
void TopP<Word>::in_parts(Context& context, const Input<Word>& input, const TopKTopP& task,
                          const BlockConfig& config, Word most_wanted, uint32_t count) {
  const int64_t rows = input.rows.rows;
  const uint64_t dropped = minus_infinity_bits(input.rows.values.dtype);
  const Parts<Word> parts{count, Word(input.part_length(count)), context.scratch<uint32_t>(rows * count),
                          context.scratch<Record<Word>>(rows * count * config.capacity)};
  launch<parts_kernel<Word>>(context, config.shape(rows * count), input, task, config, parts, most_wanted,
                             dropped);
  launch<nucleus_kernel<Word, true>>(context, dependent(config.shape(rows)), input, task, config, Teams{rows},
                                     parts, most_wanted, dropped, input.length);
}

template <class Word>
void TopP<Word>::by_grid(Context& context, const Input<Word>& input, const TopKTopP& task) {
  Teams teams =
      Teams::sharing_gpu(input.rows.rows, ceil_div<int64_t>(input.length, tuning::kRecordsPerTeamBlock));
  teams.memory = cleared_scratch<TeamMemory>(context, teams.memories());
  launch<nucleus_kernel<Word, false>>(
      context, teams.shape(tuning::kTeamThreads, Bins<Word, uint64_t>::bytes_for(tuning::kTeamThreads)),
      input, task, BlockConfig{}, teams, Parts<Word>{}, Word(0), minus_infinity_bits(input.rows.values.dtype),
      input.length);
}

}  // namespace gpuops::select
