// Prefix sums along any dimension but the last. A thread walks down a column, beside its neighbours'.
//
// Too few columns to fill the GPU are cut into pieces. The pieces are summed, those sums are added up in the
// same way, and each piece is then a stretch between two of them.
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

  const typename Types::In* input;
  typename Types::Out* output;
  const uint8_t* heads;
  int64_t index, left, stride;

  __device__ Piece(const Lines<Types>& lines, const uint32_t* all_heads,
                   const Pieces<typename Types::Carry>& pieces) {
    const int64_t line = grid_thread_index() / lines.inner,
                  outer = pieces.count == 1 ? line : line / pieces.count;
    index = line - outer * pieces.count;
    const int64_t begin = index * pieces.length;
    const int64_t start =
        ((outer * lines.length + begin - line) * lines.inner + grid_thread_index()) * lines.direction;
    input = lines.input + start, output = lines.output + start;
    heads = reinterpret_cast<const uint8_t*>(all_heads) + begin / kBatch;
    left = outer < lines.outer ? min(pieces.length, lines.length - begin) : 0;
    stride = lines.inner * lines.direction;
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
};

template <class Types, bool kIsRagged>
__global__ __launch_bounds__(kThreads) void piece_totals_kernel(Lines<Types> lines, const uint32_t* heads,
                                                                Pieces<typename Types::Carry> pieces) {
  Piece<Types, kIsRagged> piece(lines, heads, pieces);
  if (piece.left == 0) return;
  if (kIsRagged && piece.skip_to_last_head() && grid_thread_index() % lines.inner == 0)
    atomic_or(pieces.heads + piece.index / 32, 1u << piece.index % 32);
  typename Types::Carry total = 0;
  while (piece.left > 0) total += piece.read_batch().template tail<kIsRagged>().sum;
  pieces.totals[grid_thread_index()] = total;
}

template <class Types, bool kIsRagged>
__global__ __launch_bounds__(kThreads) void columns_kernel(Lines<Types> lines, const uint32_t* heads,
                                                           Pieces<typename Types::Carry> pieces) {
  using Carry = typename Types::Carry;
  using Base = typename Types::Base;
  Piece<Types, kIsRagged> piece(lines, heads, pieces);
  if (piece.left == 0) return;
  auto whole = Stretch<Carry, Carry>::open();
  if (const int64_t own = grid_thread_index(); pieces.count > 1) {
    const bool has_head = kIsRagged && (pieces.heads[piece.index / 32] >> piece.index % 32 & 1);
    whole = stretch_of(Tail<Carry>{pieces.totals[own], has_head},
                       piece.index == 0 ? 0 : pieces.sums[own - lines.inner], pieces.sums[own]);
  }

  Carry running = 0;
  for (Base before = whole.before; piece.left > 0;) {
    const int count = min(piece.left, kBatch);
    const Run<Types, kBatch> run = piece.read_batch();
    const auto tail = run.template tail<kIsRagged>();
    if (tail.has_head) running = 0, whole = whole.open();
    const Base after = whole.at(running += tail.sum);
    const auto sums = run.sums(stretch_of(tail, before, after), lines.is_exclusive);
#pragma unroll
    for (int k = 0; k < kBatch; ++k, piece.output += piece.stride) {
      if (k < count) *piece.output = sums[k];
    }
    before = after;
  }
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

template <bool kIsRagged, class T>
void add_up_columns_as(Context& context, const Lines<T>& lines, const uint32_t* heads) {
  using Carry = typename T::Carry;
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
