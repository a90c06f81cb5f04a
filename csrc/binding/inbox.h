// The host's side of a Mailbox (core/mailbox.h). An Inbox owns the memory, and waits for the value.
#pragma once

#include <ATen/Context.h>

#include <atomic>
#include <chrono>

#include "binding/call.h"
#include "core/mailbox.h"

namespace gpuops {

#ifdef GPUOPS_CUDA

template <class T>
class Inbox {
 public:
  explicit Inbox(const Context& context)
      : stream_(static_cast<cudaStream_t>(context.stream)),
        memory_(at::detail::getCUDAHooks().getPinnedMemoryAllocator()->allocate(sizeof(Mailbox<T>))) {
    mailbox()->is_full = 0;
  }

  // After an exception, a kernel may still be about to write.
  ~Inbox() {
    if (!mailbox()->is_full) cudaStreamSynchronize(stream_);
  }

  Mailbox<T>* mailbox() const { return static_cast<Mailbox<T>*>(memory_.get()); }

  // A long wait is left to CUDA, which reports a kernel's failure, and sleeps if the program asked for that.
  T await() const {
    if (c10::cuda::warning_state().get_sync_debug_mode() != c10::cuda::SyncDebugMode::L_DISABLED)
      c10::cuda::warn_or_error_on_sync();
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(1);
    while (!mailbox()->is_full && std::chrono::steady_clock::now() < deadline) continue;
    if (!mailbox()->is_full) C10_CUDA_CHECK(cudaStreamSynchronize(stream_));
    TORCH_INTERNAL_ASSERT(mailbox()->is_full);
    std::atomic_thread_fence(std::memory_order_acquire);
    return mailbox()->value;
  }

 private:
  cudaStream_t stream_;
  c10::DataPtr memory_;
};

#else

template <class T>
class Inbox {
 public:
  explicit Inbox(const Context&) {}

  Mailbox<T>* mailbox() { return &mailbox_; }
  T await() const { return mailbox_.value; }

 private:
  Mailbox<T> mailbox_{};
};

#endif

}  // namespace gpuops
