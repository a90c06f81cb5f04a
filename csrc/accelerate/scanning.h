// Stand-ins for cumprod, cummax, cummin and logcumsumexp, and the shapes on which they are faster than torch.
#pragma once

#include "accelerate/special_values.h"
#include "accelerate/stand_in.h"

namespace gpuops::accelerate {

struct ScanWork : Work {
  int64_t columns;  // How many lines lie side by side in the result.
  bool is_last_dim, is_contiguous;
};

inline ScanWork scan_work(Outs outs, const Tensor& input, int64_t dim) {
  const int next = c10::maybe_wrap_dim(dim, input.dim()) + 1;
  return {work_on(outs, input, dim), c10::size_from_dim_(next, input.sizes()), next == input.dim(),
          input.is_contiguous()};
}

namespace gains {

// On CUDA, torch gives each line of the last dimension to one block or to a part of one, and any other line
// to one thread. On these shapes it is about three times slower than we are, or more, so we can spare a copy.
inline bool starves_torch(ScanWork work) {
  if (!work.is_last_dim) return work.length >= 256 && work.rows <= std::min(32 * work.length, 32 * kKi);
  return work.length <= 32 ? work.rows >= 16 * kKi : work.rows <= 128 && work.length >= 32 * kKi;
}

// With this many columns, torch is as near the memory's speed as we are.
inline bool fills_torch(ScanWork work) { return work.columns > 1 && work.rows >= 64 * kKi; }

// For one row, torch has CUB's scan, which is not slow enough to spare a copy.
inline bool scan_on_cuda(ScanWork work) {
  return work.is_copied ? work.rows > 1 && starves_torch(work) : !fills_torch(work);
}

// torch's CPU kernels walk down one column at a time. Along rows they are as fast as ours, and they read any
// strides in place.
inline bool scan_on_cpu(ScanWork work) {
  return work.is_contiguous && !work.is_copied && work.columns >= 64 && work.length >= 64 &&
         work.elements() >= 64 * kKi;
}

// In a long row of float64, CUB keeps up with us.
inline bool cumprod(ScanWork work) {
  if (!work.is_cuda) return scan_on_cpu(work);
  return scan_on_cuda(work) && !(work.rows == 1 && work.is_float && work.width == 8 && work.length >= kMi);
}

// We widen elements of under 4 bytes first, and narrow them afterwards. torch's CPU kernel converts float16
// for each comparison.
inline bool running_extreme(ScanWork work, at::ScalarType type) {
  if (!work.is_cuda) return scan_on_cpu(work) || (type == at::kHalf && work.elements() >= 16 * kKi);
  return work.is_copied || work.width < 4 ? starves_torch(work) : !fills_torch(work);
}

// We cut columns into pieces, and in float64 the further exponentials cost more than short ones gain.
inline bool logcumsumexp(ScanWork work) {
  if (!work.is_cuda) return work.elements() >= 512 && work.length >= 4;
  return scan_on_cuda(work) && !(work.width == 8 && work.columns > 1 && work.length < 64);
}

}  // namespace gains

// Returns kServed if our kernels give what torch's would for this shape.
inline Outcome screen_scan(const Tensor& input, int64_t dim) {
  if (!has_usual_shape(input)) return kShape;
  if (!has_dim(input, dim)) return kArguments;
  return is_flushed(input) ? kFlushing : kServed;
}

inline Tensor prefix_scan(const Tensor& input, const char* op, int64_t dim) {
  static const Operator prefix_scan("gpuops::prefix_scan");
  return prefix_scan(input, op, dim)[0];
}

// Integers are multiplied as int64. Products wrap around, so narrowing them gives torch's narrower ones.
inline Answer cumprod(Outs outs, const Tensor& input, int64_t dim, std::optional<at::ScalarType> dtype) {
  if (!outs.empty() && !dtype) dtype = outs[0]->scalar_type();
  const at::ScalarType type = dtype.value_or(input.is_floating_point() ? input.scalar_type() : at::kLong);
  if (!is_number_or_bool(input.scalar_type()) || !is_number(type)) return kDtype;
  if (const Outcome reason = screen_scan(input, dim); reason != kServed) return reason;
  const bool converts_itself = !input.is_floating_point() && type == at::kLong;
  ScanWork work = scan_work(outs, input, dim);
  work.is_copied |= !at::isFloatingType(type) && type != at::kLong;
  if (!pays(gains::cumprod(work))) return kSlower;
  return prefix_scan(converts_itself ? input : input.to(type), "prod", dim).to(type);
}

template <bool kIsMax>
Answer running_extreme(Outs outs, const Tensor& input, int64_t dim) {
  static const Operator arg_scan("gpuops::_arg_scan");
  if (!is_number_or_bool(input.scalar_type())) return kDtype;
  if (const Outcome reason = screen_scan(input, dim); reason != kServed) return reason;
  if (input.size(dim) > INT32_MAX) return kShape;
  if (!pays(gains::running_extreme(scan_work(outs, input, dim), input.scalar_type()))) return kSlower;
  return arg_scan(input, kIsMax ? "max" : "min", dim);
}

inline Answer logcumsumexp(Outs outs, const Tensor& input, int64_t dim) {
  if (!is_number(input.scalar_type()) || !input.is_floating_point()) return kDtype;
  if (const Outcome reason = screen_scan(input, dim); reason != kServed) return reason;
  if (input.is_cuda() && !outs.empty() && outs[0]->numel() > 0 && outs[0]->sizes() != input.sizes())
    return kOut;  // torch resizes it with no warning.
  if (!pays(gains::logcumsumexp(scan_work(outs, input, dim)))) return kSlower;
  return prefix_scan(input, "logsumexp", dim);
}

}  // namespace gpuops::accelerate
