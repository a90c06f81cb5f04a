// torch.ops.gpuops_peers. Like ours, each operator allocates its result from torch's cache.
#include "binding/call.h"
#include "peers.h"

namespace peers {
namespace {

using at::Tensor;
using gpuops::Call;
using TwoTensors = std::tuple<Tensor, Tensor>;

int size_of(const Call& call, const Tensor& input) {
  call.require(input.is_contiguous(), "input must be contiguous, got strides ", input.strides());
  call.require_between("the number of elements", input.numel(), 1, 1 << 30);
  return input.numel();
}

void read_op(const Tensor& input) {
  Call call("read", "input", input);
  call.require(input.is_contiguous() && gpuops::is_aligned(input.const_data_ptr(), 16),
               "input must be contiguous and aligned to 16 bytes");
  read(call, input.const_data_ptr(), input.nbytes() / 16);
}

Tensor byte_histogram(const Tensor& input) {
  Call call("cub_byte_histogram", "input", input);
  Tensor counts = call.empty({256}, at::kInt);
  cub_histogram(call, input.const_data_ptr<uint8_t>(), size_of(call, input), counts.data_ptr<int>());
  return counts;
}

Tensor float_histogram(const Tensor& input, int64_t bins, double low, double high) {
  Call call("cub_float_histogram", "input", input);
  Tensor counts = call.empty({bins}, at::kInt);
  cub_histogram(call, input.const_data_ptr<float>(), size_of(call, input), bins, low, high,
                counts.data_ptr<int>());
  return counts;
}

// The input is interleaved RGB pixels.
Tensor rgb_histogram(const Tensor& input) {
  Call call("cub_rgb_histogram", "input", input);
  Tensor counts = call.empty({3, 256}, at::kInt);
  cub_rgb_histogram(call, input.const_data_ptr<uint8_t>(), size_of(call, input) / 3, counts.data_ptr<int>());
  return counts;
}

// The output has room for the whole input, and the count says how much of it is used.
template <class T>
TwoTensors filter(const Tensor& input, T limit, void (*kernel)(Context&, const T*, int, T, T*, int*)) {
  Call call("filter", "input", input);
  Tensor output = call.empty(input.sizes(), input.scalar_type()), count = call.empty({}, at::kInt);
  kernel(call, input.const_data_ptr<T>(), size_of(call, input), limit, output.data_ptr<T>(),
         count.data_ptr<int>());
  return {output, count};
}

TwoTensors select_below(const Tensor& input, int64_t limit) {
  return input.scalar_type() == at::kByte ? filter<uint8_t>(input, limit, cub_select_below)
                                          : filter<int>(input, limit, cub_select_below);
}

TwoTensors queue(const Tensor& input, int64_t limit) { return filter<int>(input, limit, queue_below); }

// The values and the lengths have room for the whole input too.
std::tuple<Tensor, Tensor, Tensor> run_lengths(const Tensor& input) {
  Call call("cub_run_lengths", "input", input);
  Tensor values = call.empty(input.sizes(), at::kInt), lengths = call.empty(input.sizes(), at::kInt);
  Tensor count = call.empty({}, at::kInt);
  cub_run_lengths(call, input.const_data_ptr<int>(), size_of(call, input), values.data_ptr<int>(),
                  lengths.data_ptr<int>(), count.data_ptr<int>());
  return {values, lengths, count};
}

template <class T>
Tensor same_shape(const Tensor& input, void (*kernel)(Context&, const T*, int, T*)) {
  Call call("cub", "input", input);
  Tensor output = call.empty(input.sizes(), input.scalar_type());
  kernel(call, input.const_data_ptr<T>(), size_of(call, input), output.data_ptr<T>());
  return output;
}

Tensor inclusive_sum(const Tensor& input) {
  return input.is_floating_point() ? same_shape<float>(input, cub_inclusive_sum)
                                   : same_shape<int>(input, cub_inclusive_sum);
}

template <class Key>
Tensor sort_32_bits(const Tensor& keys, bool wide_count) {
  return same_shape<Key>(keys, wide_count ? &cub_sort_keys<Key, size_t> : &cub_sort_keys<Key, int>);
}

// Only 32-bit keys have the choice of a wide count.
Tensor sort_keys(const Tensor& keys, bool wide_count) {
  if (keys.element_size() == 8) return same_shape<uint64_t>(keys, cub_sort_keys<uint64_t, int>);
  return keys.is_signed() ? sort_32_bits<int>(keys, wide_count) : sort_32_bits<uint32_t>(keys, wide_count);
}

TwoTensors sort_pairs(const Tensor& keys, const Tensor& values) {
  Call call("cub_sort_pairs", "keys", keys);
  call.require_same_device("values", values);
  call.require(size_of(call, values) == keys.numel(), "values must be as many as keys");
  Tensor sorted_keys = call.empty(keys.sizes(), at::kUInt32);
  Tensor sorted_values = call.empty(keys.sizes(), at::kInt);
  cub_sort_pairs(call, keys.const_data_ptr<uint32_t>(), values.const_data_ptr<int>(), size_of(call, keys),
                 sorted_keys.data_ptr<uint32_t>(), sorted_values.data_ptr<int>());
  return {sorted_keys, sorted_values};
}

template <void (*kSort)(Context&, const SegmentedPairs&)>
TwoTensors sort_segments(const Tensor& keys, const Tensor& values, const Tensor& offsets) {
  Call call("cub_segmented_sort", "keys", keys);
  call.require_same_device("values", values);
  call.require_same_device("offsets", offsets);
  call.require(size_of(call, values) == keys.numel(), "values must be as many as keys");
  Tensor sorted_keys = call.empty(keys.sizes(), at::kFloat),
         sorted_values = call.empty(keys.sizes(), at::kInt);
  kSort(call, {keys.const_data_ptr<float>(), values.const_data_ptr<int>(), offsets.const_data_ptr<int>(),
               size_of(call, keys), size_of(call, offsets) - 1, sorted_keys.data_ptr<float>(),
               sorted_values.data_ptr<int>()});
  return {sorted_keys, sorted_values};
}

Tensor entropy(const Tensor& image) {
  Call call("per_pixel_entropy", "image", image);
  Tensor output = call.empty(image.sizes(), at::kFloat);
  per_pixel_entropy(call, image.const_data_ptr<uint8_t>(), size_of(call, image) / image.size(-1),
                    image.size(-1), output.data_ptr<float>());
  return output;
}

}  // namespace

TORCH_LIBRARY(gpuops_peers, library) {
  library.def("read", read_op);
  library.def("cub_byte_histogram", byte_histogram);
  library.def("cub_float_histogram", float_histogram);
  library.def("cub_rgb_histogram", rgb_histogram);
  library.def("cub_select_below", select_below);
  library.def("cub_run_lengths", run_lengths);
  library.def("cub_inclusive_sum", inclusive_sum);
  library.def("cub_sort_keys", sort_keys);
  library.def("cub_sort_pairs", sort_pairs);
  library.def("cub_segmented_sort", sort_segments<cub_segmented_sort>);
  library.def("cub_segmented_radix_sort", sort_segments<cub_segmented_radix_sort>);
  library.def("queue_below", queue);
  library.def("per_pixel_entropy", entropy);
}

}  // namespace peers
