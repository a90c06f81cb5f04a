// top_k_top_p: finds the last record that is kept, writes -inf over the row, and puts the kept logits back.
//
// A block first collects the start of its row's order: the first k, or if those are too many, as many as fit.
// Most often all that is kept is among them, and the row is read once more at most, for its total mass.
// Otherwise, and for a team of blocks on a huge row, the same searches go through the row itself.
//
// Where few rows leave most of the GPU idle, an earlier launch cuts them into parts to fill and to collect
// from.
#pragma once

#include <numbers>

#include "device/warp/scan.cuh"
#include "select/mass.h"
#include "select/on_chip.cuh"
#include "select/strategies.cuh"

namespace gpuops::select {
namespace {

template <class Word>
class Mass {
 public:
  __device__ __forceinline__ Mass(const Input<Word>& input, Record<Word> greatest)
      : places_(input.places),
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
    const Word top_bits = places_.top_bits_at(place_of(record));
    if (places_.shift() == 0) return bit_cast<Logit>(top_bits);
    const uint32_t top_word =
        top_bits >> (8 * sizeof(Word) - 32);  // At the top of one, a bfloat16 is a float.
    return is_half_ ? float(bit_cast<Float16>(uint16_t(top_word >> 16))) : bit_cast<float>(top_word);
  }

  Places<Word> places_;
  bool is_half_;
  Logit scaled_greatest_;
  float unit_ = 0;
};

template <class Word>
__device__ __noinline__ uint64_t mass_up_to(Team team, const Pool<Word> pool, Record<Word> last,
                                            const Mass<Word> mass) {
  uint64_t sum = 0;
  const auto add = [&](Record<Word> record) { sum += record <= last ? mass(record) : 0; };
  // Unlike a search, this reads the row as a rule, and so with all its loads in flight.
  pool.records ? pool.stored().for_each(team, add) : void(pool.row.for_each(team, add));
  return team.sum(Vec<uint64_t, 1>{sum})[0];
}

template <class Word>
__device__ __noinline__ Pool<Word> collect_bracket(const Row<Word> row, const BlockPlan& plan,
                                                   Bracket<Word> bracket) {
  return collect(row, plan.candidates<Word>(), plan.capacity,
                 [=](Record<Word> record) { return bracket.holds(record); })
      .pool;
}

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

// Each part of each row has room for a plan's capacity.
template <class Word>
struct Parts {
  uint32_t count;  // A power of two, and at most a block's warps.
  Word length;
  uint32_t* sizes;
  Record<Word>* records;

  // Brings a row's records on chip. If the sample has misled, there are none.
  __device__ __forceinline__ Pool<Word> joined(const Row<Word>& row, uint32_t row_index,
                                               const BlockPlan& plan, Word needed) const {
    const uint32_t own = lane_index() < count ? sizes[row_index * count + lane_index()] : 0;
    const Prefix<uint32_t> prefix = warp_scan(own);
    if (prefix.total < needed || prefix.total > plan.capacity) return {row};
    const uint32_t part = warp_index() % count, size = shuffle(own, part);
    const Record<Word>* source = records + (row_index * count + part) * plan.capacity;
    Record<Word>* target = plan.candidates<Word>() + shuffle(prefix.before, part);
#pragma unroll 4
    for (uint32_t i = warp_index() / count * kWarpSize + lane_index(); i < size; i += blockDim.x / count)
      target[i] = source[i];
    __syncthreads();
    return {row, plan.candidates<Word>(), prefix.total};
  }
};

template <class Word>
__global__ __launch_bounds__(tuning::kMostThreads) void parts_kernel(
    const __grid_constant__ Input<Word> input, const __grid_constant__ TopKTopP task,
    const __grid_constant__ BlockPlan plan, const Parts<Word> parts, Word most_wanted, uint64_t dropped) {
  await_turn_in_chain();
  const Team block;
  const uint32_t row_index = blockIdx.x / parts.count;
  const Row<Word> row(input, row_index),
      part = row.part(blockIdx.x % parts.count * parts.length, parts.length);
  const Word wanted = min(k_of(task, row_index, row.size()), most_wanted);
  fill_row(block,
           static_cast<char*>(task.output) + (int64_t(row_index) * row.size() + part.begin()) * input.width,
           part.size(), input.width, dropped);
  const Record<Word> threshold = sampled_threshold(block, row, wanted, plan);
  const Pool<Word> pool = collect(part, plan.candidates<Word>(), plan.capacity, [=](Record<Word> record) {
                            return record <= threshold;
                          }).pool;
  const uint32_t size = min(pool.count, plan.capacity + 1);
  if (threadIdx.x == 0) parts.sizes[blockIdx.x] = size;
  for (uint32_t i = threadIdx.x; size <= plan.capacity && i < size; i += blockDim.x)
    parts.records[blockIdx.x * plan.capacity + i] = pool.records[i];
}

template <class Word, bool kHasParts>
__global__ __launch_bounds__(tuning::kMostThreads) void nucleus_kernel(
    const __grid_constant__ Input<Word> input, const __grid_constant__ TopKTopP task,
    const __grid_constant__ BlockPlan plan, const Teams teams, const __grid_constant__ Parts<Word> parts,
    Word most_wanted, uint64_t dropped, Word piece_length) {
  if (kHasParts) await_earlier_kernels();
  const Team team = kHasParts ? Team() : Team(teams);
  const Row<Word> row(input, team.index());
  const Word length = row.size(), k = k_of(task, team.index(), length);
  const double p = task.p.data ? task.p.at<double>(team.index()) : 1;

  // `start` holds a start of the order, and `pool` is whichever of it and the row holds all that is kept.
  Pool<Word> pool{row}, start{row};
  const bool fits = k <= most_wanted;
  if (most_wanted > 0 && (p < 1 || (fits && k < length))) {
    if (kHasParts) start = parts.joined(row, team.index(), plan, fits ? k : 1);
    if (!start.records) start = collect_first(team, row, min(k, most_wanted), fits ? k : 1, plan);
  }
  if (start.count >= k) pool = start;
  Record<Word> last =
      k < length ? narrow<Word>(team, pool, {}, k - 1, Word(1)).bracket.high : Bracket<Word>{}.high;

  if (p < 1) {
    const Record<Word> first = least_from<Word>(team, start, 0);
    Mass<Word> mass(input, first);
    // Below a NaN every record would have the full mass, so the search ends with the NaNs.
    if (mass.is_greatest_nan()) last = min(last, record_of(place_of(first), ~Word(0)));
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
    // A round over the row is dear, so the search moves on chip as soon as what is left of it fits.
    while (!searched.records && most_wanted > 0) {
      left = narrow(team, searched, left.bracket, left.rank, UINT64_MAX, mass);
      const Pool<Word> kept = collect_bracket(row, plan, left.bracket);
      if (kept.count <= plan.capacity) searched = kept;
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

int piece_bytes(const BlockPlan& plan) {
  const Device& device = current_device();
  const int64_t running = device.resident_blocks(plan.threads, plan.shared_bytes);
  return clamp(std::bit_floor(uint64_t(device.l2_bytes * tuning::kPercentOfL2ForPieces / 100 / running)),
               tuning::kLeastFilledBytes, tuning::kMostFilledBytes);
}

}  // namespace

template <class Word>
void keep_nucleus(Context& context, const Input<Word>& input, const TopKTopP& task) {
  const int64_t rows = input.rows.rows, length = input.length;
  const KeyOrder<uint64_t> order(input.rows.values.dtype, false);
  const uint64_t minus_infinity = order.infinity | uint64_t(1) << (8 * input.width - 1);
  const bool is_too_long =
      length > tuning::kLongestNucleusRow && 2 * rows <= current_device().multiprocessors;
  if (prefers("top_p.whole_grid", is_too_long)) {
    Teams teams = Teams::sharing_gpu(rows, ceil_div(length, tuning::kRecordsPerTeamBlock));
    teams.memory = cleared_scratch<TeamMemory>(context, teams.memories());
    return launch<nucleus_kernel<Word, false>>(
        context, teams.shape(tuning::kTeamThreads, Bins<Word, uint64_t>::bytes_for(tuning::kTeamThreads)),
        input, task, BlockPlan{}, teams, Parts<Word>{}, Word(0), minus_infinity, Word(length));
  }
  // This plan must fit, since no other method is left. The sample lies where the candidates will.
  const int fitting = BlockPlan::most_records<Word, uint64_t>();
  BlockPlan plan = BlockPlan::make<Word, uint64_t>(
      rows, length, 0, [=](int64_t) { return min(length, fitting); },
      min(tuning::kNucleusSamples, fitting / kGroupSize * kGroupSize));
  int64_t most_wanted = plan.capacity;
  if (length > plan.capacity) {
    plan.margin = choose_margin();
    while (most_wanted > 0 &&
           room_for_candidates(length, plan.samples, double(most_wanted) / length, true) > plan.capacity)
      most_wanted = most_wanted * 31 / 32;
  }

  const int64_t affordable = min(current_device().multiprocessors / rows,
                                 min(plan.threads / kWarpSize, tuning::kMostPartsOfNucleus));
  if (length > plan.capacity && most_wanted > 0 && affordable >= 2 &&
      prefers("top_p.in_parts", length >= tuning::kShortestCutRow)) {
    const uint32_t count = std::bit_floor(uint64_t(affordable));
    const Parts<Word> parts{count, Word(round_up(ceil_div(length, count), kGroupSize)),
                            context.scratch<uint32_t>(rows * count),
                            context.scratch<Record<Word>>(rows * count * plan.capacity)};
    launch<parts_kernel<Word>>(context, plan.shape(rows * count), input, task, plan, parts, Word(most_wanted),
                               minus_infinity);
    return launch<nucleus_kernel<Word, true>>(context, dependent(plan.shape(rows)), input, task, plan,
                                              Teams{rows}, parts, Word(most_wanted), minus_infinity,
                                              Word(length));
  }
  settle_for("top_p.block_per_row");
  launch<nucleus_kernel<Word, false>>(context, plan.shape(rows), input, task, plan, Teams{rows},
                                      Parts<Word>{}, Word(most_wanted), minus_infinity,
                                      Word(piece_bytes(plan) / input.width));
}

}  // namespace gpuops::select
