// torch.ops.gpuops_classic. The argument `design` is a value of the job's enum in classic.h.
#include "binding/call.h"
#include "classic.h"

namespace classic {
namespace {

using at::Tensor;
using gpuops::Call;

int size_of(const Call& call, const Tensor& input) {
  call.require(input.is_contiguous(), "input must be contiguous, got strides ", input.strides());
  call.require_between("the number of elements", input.numel(), 1, 1 << 30);
  return input.numel();
}

#ifdef GPUOPS_CUDA

template <class Design>
Design design_of(const Call& call, int64_t number) {
  call.require_between("design", number, 0, 3);
  return Design(number);
}

Tensor histogram_op(const Tensor& rgb, int64_t design) {
  Call call("classic_histogram", "rgb", rgb);
  call.require(rgb.numel() % (3 * kStripPixels) == 0 && gpuops::is_aligned(rgb.const_data_ptr(), 16),
               "rgb must be whole, aligned strips of ", kStripPixels, " pixels, got ", rgb.sizes());
  Tensor counts = call.empty({3, 256}, at::kInt);
  histogram(call, design_of<Histogram>(call, design), rgb.const_data_ptr<uint8_t>(), size_of(call, rgb) / 3,
            counts.data_ptr<int>());
  return counts;
}

Tensor entropy_op(const Tensor& image, int64_t design) {
  Call call("classic_entropy", "image", image);
  Tensor result = call.empty(image.sizes(), at::kFloat);
  entropy(call, design_of<Entropy>(call, design), image.const_data_ptr<uint8_t>(),
          size_of(call, image) / image.size(-1), image.size(-1), result.data_ptr<float>());
  return result;
}

// The output has room for the whole input, and the count says how much of it is used.
std::tuple<Tensor, Tensor> filter_op(const Tensor& input, int64_t mask, int64_t least, int64_t design) {
  Call call("classic_filter", "input", input);
  Tensor output = call.empty(input.sizes(), at::kInt), count = call.empty({}, at::kInt);
  filter(call, design_of<Filter>(call, design),
         {input.const_data_ptr<int>(), size_of(call, input), int(mask), int(least), output.data_ptr<int>(),
          count.data_ptr<int>()});
  return {output, count};
}

Tensor sort_op(const Tensor& keys) {
  Call call("one_bit_sort", "keys", keys);
  Tensor sorted = call.empty(keys.sizes(), at::kUInt32);
  one_bit_sort(call, keys.const_data_ptr<uint32_t>(), size_of(call, keys), sorted.data_ptr<uint32_t>());
  return sorted;
}

TORCH_LIBRARY_FRAGMENT(gpuops_classic, library) {
  library.def("histogram", histogram_op);
  library.def("entropy", entropy_op);
  library.def("filter", filter_op);
  library.def("one_bit_sort", sort_op);
}

#else

Tensor entropy_op(const Tensor& image) {
  Call call("openmp_entropy", "image", image);
  Tensor result = call.empty(image.sizes(), at::kFloat);
  openmp_entropy(image.const_data_ptr<uint8_t>(), size_of(call, image) / image.size(-1), image.size(-1),
                 result.data_ptr<float>());
  return result;
}

TORCH_LIBRARY_FRAGMENT(gpuops_classic, library) { library.def("openmp_entropy", entropy_op); }

#endif

}  // namespace
}  // namespace classic
