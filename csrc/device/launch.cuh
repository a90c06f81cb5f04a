// The host's side of a kernel: the device's limits, and checked launches on the caller's stream.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <atomic>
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
  int index, multiprocessors, threads_per_multiprocessor;
  int shared_per_multiprocessor, shared_per_block;

  // How many blocks of this shape the GPU holds at once. Only speed depends on this estimate.
  int64_t resident_blocks(int threads, int shared_bytes) const {
    constexpr int kReservedBytes = 1024, kMostBlocks = 16;
    const int by_memory = shared_per_multiprocessor / (shared_bytes + kReservedBytes);
    return int64_t(multiprocessors) *
           clamp(min(threads_per_multiprocessor / threads, by_memory), 1, kMostBlocks);
  }

  // The shared memory that a block may take if `blocks` are to fit on a multiprocessor.
  int shared_for_each_of(int blocks) const {
    return min(shared_per_block, shared_per_multiprocessor / blocks - 1024);
  }
};

inline int device_count() {
  int count;
  check_cuda(cudaGetDeviceCount(&count));
  return count;
}

inline const Device& current_device() {
  static const std::vector<Device> devices = [] {
    // The variable runs the paths of a smaller GPU on a larger one.
    const char* limit = std::getenv("TORCH_GPUOPS_SHARED_KIB");
    const int most_shared = limit ? clamp(std::atoi(limit), 64, 1024) * 1024 : 1 << 20;
    std::vector<Device> all;
    for (int index = 0; index < device_count(); ++index) {
      const auto get = [&](cudaDeviceAttr attribute) {
        int value;
        check_cuda(cudaDeviceGetAttribute(&value, attribute, index));
        return value;
      };
      all.push_back({index, get(cudaDevAttrMultiProcessorCount), get(cudaDevAttrMaxThreadsPerMultiProcessor),
                     min(get(cudaDevAttrMaxSharedMemoryPerMultiprocessor), most_shared),
                     min(get(cudaDevAttrMaxSharedMemoryPerBlockOptin), most_shared)});
    }
    return all;
  }();
  int index;
  check_cuda(cudaGetDevice(&index));
  return devices[index];
}

struct LaunchShape {
  int64_t blocks;
  int threads;
  int shared_bytes = 0;
  bool is_cooperative = false;  // All blocks run at once, and so may wait for each other. They must fit.
  bool is_early = false;
};

// Lets the blocks start while the kernel before is ending, which shortens a chain of brief kernels. This one
// must begin with await_earlier_kernels().
inline LaunchShape early(LaunchShape shape) { return shape.is_early = true, shape; }

// For a kernel whose threads stride over `items`.
inline LaunchShape grid_stride_shape(int64_t items, int threads = 256) {
  return {min(ceil_div(items, threads), 4 * current_device().resident_blocks(threads, 0)), threads};
}

namespace detail {

// Asks once for all that the device has. Asking for each launch's own size would race between threads.
template <auto kKernel>
void allow_all_shared_memory() {
  static std::atomic<uint64_t> devices_done;
  const Device& device = current_device();
  const uint64_t bit = device.index < 64 ? uint64_t(1) << device.index : 0;
  if (devices_done & bit) return;
  cudaFuncAttributes attributes;
  check_cuda(cudaFuncGetAttributes(&attributes, kKernel));
  check_cuda(cudaFuncSetAttribute(kKernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                  device.shared_per_block - int(attributes.sharedSizeBytes)));
  devices_done |= bit;
}

// Code for an older architecture has no instruction to wait, even when it runs on a newer GPU.
template <auto kKernel>
bool can_start_early() {
  static std::vector<std::atomic<int>> versions(device_count());
  std::atomic<int>& version = versions[current_device().index];
  if (version == 0) {
    cudaFuncAttributes attributes;
    check_cuda(cudaFuncGetAttributes(&attributes, kKernel));
    version = attributes.ptxVersion;
  }
  return version >= 90;
}

}  // namespace detail

template <auto kKernel, class... Arguments>
void launch(const Context& context, LaunchShape shape, const Arguments&... arguments) {
  if (shape.blocks == 0) return;
  if (shape.blocks > INT32_MAX) throw std::length_error("gpuops: the input needs more than 2^31 blocks");
  if (shape.shared_bytes > 0) detail::allow_all_shared_memory<kKernel>();
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(shape.blocks);
  config.blockDim = dim3(shape.threads);
  config.dynamicSmemBytes = shape.shared_bytes;
  config.stream = static_cast<cudaStream_t>(context.stream);
  cudaLaunchAttribute cooperative{.id = cudaLaunchAttributeCooperative};
  cooperative.val.cooperative = 1;
  cudaLaunchAttribute overlapping{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  overlapping.val.programmaticStreamSerializationAllowed = 1;
  config.attrs = shape.is_cooperative ? &cooperative : &overlapping;
  config.numAttrs = shape.is_cooperative || (shape.is_early && detail::can_start_early<kKernel>());
  check_cuda(cudaLaunchKernelEx(&config, kKernel, arguments...));
}

template <class T>
void clear(const Context& context, T* data, int64_t count) {
  if (count > 0)
    check_cuda(cudaMemsetAsync(data, 0, count * sizeof(T), static_cast<cudaStream_t>(context.stream)));
}

// Cleared on the stream, so a replayed graph clears it again.
template <class T>
T* cleared_scratch(Context& context, int64_t count) {
  T* data = context.scratch<T>(count);
  clear(context, data, count);
  return data;
}

}  // namespace gpuops
