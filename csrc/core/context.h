// What a binding lends to the kernels, which know nothing of torch: a stream or threads, scratch memory, and
// the way to other families. binding/call.h makes one for each call of an operator.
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

  // Makes a context the current one for as long as it lives.
  class Current {
   public:
    explicit Current(Context& context) : outer_(current_) { current_ = &context; }
    Current(const Current&) = delete;
    ~Current() { current_ = outer_; }

   private:
    Context* outer_;
  };

  // Uninitialised memory on the operator's device, aligned for any access. It lasts until the call ends, or
  // until the innermost ScratchScope does.
  template <class T>
  T* scratch(int64_t count) {
    return static_cast<T*>(allocate(count * sizeof(T)));
  }

  // When this ends, it frees the scratch that was taken while it lived. On a GPU, kernels that are already on
  // the stream may still use that scratch, since only later work on the stream can get it next.
  class ScratchScope {
   public:
    explicit ScratchScope(Context& context) : context_(context), kept_(context.allocations()) {}
    ScratchScope(const ScratchScope&) = delete;
    ~ScratchScope() { context_.keep_first_allocations(kept_); }

   private:
    Context& context_;
    size_t kept_;
  };

  // core/entry.h calls this. It returns the address of what GPUOPS_EXPORT defines.
  virtual const void* find_entry(const char* family, const char* name) = 0;

  // host/threads.h calls these two.
  using RangeTask = void (*)(const void* state, int64_t begin, int64_t end);
  virtual int thread_count() const = 0;
  virtual void parallel_for(int64_t count, int64_t grain, RangeTask task, const void* state) const = 0;

 protected:
  Context() = default;
  Context(const Context&) = delete;
  ~Context() = default;

  virtual void* allocate(int64_t bytes) = 0;
  virtual size_t allocations() const = 0;
  virtual void keep_first_allocations(size_t count) = 0;

 private:
  static inline thread_local Context* current_ = nullptr;
};

}  // namespace gpuops
