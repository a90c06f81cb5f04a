#include "reduce/cpu/entries.h"

#include "host/simd.h"
#include "reduce/reducers.h"

namespace gpuops::reduce {
namespace {

template <class Batch, class Value>
void convert(const Batch batch, int first, int last, int64_t width, Value* values) {
  constexpr int kLine = 64 / sizeof(*batch.data);
  for (int i = first; i < last; ++i, values += width) {
    for (int64_t column = 0; column < width && last - first > 1; column += kLine) batch.prefetch(i, column);
    for (int64_t column = 0; column < width; ++column) values[column] = Value(batch.row(i)[column]);
  }
}

template <class Weight, class Value>
void weigh(const Reduction& job, const StagedSlots& slots, int first, int last, Columns columns,
           Value* values) {
  const int64_t per_entry = job.weights.per_entry, span = job.input.width / per_entry,
                skipped = columns.first / span;
  for (int i = first; i < last; ++i, values += columns.count) {
    const Weight* weight =
        static_cast<const Weight*>(job.weights.data) + slots.position(i) * per_entry + skipped;
    int64_t stop = (skipped + 1) * span - columns.first;
    for (int64_t column = 0; column < columns.count; stop += span, ++weight) {
      const Value factor = *weight;
      for (; column < min(stop, columns.count); ++column)
        values[column] = wrapping<Multiply>(values[column], factor);
    }
  }
}

}  // namespace

StagedSlots::StagedSlots(const Reduction& job, const Arrangement& order, int64_t begin, int64_t end)
    : begin(begin),
      count(min(end - begin, tuning::kStagedSlots)),
      is_indirect(order.positions || job.gather.indices),
      job_(job),
      order_(order) {
  if (!is_indirect) return;
  const Ids gather = job.gather;
  const int64_t rows = job.input.count, stride = job.input.stride;
  for (int i = 0; i < count + tuning::kRowsAhead; ++i) {
    const int64_t row = gather.row_of(position(min<int64_t>(i, end - begin - 1)), rows);
    has_gaps |= row == kNoRow;
    offsets[i] = max(row, 0) * stride;
  }
}

template <class Value>
void StagedSlots::load(int first, int last, Columns columns, Value* values) const {
  const int64_t stride = job_.input.stride;
  with_best_isa([&] {
    visit_dtype(job_.input.dtype, [&]<class T>(T) {
      const T* data = static_cast<const T*>(order_.rows) + columns.first;
      if (is_indirect) return convert(IndirectBatch<T>{data, offsets}, first, last, columns.count, values);
      // Rows that lie back to back are converted as one, which vectorises however narrow they are.
      const int rows = stride == columns.count ? 1 : last - first;
      convert(StridedBatch<T>{data + (begin + first) * stride, stride, 0}, 0, rows,
              (last - first) / rows * columns.count, values);
    });
    if (!job_.weights.data) return;
    if constexpr (std::is_floating_point_v<Value>) {
      if (accumulator_for(job_.output.dtype) == DType::kFloat32)
        return weigh<float>(job_, *this, first, last, columns, values);
    }
    weigh<Value>(job_, *this, first, last, columns, values);
  });
}

template void StagedSlots::load(int, int, Columns, double*) const;
template void StagedSlots::load(int, int, Columns, int64_t*) const;

}  // namespace gpuops::reduce
