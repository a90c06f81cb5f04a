// From views to what the backends read in place: a RowSource, or Items.
#pragma once

#include "binding/call.h"
#include "compact/compact.h"

namespace gpuops::compact {

struct Dimension {
  int64_t size, stride;
};

// Dimensions [begin, end), innermost first, with their strides in bytes. The first starts as `innermost`.
inline c10::SmallVector<Dimension, 8> merged(const Tensor& tensor, int64_t begin, int64_t end,
                                             Dimension innermost) {
  c10::SmallVector<Dimension, 8> dims{innermost};
  for (int64_t dim = end - 1; dim >= begin; --dim) {
    const Dimension next{tensor.size(dim), tensor.stride(dim) * tensor.element_size()};
    if (dims.back().size == 1) {
      dims.back() = next;
    } else if (next.size == 1 || next.stride == dims.back().size * dims.back().stride) {
      dims.back().size *= next.size;
    } else {
      dims.push_back(next);
    }
  }
  return dims;
}

// With strides in units of `unit` bytes, and for positions below `limit`.
inline Dimensions in_units(at::ArrayRef<Dimension> dims, int unit, uint64_t limit) {
  Dimensions result{int(dims.size())};
  for (int i = 0; i < result.count; ++i)
    result.sizes[i] = {uint64_t(dims[i].size), limit}, result.strides[i] = dims[i].stride / unit;
  return result;
}

// Nothing, if there are too many dimensions that do not merge.
inline std::optional<RowSource> row_source(const Tensor& input, int64_t row_dims, const Tensor& output) {
  auto rows = merged(input, 0, row_dims, {1, 0});
  auto within_row = merged(input, row_dims, input.dim(), {input.element_size(), 1});
  if (max(rows.size(), within_row.size()) > Dimensions::kMost) return {};

  // Only bytes, and only if strided, start with something other than a contiguous run.
  const int64_t run_bytes = within_row[0].stride == 1 ? within_row[0].size : 1;
  uintptr_t bits = reinterpret_cast<uintptr_t>(input.const_data_ptr()) | run_bytes | kVectorBytes;
  for (const Dimension& dim : rows) bits |= dim.stride;
  for (const Dimension& dim : at::ArrayRef<Dimension>(within_row).slice(1)) bits |= dim.stride;
  const int unit = bits & -bits;
  within_row[0] = {within_row[0].size / unit, within_row[0].stride * unit};

  const uint64_t limit = max(input.nbytes(), output.nbytes());
  return RowSource{input.const_data_ptr(),
                   unit,
                   {output.nbytes() / output.size(0) / unit, limit},
                   {uint64_t(run_bytes / unit), limit},
                   in_units(rows, unit, limit),
                   in_units(within_row, unit, limit)};
}

// A tensor as Items. A view is copied, but without the repeats that expanding it has added.
class Flattened {
 public:
  Flattened(const Call& call, const char* argument, const Tensor& tensor) : length_(tensor.numel()) {
    if (!tensor.is_contiguous() && keeps_expansion(tensor)) {
      call.require(length_ <= kMostExpanded, argument,
                   " must have at most 2^38 elements if it is expanded, got ", length_);
    } else {
      stored_ = tensor.contiguous();
    }
  }

  Items items() const { return {stored_.const_data_ptr(), length_, expansion_ ? &*expansion_ : nullptr}; }
  int64_t stored_count() const { return stored_.numel(); }

 private:
  // Memory does not limit the length of an expanded view, and the GPU numbers its tiles in 31 bits.
  static constexpr int64_t kMostExpanded = int64_t(1) << 38;

  // Fails if no dimension is expanded, or if there are too many that do not merge.
  bool keeps_expansion(const Tensor& view) {
    Shape unexpanded(view.sizes());
    for (int64_t dim = 0; dim < view.dim(); ++dim) {
      if (view.stride(dim) == 0) unexpanded[dim] = 1;
    }
    if (view.sizes() == unexpanded) return false;
    stored_ = view.as_strided(unexpanded, view.strides()).contiguous();
    const auto dims = merged(stored_.expand(view.sizes()), 0, view.dim(), {1, 0});
    if (dims.size() <= Dimensions::kMost) expansion_ = in_units(dims, view.element_size(), length_);
    return expansion_.has_value();
  }

  int64_t length_;
  Tensor stored_;
  std::optional<Dimensions> expansion_;
};

}  // namespace gpuops::compact
