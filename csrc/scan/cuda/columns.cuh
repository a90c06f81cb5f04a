// Scans along any dimension but the last. A thread walks down a column, and its neighbours walk down the next
// columns, so a warp reads neighbouring addresses.
//
// If there are too few columns to fill the GPU, they are cut into pieces, and there are three steps:
//
// 1. A thread finds the total of each piece.
// 2. Those totals are shorter columns, and are scanned in the same way.
// 3. A thread scans each piece, as the stretch between two of those results.
//
// If a block has a warp for each piece of its columns, all three take one launch.
#pragma once

#include "device/atomic.cuh"
#include "scan/cuda/dispatch.cuh"
#include "scan/cuda/heads.cuh"

namespace gpuops::scan {

template <class Carry>
struct Pieces {
  int64_t count, length;
  Carry *totals, *scanned;  // Each is [outer, count, inner], or null if columns are whole.
  uint32_t* heads;          // For ragged columns, a flag for each piece says whether it has a head.
};

// One thread's piece of a column.
template <class Types, bool kIsRagged>
struct Piece {
  static constexpr int kBatch = tuning::kBatch;
  static_assert(kBatch == 8, "The head flags of a batch are read as one byte.");
  using Op = typename Types::Op;
  using Total = typename Types::Total;
  using Carry = typename Types::Carry;
  using Element = typename LineOf<Types>::Element;

  LineOf<Types> line;
  const typename Types::In* input;
  typename Types::Out* output;
  const uint8_t* heads;
  int64_t index, position, left, stride;

  // Piece `index` of the column [outer, :, inner]. It is empty if there is no such column.
  __device__ Piece(const Lines<Types>& lines, const uint32_t* all_heads, int64_t length, int64_t outer,
                   int64_t index, int64_t inner)
      : line(line_of(lines.types, min(outer, lines.outer - 1), inner)),
        index(index),
        position(index * length),
        stride(lines.inner * lines.direction) {
    const int64_t start = (outer * lines.length + position) * stride + inner * lines.direction;
    input = lines.input + start, output = lines.output + start;
    heads = reinterpret_cast<const uint8_t*>(all_heads) + position / kBatch;
    left = outer < lines.outer ? min(length, lines.length - position) : 0;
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

  // Zeros pad the end of a column. They follow every result that is written, so they need not be the
  // identity.
  __device__ ThreadScan<Types, kBatch> read_batch() {
    Element elements[kBatch];
    const int count = min(left, kBatch);
#pragma unroll
    for (int k = 0; k < kBatch; ++k, input += stride)
      elements[k] = k < count ? line.read(*input, position + k) : Element{};
    Vec<Total, kBatch> batch;
#pragma unroll
    for (int k = 0; k < kBatch; ++k) batch[k] = line.lift(elements[k]);
    position += kBatch, left -= kBatch;
    return {batch, kIsRagged ? *heads++ : 0u};
  }

  // Moves on to the batch with the last head, if there is one.
  __device__ bool skip_to_last_head() {
    int64_t batch = ceil_div(left, kBatch) - 1;
    while (batch >= 0 && heads[batch] == 0) --batch;
    if (batch < 0) return false;
    heads += batch, input += batch * kBatch * stride, position += batch * kBatch, left -= batch * kBatch;
    return true;
  }

  // Reads the rest of the piece, and returns its total.
  __device__ Carry reduce() {
    Carry total = identity<Op, Carry>();
    while (left > 0) total = Op{}(total, Carry(read_batch().template tail<kIsRagged>().total));
    return total;
  }

  // Reads the piece, and writes its results.
  __device__ void scan(Stretch<Op, Carry, Carry> whole, bool is_exclusive) {
    using Base = typename Types::Base;
    Carry running = identity<Op, Carry>();
    for (Base before = Base(whole.before); left > 0;) {
      const int count = min(left, kBatch);
      const ThreadScan<Types, kBatch> batch = read_batch();
      const auto tail = batch.template tail<kIsRagged>();
      if (tail.has_head) running = identity<Op, Carry>(), whole = whole.open();
      running = Op{}(running, Carry(tail.total));
      const Base after = Base(whole.at(running));
      const auto results = batch.results(Stretch<Op, Base, Total>::of(tail, before, after), is_exclusive,
                                         line, position - kBatch);
#pragma unroll
      for (int k = 0; k < kBatch; ++k, output += stride) {
        if (k < count) *output = results[k];
      }
      before = after;
    }
  }
};

template <class Types, bool kIsRagged>
__global__ __launch_bounds__(tuning::kColumnThreads, tuning::kLeastBlocks<Types>) void piece_totals_kernel(
    Lines<Types> lines, const uint32_t* heads, Pieces<typename Types::Carry> pieces) {
  auto piece = Piece<Types, kIsRagged>::of_grid_thread(lines, heads, pieces);
  if (piece.left == 0) return;
  if (kIsRagged && piece.skip_to_last_head() && grid_thread_index() % lines.inner == 0)
    atomic_or(pieces.heads + piece.index / 32, 1u << piece.index % 32);
  pieces.totals[grid_thread_index()] = piece.reduce();
}

template <class Types, bool kIsRagged>
__global__ __launch_bounds__(tuning::kColumnThreads, tuning::kLeastBlocks<Types>) void columns_kernel(
    Lines<Types> lines, const uint32_t* heads, Pieces<typename Types::Carry> pieces) {
  using Op = typename Types::Op;
  using Carry = typename Types::Carry;
  auto piece = Piece<Types, kIsRagged>::of_grid_thread(lines, heads, pieces);
  if (piece.left == 0) return;
  auto whole = Stretch<Op, Carry, Carry>::open();
  if (const int64_t own = grid_thread_index(); pieces.count > 1) {
    const bool has_head = kIsRagged && (pieces.heads[piece.index / 32] >> piece.index % 32 & 1);
    whole = whole.of(Tail<Carry>{pieces.totals[own], has_head},
                     piece.index == 0 ? identity<Op, Carry>() : pieces.scanned[own - lines.inner],
                     pieces.scanned[own]);
  }
  piece.scan(whole, lines.is_exclusive);
}

// A block takes 32 columns. Each lane has one column, and each warp has one piece of them all.
template <class Types>
__global__ __launch_bounds__(tuning::kMostPiecesOfBlock<Types>* kWarpSize,
                             1) void pieces_by_block_kernel(Lines<Types> lines, int64_t length) {
  using Op = typename Types::Op;
  using Carry = typename Types::Carry;
  __shared__ Carry totals[tuning::kMostPiecesOfBlock<Types>][kWarpSize];
  const int64_t column = int64_t(blockIdx.x) * kWarpSize + lane_index(), outer = column / lines.inner;
  Piece<Types, false> piece(lines, nullptr, length, outer, warp_index(), column - outer * lines.inner);
  const Carry total = totals[warp_index()][lane_index()] = Piece<Types, false>(piece).reduce();
  __syncthreads();
  Carry before = identity<Op, Carry>();
  for (int earlier = 0; earlier < warp_index(); ++earlier)
    before = Op{}(before, totals[earlier][lane_index()]);
  piece.scan({before, Op{}(before, total), total}, lines.is_exclusive);
}

template <bool kIsRagged, class Types>
void scan_in_pieces(Context& context, const Lines<Types>& lines, const uint32_t* heads) {
  using Carry = typename Types::Carry;
  const ColumnPieces chosen = choose_pieces(lines, kIsRagged);
  Pieces<Carry> pieces{ceil_div(lines.length, chosen.length), chosen.length};
  const int64_t columns = lines.outer * lines.inner, threads = columns * pieces.count;
  if (chosen.are_in_one_block) {
    const LaunchShape shape{ceil_div(columns, kWarpSize), int(pieces.count) * kWarpSize};
    return launch<pieces_by_block_kernel<Types>>(context, shape, lines, pieces.length);
  }
  const LaunchShape shape{ceil_div(threads, tuning::kColumnThreads), tuning::kColumnThreads};
  if (pieces.count > 1) {
    pieces.totals = context.scratch<Carry>(2 * threads), pieces.scanned = pieces.totals + threads;
    if (kIsRagged) pieces.heads = cleared_scratch<uint32_t>(context, ceil_div(pieces.count, kFlagsInWord));
    launch<piece_totals_kernel<Types, kIsRagged>>(context, shape, lines, heads, pieces);
    const Lines<typename Types::template Of<Carry>> of_totals{
        pieces.totals, pieces.scanned, lines.outer, pieces.count, lines.inner, 1, false};
    scan_in_pieces<kIsRagged>(context, of_totals, pieces.heads);
  }
  launch<columns_kernel<Types, kIsRagged>>(context, shape, lines, heads, pieces);
}

template <class Kind>
void scan_columns(Context& context, const Scan& scan, const Kind& kind) {
  kind.visit(scan, [&]<class Types>(Types types) {
    if (!scan.segments) return scan_in_pieces<false>(context, lines_of(scan, types), nullptr);
    if constexpr (Types::kMayBeRagged)
      scan_in_pieces<true>(context, lines_of(scan, types), head_flags_of(context, scan, 0, tuning::kBatch));
  });
}

}  // namespace gpuops::scan
