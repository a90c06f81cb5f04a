// What the binding lends to the code that launches kernels: a stream, and scratch memory.
#pragma once

#include "core/common.h"

namespace gpuops {

class Context {
 public:
  // A cudaStream_t. Null on the CPU.
  void* stream = nullptr;

  // Uninitialised memory on the operator's device, aligned for any access, that lasts until the call's end.
  template <class T>
  T* scratch(int64_t count) {
    return static_cast<T*>(allocate(count * sizeof(T)));
  }

 protected:
  ~Context() = default;
  virtual void* allocate(int64_t bytes) = 0;
};

}  // namespace gpuops
