// A small result that a kernel writes straight into the host's memory.
//
// The host sees it a microsecond later, where a copy and a wait for the stream take about ten.
#pragma once

#include "core/common.h"

namespace gpuops {

template <class T>
struct Mailbox {
  T value;
  volatile int is_full;

  // One thread calls this, once.
  GPUOPS_HD void post(const T& result) {
    value = result;
#ifdef __CUDA_ARCH__
    __threadfence_system();
#endif
    is_full = 1;
  }
};

// A count goes to the device's memory, and also to the host if the host is waiting for it.
struct CountTarget {
  int64_t* on_device;
  Mailbox<int64_t>* for_host;

  CountTarget(int64_t* on_device, Mailbox<int64_t>* for_host = nullptr)
      : on_device(on_device), for_host(for_host) {}

  GPUOPS_HD void set(int64_t count) const {
    *on_device = count;
    if (for_host) for_host->post(count);
  }
};

}  // namespace gpuops
