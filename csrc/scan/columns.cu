// Prefix sums along any dimension but the last. A thread walks down a column, beside its neighbours'.
//
// Too few columns to fill the GPU are cut into pieces. The pieces are summed, those sums are added up in the
// same way, and each piece then starts from its own.
#include "scan/strategies.cuh"

namespace gpuops::scan {
namespace {

constexpr int kThreads = 128;

template <class Carry>
struct Pieces {
  int64_t count, length;
  Carry* sums;  // [outer, count, inner]. Null if columns are whole.
};

template <class Types, bool kWrites>
__global__ __launch_bounds__(kThreads) void columns_kernel(Sums sums, Pieces<typename Types::Carry> pieces) {
  using Total = typename Types::Total;
  using Base = typename Types::Base;
  const int64_t thread = grid_thread_index(), line = thread / sums.inner, outer = line / pieces.count;
  if (outer >= sums.outer) return;
  const int64_t begin = (line - outer * pieces.count) * pieces.length;
  const int64_t start = (outer * sums.length + begin - line) * sums.inner + thread;
  const auto* input = static_cast<const typename Types::In*>(sums.input) + start;
  auto* output = static_cast<typename Types::Out*>(sums.output) + start;

  typename Types::Carry carry = kWrites && pieces.sums ? pieces.sums[thread] : 0;
  for (int64_t left = min(pieces.length, sums.length - begin); left > 0; left -= tuning::kBatch) {
    Total elements[tuning::kBatch], in_batch = 0;
#pragma unroll
    for (int k = 0; k < tuning::kBatch; ++k, input += sums.inner) elements[k] = k < left ? Total(*input) : 0;
    const Base base = carry;
#pragma unroll
    for (int k = 0; k < tuning::kBatch; ++k, output += sums.inner) {
      const Total before = in_batch;
      in_batch += elements[k];
      if (kWrites && k < left)
        *output = typename Types::Out(base + Base(sums.is_exclusive ? before : in_batch));
    }
    carry += in_batch;
  }
  if (!kWrites) pieces.sums[thread] = carry;
}

int64_t piece_length(const Sums& sums, int element_bytes) {
  const int64_t threads = current_device().resident_blocks(kThreads, 0) * kThreads / 2;
  const int64_t wanted = max(threads / (sums.outer * sums.inner), 1);
  const int64_t length = max(ceil_div(sums.length, wanted), tuning::kLeastPieceBytes / element_bytes);
  if (length < sums.length && prefers("scan.columns.in_pieces", sums.length > tuning::kLongestUncutColumn))
    return length;
  settle_for("scan.columns.whole");
  return sums.length;
}

template <class T>
void add_up_columns_as(Context& context, const Sums& sums) {
  using Carry = typename T::Carry;
  const int64_t columns = sums.outer * sums.inner, length = piece_length(sums, sizeof(typename T::In));
  Pieces<Carry> pieces{ceil_div(sums.length, length), length, nullptr};
  const LaunchShape shape{ceil_div(columns * pieces.count, kThreads), kThreads};
  if (pieces.count > 1) {
    pieces.sums = context.scratch<Carry>(columns * pieces.count);
    launch<columns_kernel<T, false>>(context, shape, sums, pieces);
    add_up_columns_as<Types<Carry, Carry>>(
        context, {pieces.sums, pieces.sums, {}, {}, sums.outer, pieces.count, sums.inner, true});
  }
  launch<columns_kernel<T, true>>(context, shape, sums, pieces);
}

}  // namespace

void add_up_columns(Context& context, const Sums& sums) {
  visit_types(sums, [&]<class T>(T) { add_up_columns_as<T>(context, sums); });
}

}  // namespace gpuops::scan
