// Sorts a modest input in two launches, where sweeps would take one for each digit and two more.
//
// Blocks first sort pieces of each row on chip. A key's slot in the sorted row is then the sum, over all
// pieces, of the keys that belong before it, which a binary search of each piece finds. That work grows with
// the square of the row's length. But neighbouring threads have neighbouring keys, so they share most loads.
#include "device/launch.cuh"
#include "sort/cuda/bucket_sort.cuh"
#include "sort/cuda/key_arrays.cuh"
#include "sort/cuda/methods.cuh"

namespace gpuops::sort {
namespace {

constexpr int kPieceThreads = tuning::kPiece.threads, kMergeThreads = 256;

constexpr uint32_t kPiece = tuning::kPiece.records;

template <class Key>
using PieceSort = BucketSort<Key, NoValue, tuning::kPiece>;

// The outputs of `pieces` receive the ordered keys of each piece, sorted, and their positions in the row.
template <class Key>
__global__ __launch_bounds__(kPieceThreads) void pieces_kernel(
    KeyArrays<Key> arrays, const __grid_constant__ RecordRows<Key, NoValue> pieces, uint32_t per_row) {
  await_turn_in_chain();
  const uint32_t first = blockIdx.x % per_row * kPiece;
  const uint32_t size = min(pieces.length - first, kPiece);
  const int64_t start = pieces.start(blockIdx.x / per_row) + first;
  PieceSort<Key>(pieces, kPiece, size).run([&](Record<Key, NoValue>* items, int64_t& first_output) {
    if (threadIdx.x == 0) first_output = start;
#pragma unroll
    for (int i = threadIdx.x, k = 0; k < kPiece / kPieceThreads; ++k, i += kPieceThreads)
      items[i] =
          Record<Key, NoValue>::of(arrays.field(arrays.input[start + min(i, size - 1)]), first + i, {});
    return 0;
  });
}

template <class Key>
__global__ __launch_bounds__(kMergeThreads) void merge_kernel(KeyArrays<Key> arrays, EvenRows rows,
                                                              uint32_t blocks_per_row, const Key* ordered,
                                                              const uint32_t* indices) {
  static_assert(kPiece % kMergeThreads == 0 && std::has_single_bit(kPiece));
  constexpr int kAtOnce = tuning::kSearchesInFlight;
  await_earlier_kernels();
  const uint32_t length = rows.length, own = blockIdx.x % blocks_per_row * kMergeThreads + threadIdx.x;
  if (own >= length) return;
  const int64_t start = rows.start(blockIdx.x / blocks_per_row);
  ordered += start;
  const Key mine = ordered[own];
  const uint32_t index = indices[start + own];
  const Key key = arrays.input[start + index];

  // Ties come first if they are in an earlier piece.
  const auto is_before = [&](uint32_t at) {
    const Key other = ordered[min(at, length - 1)];
    return (at < length) & (other < mine | (other == mine & at < own));
  };
  // The searches of several pieces go in step, so that their loads overlap.
  uint32_t slot = 0;
  for (uint32_t first = 0; first < length; first += kAtOnce * kPiece) {
    uint32_t before[kAtOnce] = {};
#pragma unroll 1
    for (uint32_t step = kPiece / 2; step > 0; step /= 2) {
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i)
        before[i] += is_before(first + i * kPiece + before[i] + step - 1) * step;
    }
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) slot += before[i] + is_before(first + i * kPiece + before[i]);
  }
  arrays.write(key, start + index, start + slot, index);
}

template <class Key>
void launch_merge(Context& context, const Keys& keys, const Payload& payload) {
  const EvenRows rows = keys.rows;
  Key* ordered = context.scratch<Key>(rows.elements() + ceil_div(rows.elements(), sizeof(Key) / 4));
  uint32_t* indices = reinterpret_cast<uint32_t*>(ordered + rows.elements());
  const DType dtype = sizeof(Key) == 4 ? DType::kUInt32 : DType::kUInt64;
  const RecordRows<Key, NoValue> pieces({nullptr, ordered, dtype, rows, false, 0, 8 * sizeof(Key)},
                                        {nullptr, indices, sizeof(uint32_t)});
  const KeyArrays<Key> arrays(keys, payload);
  const uint32_t per_row = ceil_div(rows.length, kPiece),
                 blocks_per_row = ceil_div(rows.length, kMergeThreads);
  launch<pieces_kernel<Key>>(context,
                             {rows.count * per_row, kPieceThreads, PieceSort<Key>::bytes_for(kPiece)}, arrays,
                             pieces, per_row);
  launch<merge_kernel<Key>>(context, dependent({rows.count * blocks_per_row, kMergeThreads}), arrays, rows,
                            blocks_per_row, ordered, indices);
}

}  // namespace

bool can_merge_pieces(const Keys& keys) {
  return keys.rows.elements() <= 1 << 30 && visit_wide_width(width_of(keys.dtype), []<class Key>(Key) {
           return PieceSort<Key>::capacity_in(current_device().shared_per_block) >= kPiece;
         });
}

void merge_pieces(Context& context, const Keys& keys, const Payload& payload) {
  visit_wide_width(width_of(keys.dtype), [&]<class Key>(Key) { launch_merge<Key>(context, keys, payload); });
}

}  // namespace gpuops::sort
