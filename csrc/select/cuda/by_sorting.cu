// Selection by sorting, for a k so large, or quantiles so many, that selecting would save nothing. One kernel
// writes the keys of all rows, the sort family orders them, and another kernel reads off the results.
#include <bit>

#include "device/warp/reduce.cuh"
#include "select/cuda/methods.cuh"
#include "select/sorting.h"

namespace gpuops::select {
namespace {

constexpr int kMostThreads = 256;

// Sorted rows of keys, with their positions if those are needed. Keys narrower than a Word are shifted down.
template <class Word>
struct SortedRows {
  const void* keys;
  const Word* indices;
  int key_bytes;
  int64_t length;

  SortedRows(SortedPairs sorted, int key_bytes, int64_t length)
      : keys(sorted.keys),
        indices(static_cast<const Word*>(sorted.values)),
        key_bytes(key_bytes),
        length(length) {}

  __device__ Word bits_at(int64_t row, int64_t rank) const {
    return load_element(keys, row * length + rank, key_bytes);
  }

  __device__ Record<Word> at(const Input<Word>& input, int64_t row, int64_t rank) const {
    const Word key = bits_at(row, rank);
    return record_of<Word>(key_bytes == sizeof(Word) ? key : input.order.shifted_up(key),
                           indices ? indices[row * length + rank] : 0);
  }
};

template <class Word, bool kWritesElements>
__global__ __launch_bounds__(kMostThreads) void keys_kernel(const __grid_constant__ Input<Word> input,
                                                            uint32_t pieces, void* keys,
                                                            Excluded<Word>* excluded) {
  const uint32_t row_index = blockIdx.x / pieces;
  const Row<Word> piece =
      Row<Word>(input, row_index)
          .part(Word(blockIdx.x % pieces) * tuning::kShortestPiece, tuning::kShortestPiece);
  uint32_t nans = 0;
  // A 64-bit element takes so many registers to recover that a whole batch of them would spill.
  constexpr int kBytesInFlight = tuning::kBytesInFlight / (kWritesElements ? sizeof(Word) / 4 : 1);
  uint32_t masked = piece.template for_each<kBytesInFlight>(Team(), [&](Record<Word> record) {
    if (record == kHidden<Word>) return;
    nans += key_of(record) == input.order.of_nan();
    store_element(keys, row_index * int64_t(input.length) + index_of(record), input.width,
                  kWritesElements ? piece.bits_of(record) : key_of(record) >> input.order.shift());
  });
  masked = warp_sum(masked), nans = warp_sum(nans);
  if (excluded && lane_index() == 0 && masked) atomic_add(&excluded[row_index].masked, masked);
  if (excluded && lane_index() == 0 && nans) atomic_add(&excluded[row_index].nans, nans);
}

// Returns the keys of all rows, as narrow as the elements, or with kWritesElements the elements themselves. A
// hidden element gets the greatest key. `cleared` is optional, and receives each row's counts.
template <bool kWritesElements, class Word>
const void* write_keys(Context& context, const Input<Word>& input, Excluded<Word>* cleared) {
  const int64_t length = input.length, bytes = input.rows.rows * length * input.width,
                pieces = ceil_div(length, tuning::kShortestPiece);
  char* keys = context.scratch<char>(bytes);
  if (input.rows.mask.data || input.lengths.data)
    check_cuda(cudaMemsetAsync(keys, 0xff, bytes, static_cast<cudaStream_t>(context.stream)));
  const int threads = min(round_up(ceil_div(length, kGroupSize), kWarpSize), kMostThreads);
  launch<keys_kernel<Word, kWritesElements>>(context, {input.rows.rows * pieces, threads}, input,
                                             uint32_t(pieces), static_cast<void*>(keys), cleared);
  return keys;
}

template <class Word>
__global__ void top_k_kernel(const __grid_constant__ Input<Word> input, const __grid_constant__ TopK task,
                             const SortedRows<Word> sorted) {
  const int64_t k = task.selected.per_row;
  for (int64_t i = grid_thread_index(); i < input.rows.rows * k; i += grid_thread_count()) {
    const int64_t row_index = i / k, rank = i % k;
    const Row<Word> row(input, row_index);
    RowWriter<Word>(row, row_index, task.selected, task.padding)(
        rank, rank < row.size() ? sorted.at(input, row_index, rank) : kHidden<Word>);
  }
}

template <class Word>
__global__ void ranks_kernel(const __grid_constant__ Input<Word> input, const __grid_constant__ Ranks ranks,
                             const SortedRows<Word> sorted, const Excluded<Word>* excluded) {
  for (int64_t i = grid_thread_index(); i < input.rows.rows * ranks.per_row(); i += grid_thread_count()) {
    const int64_t row_index = i % input.rows.rows, which = i / input.rows.rows;
    const QuantilePosition position = ranks.position(input, which, excluded[row_index]);
    if (ranks.quantiles.keeps_sign_of_zero && position.rank >= 0) {
      store_element(ranks.quantiles.results, i, input.width, sorted.bits_at(row_index, position.rank));
      continue;
    }
    const int64_t rank = max(position.rank, 0);
    ranks.write(Row<Word>(input, row_index), row_index, which, position, sorted.at(input, row_index, rank),
                sorted.at(input, row_index, rank + position.needs_next()));
  }
}

template <class Word>
void write_top_k(Context& context, const Input<Word>& input, const TopK& task, SortedRows<Word> sorted) {
  launch<top_k_kernel<Word>>(context, grid_stride_shape(input.rows.rows * task.selected.per_row), input, task,
                             sorted);
}

template <class Word>
SortedRows<Word> sort_all(Context& context, const Input<Word>& input, const void* keys, DType dtype,
                          bool with_positions) {
  const EvenRows rows{input.rows.rows, int64_t(input.length)};
  return {sort_into_scratch(context, rows, keys, dtype, 8 * input.width, with_positions ? sizeof(Word) : 0),
          input.width, rows.length};
}

}  // namespace

template <class Word>
void top_k_by_sorting(Context& context, const Input<Word>& input, const TopK& task) {
  const void* keys = write_keys<false, Word>(context, input, nullptr);
  write_top_k(context, input, task, sort_all(context, input, keys, unsigned_dtype(input.width), true));
}

// The records come in any order, so they are sorted by position first, and then stably by key.
template <class Word>
void finish_by_sorting(Context& context, const Input<Word>& input, const TopK& task,
                       SplitRecords<Word> records) {
  const EvenRows rows{input.rows.rows, records.per_row};
  const DType words = unsigned_dtype(sizeof(Word));
  SortedPairs sorted{records.keys, records.indices};
  if (task.sorted) {
    // A hidden record's position has all bits set, and so stays last.
    const SortedPairs by_position = sort_into_scratch(
        context, rows, records.indices, words, std::bit_width(input.length), sizeof(Word), records.keys);
    sorted = sort_into_scratch(context, rows, by_position.values, words, 8 * sizeof(Word), sizeof(Word),
                               by_position.keys);
  }
  write_top_k<Word>(context, input, task, {sorted, sizeof(Word), rows.length});
}

template <class Word>
void ranks_by_sorting(Context& context, const Input<Word>& input, const Ranks& ranks) {
  auto* excluded = cleared_scratch<Excluded<Word>>(context, input.rows.rows);
  // Keys do not tell the sign of a zero. If that is wanted, the elements themselves are sorted.
  const bool sorts_elements = ranks.quantiles.keeps_sign_of_zero;
  const void* keys = sorts_elements ? write_keys<true>(context, input, excluded)
                                    : write_keys<false>(context, input, excluded);
  const DType dtype = sorts_elements ? input.rows.values.dtype : unsigned_dtype(input.width);
  const SortedRows<Word> sorted = sort_all(context, input, keys, dtype, !ranks.are_quantiles());
  launch<ranks_kernel<Word>>(context, grid_stride_shape(input.rows.rows * ranks.per_row()), input, ranks,
                             sorted, excluded);
}

GPUOPS_INSTANTIATE_METHOD(top_k_by_sorting);
GPUOPS_INSTANTIATE_METHOD(finish_by_sorting);
GPUOPS_INSTANTIATE_METHOD(ranks_by_sorting);

}  // namespace gpuops::select
