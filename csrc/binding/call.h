// One call of an operator: its device and stream, its memory, and its argument checks.
#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/Parallel.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/SmallVector.h>
#include <torch/library.h>

#include <span>

#include "core/context.h"
#include "core/dtype.h"

#ifdef GPUOPS_CUDA
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGraphsC10Utils.h>
#include <c10/cuda/CUDAGuard.h>
#define GPUOPS_KERNELS(library) TORCH_LIBRARY_IMPL(gpuops, CUDA, library)
#else
#include <c10/core/CPUAllocator.h>
#include <sys/mman.h>
#define GPUOPS_KERNELS(library) TORCH_LIBRARY_IMPL(gpuops, CPU, library)
#endif

namespace gpuops {

using at::Tensor;
using OptionalTensor = std::optional<Tensor>;
using Shape = at::DimVector;

inline bool is_given(const OptionalTensor& tensor) { return tensor.has_value() && tensor->defined(); }

class Call final : public Context {
 public:
  // The call runs on the device of `first`, the argument named `argument`.
  Call(const char* name, const char* argument, const Tensor& first)
      : name_(name), first_argument_(argument), device_(first.device()) {
#ifdef GPUOPS_CUDA
    // Some argument is on a GPU, or the dispatcher would not have come here.
    require(device_.is_cuda(), argument, " must be on the same device as the other tensors, got ", device_);
    device_guard_.set_device(device_);
    stream = c10::cuda::getCurrentCUDAStream(device_.index()).stream();
#endif
  }

  // Messages read "<argument> must be <what is accepted>, got <what came>".
  template <class... Text>
  void require(bool holds, const Text&... text) const {
    TORCH_CHECK_VALUE(holds, "gpuops.", name_, ": ", text...);
  }

  template <class... Text>
  void require_type(bool holds, const Text&... text) const {
    TORCH_CHECK_TYPE(holds, "gpuops.", name_, ": ", text...);
  }

  void require_between(const char* argument, int64_t value, int64_t low, int64_t high) const {
    require(value >= low && value <= high, argument, " must be from ", low, " to ", high, ", got ", value);
  }

  void require_same_device(const char* argument, const Tensor& tensor) const {
    require(tensor.device() == device_, argument, " must be on the same device as ", first_argument_, " (",
            device_, "), got ", tensor.device());
  }

  // Returns the enumerator that a string argument names. `names` are in the order of Enum.
  template <class Enum>
  Enum choice(const char* argument, std::string_view name,
              std::initializer_list<std::string_view> names) const {
    const auto* found = std::ranges::find(names, name);
    if (found == names.end()) {
      require(false, argument, " must be ", c10::Join(", ", std::span(names.begin(), names.end() - 1)),
              " or ", names.end()[-1], ", got '", name, "'");
    }
    return Enum(found - names.begin());
  }

  int64_t wrap_dim(int64_t dim, int64_t rank) const {
    rank = max(rank, 1);
    TORCH_CHECK_INDEX(dim >= -rank && dim < rank, "gpuops.", name_, ": dim must be in [", -rank, ", ",
                      rank - 1, "], got ", dim);
    return dim < 0 ? dim + rank : dim;
  }

  DType real_dtype(const char* argument, at::ScalarType type) const {
    // In the order of DType.
    constexpr at::ScalarType kTypes[] = {at::kBool,     at::kByte,  at::kUInt16, at::kUInt32, at::kUInt64,
                                         at::kChar,     at::kShort, at::kInt,    at::kLong,   at::kHalf,
                                         at::kBFloat16, at::kFloat, at::kDouble};
    const auto* found = std::find(std::begin(kTypes), std::end(kTypes), type);
    if (found == std::end(kTypes))
      refuse_dtype(argument, "bool, an integer type, float16, bfloat16, float32 or float64", type);
    return DType(found - kTypes);
  }

  // These three also check the tensor's device.
  DType real_dtype(const char* argument, const Tensor& tensor) const {
    require_same_device(argument, tensor);
    return real_dtype(argument, tensor.scalar_type());
  }

  DType integer_dtype(const char* argument, const Tensor& tensor) const {
    require_dtype(at::isIntegralType(tensor.scalar_type(), true), argument, "an integer type or bool",
                  tensor);
    return real_dtype(argument, tensor);
  }

  void require_mask(const Tensor& mask) const {
    require_same_device("mask", mask);
    require_dtype(mask.scalar_type() == at::kBool, "mask", "bool", mask);
  }

  void require_dtype(bool holds, const char* argument, const char* accepted, const Tensor& tensor) const {
    if (!holds) refuse_dtype(argument, accepted, tensor.scalar_type());
  }

  // Returns a view of `tensor` in `shape`.
  Tensor broadcast(const char* argument, const Tensor& tensor, at::IntArrayRef shape) const {
    if (tensor.sizes() == shape) return tensor;
    const auto fits = [](int64_t own, int64_t wanted) { return own == wanted || own == 1; };
    require(tensor.dim() <= int64_t(shape.size()) &&
                std::equal(tensor.sizes().rbegin(), tensor.sizes().rend(), shape.rbegin(), fits),
            argument, " must broadcast to ", shape, ", got ", tensor.sizes());
    return tensor.expand(shape);
  }

  // This skips the dispatcher, since with a small input every half microsecond shows.
  Tensor empty(at::IntArrayRef shape, at::ScalarType type,
               at::MemoryFormat format = at::MemoryFormat::Contiguous) const {
    const c10::DispatchKeySet backend(device_.is_cuda() ? c10::DispatchKey::CUDA : c10::DispatchKey::CPU);
    Tensor tensor = at::detail::empty_generic(shape, allocator(), backend, type, format);
    prefer_huge_pages(tensor.mutable_data_ptr(), tensor.nbytes());
    return tensor;
  }

  // Waits for the device. Only a result whose shape depends on the data may do so.
  int64_t read_back(const Tensor& count) const {
#ifdef GPUOPS_CUDA
    require(c10::cuda::currentStreamCaptureStatusMayInitCtx() == c10::cuda::CaptureStatus::None,
            "size must be an int while a CUDA graph is captured, got None");
#endif
    return count.item<int64_t>();
  }

  // Python answers, since it may have to build the family's kernels first.
  const void* find_entry(const char* family, const char* name) override {
    torch::jit::Stack stack{family, device_.is_cuda() ? "cuda" : "cpu", name};
    c10::Dispatcher::singleton().findSchemaOrThrow("gpuops_private::find_entry", "").callBoxed(stack);
    return reinterpret_cast<const void*>(stack[0].toInt());
  }

  // The threads are torch's own, so that torch.set_num_threads and DataLoader workers are respected.
  int thread_count() const override { return at::in_parallel_region() ? 1 : at::get_num_threads(); }

  void parallel_for(int64_t count, int64_t grain, RangeTask task, const void* state) const override {
    at::parallel_for(0, count, grain, [=](int64_t begin, int64_t end) { task(state, begin, end); });
  }

 private:
  void refuse_dtype(const char* argument, const char* accepted, at::ScalarType type) const {
    require_type(false, argument, " must be ", accepted, ", got ", c10::getDtypeNames(type).first);
  }

  static c10::Allocator* allocator() {
#ifdef GPUOPS_CUDA
    return c10::cuda::CUDACachingAllocator::get();
#else
    return c10::GetCPUAllocator();
#endif
  }

  // Scratch has no tensor, since making one would cost a third as much as a launch.
  void* allocate(int64_t bytes) override {
    void* data = scratch_.emplace_back(allocator()->allocate(bytes)).get();
    prefer_huge_pages(data, bytes);
    return data;
  }

  size_t allocations() const override { return scratch_.size(); }
  void keep_first_allocations(size_t count) override { scratch_.resize(count); }

  // Faulting fresh memory in, 4 KiB at a time, would take longer than most of the kernels that fill it.
  static void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] size_t bytes) {
#if defined(MADV_HUGEPAGE) && !defined(GPUOPS_CUDA)
    constexpr uintptr_t kHugePage = 2 << 20;
    if (bytes < 2 * kHugePage) return;
    const uintptr_t address = reinterpret_cast<uintptr_t>(data);
    const uintptr_t begin = round_up(address, kHugePage), end = (address + bytes) / kHugePage * kHugePage;
    madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
  }

  Current current_{*this};
  const char* name_;
  const char* first_argument_;
  at::Device device_;
  at::AutoDispatchBelowADInplaceOrView no_autograd_;
#ifdef GPUOPS_CUDA
  c10::cuda::OptionalCUDAGuard device_guard_;
#endif
  c10::SmallVector<c10::DataPtr, 6> scratch_;
};

}  // namespace gpuops
