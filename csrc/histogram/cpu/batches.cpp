// The loops that convert a batch from each dtype. They are here so that they are compiled only once.
#include "histogram/cpu/batches.h"

namespace gpuops::histogram {
namespace {

template <class T, class Value>
void convert(const T* data, int64_t stride, int count, Value* values) {
  if (stride == 1) {
    for (int i = 0; i < count; ++i) values[i] = Value(data[i]);
  } else {
    for (int i = 0; i < count; ++i) values[i] = Value(data[i * stride]);
  }
}

}  // namespace

template <class Value>
void Batch::read(const Operand& operand, Value* values) const {
  const int64_t offset = offset_in(operand);
  visit_dtype(operand.dtype, [&]<class T>(T) {
    with_best_isa(
        [&] { convert(static_cast<const T*>(operand.data) + offset, step_in(operand), size, values); });
  });
}

template void Batch::read(const Operand&, float*) const;
template void Batch::read(const Operand&, double*) const;
template void Batch::read(const Operand&, int64_t*) const;

}  // namespace gpuops::histogram
