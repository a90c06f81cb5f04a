// Where so much of a row is wanted, or so many quantiles, that selecting would save nothing: the sort family
// orders the places, and the results are read off.
#include <bit>

#include "device/warp/reduce.cuh"
#include "select/strategies.cuh"

namespace gpuops::select {
namespace {

constexpr int kMostThreads = 256;

// Rows of places in order, as keys of `key_bytes`, with their positions if those are needed.
template <class Word>
struct SortedRows {
  const void* keys;
  const Word* indices;
  int key_bytes;
  int64_t length;

  __device__ Record<Word> at(const Input<Word>& input, int64_t row, int64_t rank) const {
    const Word key = load_element(keys, row * length + rank, key_bytes);
    return record_of<Word>(key_bytes == sizeof(Word) ? key : input.places.from_key(key),
                           indices ? indices[row * length + rank] : 0);
  }
};

template <class Word>
__global__ __launch_bounds__(kMostThreads) void keys_kernel(const __grid_constant__ Input<Word> input,
                                                            uint32_t pieces, void* keys,
                                                            Absent<Word>* absent) {
  const uint32_t row_index = blockIdx.x / pieces;
  const Row<Word> piece =
      Row<Word>(input, row_index)
          .part(Word(blockIdx.x % pieces) * tuning::kShortestPiece, tuning::kShortestPiece);
  uint32_t nans = 0;
  uint32_t masked = piece.for_each(Team(), [&](Record<Word> record) {
    if (record == kHidden<Word>) return;
    nans += place_of(record) == input.places.of_nan();
    store_element(keys, row_index * int64_t(input.length) + index_of(record), input.width,
                  place_of(record) >> input.places.shift());
  });
  masked = warp_sum(masked), nans = warp_sum(nans);
  if (absent && lane_index() == 0 && masked) atomic_add(&absent[row_index].masked, masked);
  if (absent && lane_index() == 0 && nans) atomic_add(&absent[row_index].nans, nans);
}

// The places of all rows, as narrow as the elements. What is hidden gets the greatest key.
template <class Word>
const void* keys_of(Context& context, const Input<Word>& input, Absent<Word>* cleared) {
  const int64_t length = input.length, bytes = input.rows.rows * length * input.width,
                pieces = ceil_div(length, tuning::kShortestPiece);
  char* keys = context.scratch<char>(bytes);
  if (input.rows.mask.data || input.lengths.data)
    check_cuda(cudaMemsetAsync(keys, 0xff, bytes, static_cast<cudaStream_t>(context.stream)));
  const int threads = min(round_up(ceil_div(length, kGroupSize), kWarpSize), kMostThreads);
  launch<keys_kernel<Word>>(context, {input.rows.rows * pieces, threads}, input, uint32_t(pieces),
                            static_cast<void*>(keys), cleared);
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
                             const SortedRows<Word> sorted, const Absent<Word>* absent) {
  for (int64_t i = grid_thread_index(); i < input.rows.rows * ranks.per_row(); i += grid_thread_count()) {
    const int64_t row_index = i % input.rows.rows, which = i / input.rows.rows;
    const QuantilePosition position = ranks.position(input, which, absent[row_index]);
    const int64_t rank = max(position.rank, 0);
    ranks.write(Row<Word>(input, row_index), row_index, which, position, sorted.at(input, row_index, rank),
                sorted.at(input, row_index, rank + position.needs_next()));
  }
}

template <class Word>
void write_top_k(Context& context, const Input<Word>& input, const TopK& task, Sorts::Sorted sorted,
                 int key_bytes, int64_t length) {
  launch<top_k_kernel<Word>>(
      context, grid_stride_shape(input.rows.rows * task.selected.per_row), input, task,
      SortedRows<Word>{sorted.keys, static_cast<const Word*>(sorted.values), key_bytes, length});
}

}  // namespace

template <class Word>
void top_k_by_sorting(Context& context, Sorts& sorts, const Input<Word>& input, const TopK& task) {
  const EvenRows rows{input.rows.rows, int64_t(input.length)};
  const void* keys = keys_of<Word>(context, input, nullptr);
  write_top_k(context, input, task,
              sorts.pairs(rows, keys, input.width, 8 * input.width, nullptr, sizeof(Word)), input.width,
              rows.length);
}

template <class Word>
void finish_by_sorting(Context& context, Sorts& sorts, const Input<Word>& input, const TopK& task,
                       SplitRecords<Word> records) {
  const EvenRows rows{input.rows.rows, records.per_row};
  Sorts::Sorted sorted{records.places, records.indices};
  if (task.sorted) {
    // A hidden record's position has all bits set, and so stays last.
    const auto by_position = sorts.pairs(rows, records.indices, sizeof(Word), std::bit_width(input.length),
                                         records.places, sizeof(Word));
    sorted =
        sorts.pairs(rows, by_position.values, sizeof(Word), 8 * sizeof(Word), by_position.keys, sizeof(Word));
  }
  write_top_k(context, input, task, sorted, sizeof(Word), rows.length);
}

template <class Word>
void ranks_by_sorting(Context& context, Sorts& sorts, const Input<Word>& input, const Ranks& ranks) {
  const EvenRows rows{input.rows.rows, int64_t(input.length)};
  auto* absent = cleared_scratch<Absent<Word>>(context, rows.count);
  const void* keys = keys_of(context, input, absent);
  const Sorts::Sorted sorted =
      ranks.are_quantiles() ? Sorts::Sorted{sorts.keys(rows, keys, input.width, 8 * input.width)}
                            : sorts.pairs(rows, keys, input.width, 8 * input.width, nullptr, sizeof(Word));
  launch<ranks_kernel<Word>>(
      context, grid_stride_shape(rows.count * ranks.per_row()), input, ranks,
      SortedRows<Word>{sorted.keys, static_cast<const Word*>(sorted.values), input.width, rows.length},
      absent);
}

template void top_k_by_sorting(Context&, Sorts&, const Input<uint32_t>&, const TopK&);
template void top_k_by_sorting(Context&, Sorts&, const Input<uint64_t>&, const TopK&);
template void finish_by_sorting(Context&, Sorts&, const Input<uint32_t>&, const TopK&,
                                SplitRecords<uint32_t>);
template void finish_by_sorting(Context&, Sorts&, const Input<uint64_t>&, const TopK&,
                                SplitRecords<uint64_t>);
template void ranks_by_sorting(Context&, Sorts&, const Input<uint32_t>&, const Ranks&);
template void ranks_by_sorting(Context&, Sorts&, const Input<uint64_t>&, const Ranks&);

}  // namespace gpuops::select
