// What the binding lends to the code that launches kernels: a stream, and scratch memory.
#pragma once

#include "core/common.h"

namespace gpuops {

struct Device;

class Context {
 public:
  // A cudaStream_t. Null on the CPU.
  void* stream = nullptr;

  // The part of a GPU that `stream` runs on. current_device() looks it up once in a call, and keeps it here.
  const Device* known_device = nullptr;

  // The innermost call that this thread is in, or null.
  static Context* current() { return current_; }

  // Uninitialised memory on the operator's device, aligned for any access, that lasts until the call's end.
  template <class T>
  T* scratch(int64_t count) {
    return static_cast<T*>(allocate(count * sizeof(T)));
  }

 protected:
  Context() : outer_(current_) { current_ = this; }
  Context(const Context&) = delete;
  ~Context() { current_ = outer_; }
  virtual void* allocate(int64_t bytes) = 0;

 private:
  static inline thread_local Context* current_ = nullptr;
  Context* outer_;
};

}  // namespace gpuops
