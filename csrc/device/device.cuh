// The limits of the GPU that a call runs on, by which kernels are chosen and sized.
//
// A stream of a green context runs on only some of a GPU's multiprocessors, and current_device() counts just
// those. Under MIG and MPS, CUDA itself reports the process's share.
//
// Four variables cap the limits, so that a large GPU runs the paths of a small one, and refuses the launches
// that the small one would. tests/other_gpus.py sets them.
#pragma once

#include <cuda.h>
#include <cuda_runtime.h>

#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/context.h"

namespace gpuops {

inline void check_cuda(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or torch would report it again, against an innocent call.
  throw std::runtime_error(std::string("gpuops: CUDA error: ") + cudaGetErrorString(status));
}

struct Device {
  // What the driver keeps of a multiprocessor's shared memory for each block, on all GPUs after Turing.
  static constexpr int kReservedBytes = 1024;

  int index, multiprocessors, threads_per_multiprocessor;
  int shared_per_multiprocessor, shared_per_block;
  int64_t l2_bytes;
  bool is_capped;  // Whether a variable has lowered a limit.

  // How many blocks of this shape the GPU holds at once, if registers allow.
  int64_t resident_blocks(int threads, int shared_bytes) const {
    constexpr int kMostBlocks = 16;
    const int by_memory = shared_per_multiprocessor / (shared_bytes + kReservedBytes);
    return int64_t(multiprocessors) *
           clamp(min(threads_per_multiprocessor / threads, by_memory), 1, kMostBlocks);
  }

  // The shared memory that a block may take if `blocks` are to fit on a multiprocessor.
  int shared_for_each_of(int blocks) const {
    return min(shared_per_block, shared_per_multiprocessor / blocks - kReservedBytes);
  }
};

inline int device_count() {
  int count;
  check_cuda(cudaGetDeviceCount(&count));
  return count;
}

namespace detail {

inline Device whole_device(int index) {
  const auto get = [&](cudaDeviceAttr attribute) {
    int value;
    check_cuda(cudaDeviceGetAttribute(&value, attribute, index));
    return value;
  };
  Device device{index};
  // A cap below `least`, which every supported GPU has, counts as `least`.
  const auto capped = [&](cudaDeviceAttr attribute, const char* variable, int least, int unit) {
    const char* text = std::getenv(variable);
    const int real = get(attribute);
    const int value = text && *text ? min<int64_t>(int64_t(max(std::atoi(text), least)) * unit, real) : real;
    device.is_capped |= value < real;
    return value;
  };
  constexpr int kKib = 1024, kTuringKib = 64;
  device.multiprocessors = capped(cudaDevAttrMultiProcessorCount, "TORCH_GPUOPS_SMS", 1, 1);
  device.threads_per_multiprocessor =
      capped(cudaDevAttrMaxThreadsPerMultiProcessor, "TORCH_GPUOPS_THREADS_PER_SM", 1024, 1);
  device.l2_bytes = capped(cudaDevAttrL2CacheSize, "TORCH_GPUOPS_L2_KIB", 512, kKib);
  device.shared_per_block =
      capped(cudaDevAttrMaxSharedMemoryPerBlockOptin, "TORCH_GPUOPS_SHARED_KIB", kTuringKib, kKib);
  const int reserved = device.shared_per_block > kTuringKib * kKib ? Device::kReservedBytes : 0;
  device.shared_per_multiprocessor =
      min(get(cudaDevAttrMaxSharedMemoryPerMultiprocessor), device.shared_per_block + reserved);
  return device;
}

// The limits of up to `multiprocessors` of a GPU. They last as long as the library.
inline const Device& part_of_device(int index, int multiprocessors) {
  static const auto parts_of_devices = [] {
    std::vector<std::vector<Device>> all(device_count());
    for (int index = 0; index < int(all.size()); ++index) {
      const Device whole = whole_device(index);
      for (int count = 1; count <= whole.multiprocessors; ++count)
        all[index].emplace_back(whole).multiprocessors = count;
    }
    return all;
  }();
  const std::vector<Device>& parts = parts_of_devices[index];
  return parts[clamp(multiprocessors, 1, int(parts.size())) - 1];
}

#if CUDART_VERSION >= 12050
// Null if the driver is too old to have it. A library that linked the driver would not load without a GPU.
template <class Function>
Function* driver_function(const char* name) {
  constexpr unsigned kFirstWithGreenContexts = 12040;
  void* address = nullptr;
  if (cudaGetDriverEntryPointByVersion(name, &address, kFirstWithGreenContexts, cudaEnableLegacyStream))
    cudaGetLastError();
  return reinterpret_cast<Function*>(address);
}

// The multiprocessors of the stream's green context, or INT32_MAX if it has none. The answer is not kept
// between calls: the default stream follows the current context, and a destroyed stream's address is reused.
inline int multiprocessors_open_to(void* stream) {
  static const auto context_of = driver_function<decltype(cuStreamGetGreenCtx)>("cuStreamGetGreenCtx");
  static const auto resource_of =
      driver_function<decltype(cuGreenCtxGetDevResource)>("cuGreenCtxGetDevResource");
  CUgreenCtx context = nullptr;
  // The query fails in a thread that has no context yet. Such a thread will get the whole GPU's.
  if (!context_of || context_of(static_cast<CUstream>(stream), &context) != CUDA_SUCCESS || !context)
    return INT32_MAX;
  CUdevResource resource{};
  if (resource_of(context, &resource, CU_DEV_RESOURCE_TYPE_SM) != CUDA_SUCCESS)
    throw std::runtime_error("gpuops: CUDA does not say how many multiprocessors this green context has");
  return resource.sm.smCount;
}
#else
inline int multiprocessors_open_to(void*) { return INT32_MAX; }
#endif

}  // namespace detail

// The part of the current GPU that this call's stream runs on. Outside a call, it is the whole GPU.
inline const Device& current_device() {
  Context* call = Context::current();
  if (call && call->known_device) return *call->known_device;
  int index;
  check_cuda(cudaGetDevice(&index));
  if (!call) return detail::part_of_device(index, INT32_MAX);
  call->known_device = &detail::part_of_device(index, detail::multiprocessors_open_to(call->stream));
  return *call->known_device;
}

}  // namespace gpuops
