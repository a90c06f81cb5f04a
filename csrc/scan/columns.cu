// Prefix sums along any dimension but the last. A thread walks down a column, beside its neighbours'.
//
// Too few columns to fill the GPU are cut into pieces. The pieces are summed, those sums are added up in the
// same way, and each piece is then a stretch between two of them. If a block has a warp for each piece, all
// that takes one launch.
#include "device/atomic.cuh"
#include "scan/strategies.cuh"

namespace gpuops::scan {
namespace {

constexpr int kThreads = 128;
constexpr int kBatch = 8;  // Whose heads are a byte.

template <class Carry>
struct Pieces {
  int64_t count, length;
  Carry *totals, *sums;  // [outer, count, inner]. Null if columns are whole.
  uint32_t* heads;       // Of ragged columns: the pieces that hold one.
};

// One thread's piece of a column.
template <class Types, bool kIsRagged>
struct Piece {
  using Batch = Vec<typename Types::Total, kBatch>;
  using Carry = typename Types::Carry;

  const typename Types::In* input;
  typename Types::Out* output;
  const uint8_t* heads;
  int64_t index, left, stride;

  // Piece `index` of the column [outer, :, inner]. It is empty if there is no such column.
  __device__ Piece(const Lines<Types>& lines, const uint32_t* all_heads, int64_t length, int64_t outer,
                   int64_t index, int64_t inner)
      : index(index), stride(lines.inner * lines.direction) {
    const int64_t begin = index * length;
    const int64_t start = (outer * lines.length + begin) * stride + inner * lines.direction;
    input = lines.input + start, output = lines.output + start;
    heads = reinterpret_cast<const uint8_t*>(all_heads) + begin / kBatch;
    left = outer < lines.outer ? min(length, lines.length - begin) : 0;
  }

  // The grid's threads are [outer, pieces, inner].
  __device__ static Piece of_grid_thread(const Lines<Types>& lines, const uint32_t* heads,
                                         const Pieces<Carry>& pieces) {
    const int64_t line = grid_thread_index() / lines.inner,
                  outer = pieces.count == 1 ? line : line / pieces.count;
    return {lines,
            heads,
            pieces.length,
            outer,
            line - outer * pieces.count,
            grid_thread_index() - line * lines.inner};
  }

  __device__ Run<Types, kBatch> read_batch() {
    typename Types::In elements[kBatch];
    const int count = min(left, kBatch);
#pragma unroll
    for (int k = 0; k < kBatch; ++k, input += stride) elements[k] = k < count ? *input : typename Types::In{};
    Batch batch;
#pragma unroll
    for (int k = 0; k < kBatch; ++k) batch[k] = elements[k];
    left -= kBatch;
    return {batch, kIsRagged ? *heads++ : 0u};
  }

  // Moves on to the batch with the last head, if there is one.
  __device__ bool skip_to_last_head() {
    int64_t batch = ceil_div(left, kBatch) - 1;
    while (batch >= 0 && heads[batch] == 0) --batch;
    if (batch < 0) return false;
    heads += batch, input += batch * kBatch * stride, left -= batch * kBatch;
    return true;
  }

  // These two each read what is left.
  __device__ Carry sum() {
    Carry total = 0;
    while (left > 0) total += read_batch().template tail<kIsRagged>().sum;
    return total;
  }

  __device__ void write_sums(Stretch<Carry, Carry> whole, bool is_exclusive) {
    using Base = typename Types::Base;
    Carry running = 0;
    for (Base before = whole.before; left > 0;) {
      const int count = min(left, kBatch);
      const Run<Types, kBatch> run = read_batch();
      const auto tail = run.template tail<kIsRagged>();
      if (tail.has_head) running = 0, whole = whole.open();
      const Base after = whole.at(running += tail.sum);
      const auto sums = run.sums(stretch_of(tail, before, after), is_exclusive);
#pragma unroll
      for (int k = 0; k < kBatch; ++k, output += stride) {
        if (k < count) *output = sums[k];
      }
      before = after;
    }
  }
};

template <class Types, bool kIsRagged>
__global__ __launch_bounds__(kThreads) void piece_totals_kernel(Lines<Types> lines, const uint32_t* heads,
                                                                Pieces<typename Types::Carry> pieces) {
  auto piece = Piece<Types, kIsRagged>::of_grid_thread(lines, heads, pieces);
  if (piece.left == 0) return;
  if (kIsRagged && piece.skip_to_last_head() && grid_thread_index() % lines.inner == 0)
    atomic_or(pieces.heads + piece.index / 32, 1u << piece.index % 32);
  pieces.totals[grid_thread_index()] = piece.sum();
}

template <class Types, bool kIsRagged>
__global__ __launch_bounds__(kThreads) void columns_kernel(Lines<Types> lines, const uint32_t* heads,
                                                           Pieces<typename Types::Carry> pieces) {
  using Carry = typename Types::Carry;
  auto piece = Piece<Types, kIsRagged>::of_grid_thread(lines, heads, pieces);
  if (piece.left == 0) return;
  auto whole = Stretch<Carry, Carry>::open();
  if (const int64_t own = grid_thread_index(); pieces.count > 1) {
    const bool has_head = kIsRagged && (pieces.heads[piece.index / 32] >> piece.index % 32 & 1);
    whole = stretch_of(Tail<Carry>{pieces.totals[own], has_head},
                       piece.index == 0 ? 0 : pieces.sums[own - lines.inner], pieces.sums[own]);
  }

  piece.write_sums(whole, lines.is_exclusive);
}

template <class Types>
constexpr int kMostPieces = tuning::kMostPiecesOfBlock<typename Types::Out>;

// A lane has a column, and each warp one piece of those.
template <class Types>
__global__ __launch_bounds__(kMostPieces<Types>* kWarpSize, 1) void pieces_by_block_kernel(Lines<Types> lines,
                                                                                           int64_t length) {
  using Carry = typename Types::Carry;
  __shared__ Carry totals[kMostPieces<Types>][kWarpSize];
  const int64_t column = int64_t(blockIdx.x) * kWarpSize + lane_index(), outer = column / lines.inner;
  Piece<Types, false> piece(lines, nullptr, length, outer, warp_index(), column - outer * lines.inner);
  const Carry total = totals[warp_index()][lane_index()] = Piece<Types, false>(piece).sum();
  __syncthreads();
  Carry before = 0;
  for (int earlier = 0; earlier < warp_index(); ++earlier) before += totals[earlier][lane_index()];
  piece.write_sums({before, before + total, total}, lines.is_exclusive);
}

template <class Types>
int64_t piece_length(const Lines<Types>& lines) {
  if (lines.length > tuning::kLeastPieceBytes / int(sizeof(typename Types::In))) {
    const int64_t threads = current_device().resident_blocks(kThreads, 0) * kThreads / 2;
    const int64_t wanted = max(threads / (lines.outer * lines.inner), 1);
    const int64_t length = round_up(
        max(ceil_div(lines.length, wanted), tuning::kLeastPieceBytes / sizeof(typename Types::In)), kBatch);
    if (length < lines.length &&
        prefers("scan.columns.in_pieces", lines.length > tuning::kLongestUncutColumn))
      return length;
  }
  settle_for("scan.columns.whole");
  return lines.length;
}

template <class Types>
bool add_up_by_blocks(Context& context, const Lines<Types>& lines) {
  const int64_t columns = lines.outer * lines.inner;
  const bool is_faster =
      lines.length > tuning::kLongestColumnOfThread &&
      lines.length <= kMostPieces<Types> * tuning::kLongestPieceOfWarp &&
      columns <= int64_t(current_device().multiprocessors) * tuning::kColumnsToFillMultiprocessor;
  if (!prefers("scan.columns.by_block", is_faster)) return false;
  const int64_t length = round_up(ceil_div(lines.length, kMostPieces<Types>), kBatch);
  const int threads = ceil_div(lines.length, length) * kWarpSize;
  launch<pieces_by_block_kernel<Types>>(context, {ceil_div(columns, kWarpSize), threads}, lines, length);
  return true;
}

template <bool kIsRagged, class T>
void add_up_columns_as(Context& context, const Lines<T>& lines, const uint32_t* heads) {
  using Carry = typename T::Carry;
  if (!kIsRagged && add_up_by_blocks(context, lines)) return;
  const int64_t columns = lines.outer * lines.inner, length = piece_length(lines);
  Pieces<Carry> pieces{ceil_div(lines.length, length), length};
  const int64_t threads = columns * pieces.count;
  const LaunchShape shape{ceil_div(threads, kThreads), kThreads};
  if (pieces.count > 1) {
    pieces.totals = context.scratch<Carry>(2 * threads), pieces.sums = pieces.totals + threads;
    if (kIsRagged) pieces.heads = cleared_scratch<uint32_t>(context, ceil_div(pieces.count, 32));
    launch<piece_totals_kernel<T, kIsRagged>>(context, shape, lines, heads, pieces);
    const Lines<Types<Carry, Carry>> of_pieces{pieces.totals, pieces.sums, lines.outer, pieces.count,
                                               lines.inner,   1,           false};
    add_up_columns_as<kIsRagged>(context, of_pieces, pieces.heads);
  }
  launch<columns_kernel<T, kIsRagged>>(context, shape, lines, heads, pieces);
}

}  // namespace

void add_up_columns(Context& context, const Sums& sums) {
  visit_types(sums, [&]<class T>(T) {
    if (!sums.segments) return add_up_columns_as<false>(context, lines_of<T>(sums), nullptr);
    add_up_columns_as<true>(context, lines_of<T>(sums), mark_heads(context, sums, 0, kBatch));
  });
}

}  // namespace gpuops::scan
