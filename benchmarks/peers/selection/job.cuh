// What Python asks of a peer. Each .cu of this folder is a library of its own, and defines `run`.
#pragma once

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstddef>

// The fields of `_Job` in __init__.py, in their order.
struct Job {
  void* input;  // [rows, length], float32 or bfloat16.
  void* values;
  int* indices;
  int* tables;    // 4 * (rows + 1) zeros that last from call to call. The first call may fill them in.
  void* scratch;  // The first call has none. It only says whether the peer applies, and sets scratch_bytes.
  size_t scratch_bytes;
  cudaStream_t stream;
  int rows, length, k, is_bfloat16, variant;
  float p;
};

constexpr cudaError_t kDoesNotApply = cudaErrorNotSupported;

static cudaError_t run(Job& job);

extern "C" __attribute__((visibility("default"))) int start(Job* job) {
  const cudaError_t status = run(*job), launches = cudaGetLastError();
  return status != cudaSuccess ? status : launches;
}

// Calls `function` with the input and the values, as pointers to their type.
template <class Function>
cudaError_t with_typed_pointers(const Job& job, Function function) {
  if (!job.is_bfloat16) return function(static_cast<float*>(job.input), static_cast<float*>(job.values));
  return function(static_cast<nv_bfloat16*>(job.input), static_cast<nv_bfloat16*>(job.values));
}

// Zero if there is no GPU.
inline int device_attribute(cudaDeviceAttr attribute) {
  int device = 0, value = 0;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&value, attribute, device);
  return value;
}

// A kernel that gives each row to one block or cluster is far too slow on longer rows, and is not timed.
constexpr int kLongestRowOfABlock = 1 << 21;
