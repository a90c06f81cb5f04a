// The host's side of a kernel: checked launches on the caller's stream.
#pragma once

#include <algorithm>
#include <atomic>

#include "device/device.cuh"

namespace gpuops {

constexpr int kMostBlocksInCluster = 16;

struct LaunchShape {
  int64_t blocks;
  int threads;
  int shared_bytes = 0;
  bool is_cooperative = false;  // All blocks run at once, and so may wait for each other. They must fit.
  bool is_dependent = false;
  int cluster_blocks = 1;  // This divides `blocks`, and is at most largest_cluster(). See grid/cluster.cuh.
};

// Makes a programmatic dependent launch: the blocks may start while the kernel before is ending, which
// shortens a chain of brief kernels. The kernel must begin with await_earlier_kernels().
inline LaunchShape dependent(LaunchShape shape) { return shape.is_dependent = true, shape; }

// The shape for a kernel whose threads stride over `items`.
inline LaunchShape grid_stride_shape(int64_t items, int threads = 256) {
  return {min(ceil_div(items, threads), 4 * current_device().resident_blocks(threads, 0)), threads};
}

namespace detail {

// What a launch must know of its kernel on one GPU.
struct KernelTraits {
  std::atomic<int> ptx_version, most_dynamic_bytes;
};

// The first use on a GPU also allows the kernel all the shared memory that there is. Asking for each launch's
// own size would race between threads.
template <auto kKernel>
const KernelTraits& traits_of(const Device& device) {
  static std::vector<KernelTraits> on_devices(device_count());
  KernelTraits& traits = on_devices[device.index];
  if (traits.ptx_version == 0) {
    cudaFuncAttributes attributes;
    check_cuda(cudaFuncGetAttributes(&attributes, kKernel));
    const int most = device.shared_per_block - int(attributes.sharedSizeBytes);
    check_cuda(cudaFuncSetAttribute(kKernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most));
    traits.most_dynamic_bytes = most;
    traits.ptx_version = attributes.ptxVersion;
  }
  return traits;
}

// Code for an older architecture has no instruction to wait, even when it runs on a newer GPU.
template <auto kKernel>
bool can_launch_as_dependent(const Device& device) {
  return traits_of<kKernel>(device).ptx_version >= 90;
}

template <auto kKernel>
void require_shared_memory(const Device& device, int bytes) {
  if (const int most = traits_of<kKernel>(device).most_dynamic_bytes; bytes > most) {
    throw std::runtime_error("gpuops: a kernel asks for " + std::to_string(bytes) +
                             " bytes of dynamic shared memory, and this GPU leaves it " +
                             std::to_string(most));
  }
}

// CUDA refuses a cooperative grid that the real GPU cannot hold. This refuses one that is past the caps.
template <auto kKernel>
void require_resident_under_caps(const Device& device, LaunchShape shape) {
  int on_real_multiprocessor;
  check_cuda(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&on_real_multiprocessor, kKernel, shape.threads,
                                                           shape.shared_bytes));
  const int static_bytes = device.shared_per_block - traits_of<kKernel>(device).most_dynamic_bytes;
  const int64_t most = min(device.resident_blocks(shape.threads, static_bytes + shape.shared_bytes),
                           int64_t(device.multiprocessors) * on_real_multiprocessor);
  if (shape.blocks > most) {
    throw std::runtime_error("gpuops: a cooperative launch asks for " + std::to_string(shape.blocks) +
                             " blocks, and this GPU holds " + std::to_string(most));
  }
}

// Asks for blocks that take a whole multiprocessor each, so that the answer holds for every shape of launch.
template <auto kKernel>
int query_largest_cluster(const Device& device) {
  cudaFuncAttributes attributes;
  check_cuda(cudaFuncGetAttributes(&attributes, kKernel));
  check_cuda(cudaFuncSetAttribute(kKernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(kMostBlocksInCluster);
  config.blockDim = dim3(attributes.maxThreadsPerBlock);
  config.dynamicSmemBytes = traits_of<kKernel>(device).most_dynamic_bytes;
  int blocks;
  check_cuda(cudaOccupancyMaxPotentialClusterSize(&blocks, kKernel, &config));
  return clamp(blocks, 1, kMostBlocksInCluster);
}

}  // namespace detail

// Returns how many of the kernel's blocks may form a cluster. That is 1 in code for a GPU before sm_90. It is
// also 1 in a green context, whose multiprocessors need not be neighbours.
template <auto kKernel>
int largest_cluster() {
  static std::vector<std::atomic<int>> on_devices(device_count());
  const Device& device = current_device();
  const bool is_whole = &device == &detail::part_of_device(device.index, INT32_MAX);
  if (!is_whole || detail::traits_of<kKernel>(device).ptx_version < 90) return 1;
  std::atomic<int>& known = on_devices[device.index];
  if (known == 0) known = detail::query_largest_cluster<kKernel>(device);
  return min(known.load(), device.multiprocessors);
}

template <auto kKernel, class... Arguments>
void launch(const Context& context, LaunchShape shape, const Arguments&... arguments) {
  if (shape.blocks == 0) return;
  if (shape.blocks > INT32_MAX) throw std::length_error("gpuops: the input needs more than 2^31 blocks");
  if (shape.shared_bytes > 0) detail::require_shared_memory<kKernel>(current_device(), shape.shared_bytes);
  if (shape.is_cooperative && current_device().is_capped)
    detail::require_resident_under_caps<kKernel>(current_device(), shape);
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(shape.blocks);
  config.blockDim = dim3(shape.threads);
  config.dynamicSmemBytes = shape.shared_bytes;
  config.stream = static_cast<cudaStream_t>(context.stream);
  cudaLaunchAttribute attributes[2];
  config.attrs = attributes;
  const auto add = [&](cudaLaunchAttributeID id) -> cudaLaunchAttributeValue& {
    return (attributes[config.numAttrs++] = {.id = id}).val;
  };
  if (shape.is_cooperative) {
    add(cudaLaunchAttributeCooperative).cooperative = 1;
  } else if (shape.is_dependent && detail::can_launch_as_dependent<kKernel>(current_device())) {
    add(cudaLaunchAttributeProgrammaticStreamSerialization).programmaticStreamSerializationAllowed = 1;
  }
  if (shape.cluster_blocks > 1)
    add(cudaLaunchAttributeClusterDimension).clusterDim = {unsigned(shape.cluster_blocks), 1, 1};
  check_cuda(cudaLaunchKernelEx(&config, kKernel, arguments...));
}

template <class T>
void clear(const Context& context, T* data, int64_t count) {
  if (count > 0)
    check_cuda(cudaMemsetAsync(data, 0, count * sizeof(T), static_cast<cudaStream_t>(context.stream)));
}

// The scratch is cleared on the stream, so a replayed graph clears it again.
template <class T>
T* cleared_scratch(Context& context, int64_t count) {
  T* data = context.scratch<T>(count);
  clear(context, data, count);
  return data;
}

}  // namespace gpuops
