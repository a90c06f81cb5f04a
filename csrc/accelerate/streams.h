// What this library needs of CUDA's streams. It has no CUDA in it, so it asks torch and the driver at run
// time.
#pragma once

#include <c10/core/Event.h>
#include <c10/core/Stream.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/util/FunctionRef.h>
#include <dlfcn.h>

#include <algorithm>
#include <chrono>

namespace gpuops::accelerate {

inline c10::Stream current_stream(c10::Device device) {
  return c10::impl::getDeviceGuardImpl(device.type())->getStream(device);
}

// Whether work for this device is being recorded into a CUDA graph. torch 2.11 cannot tell us, so this asks
// the driver, which is loaded if there is a CUDA tensor. The default stream cannot be captured.
inline bool is_capturing(c10::Device device) {
  void* stream = device.is_cuda() ? current_stream(device).native_handle() : nullptr;
  if (!stream) return false;
  using Query = int (*)(void* stream, int* status);
  static const auto query = Query(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuStreamIsCapturing"));
  TORCH_INTERNAL_ASSERT(query);
  int status = 0;  // CU_STREAM_CAPTURE_STATUS_NONE
  query(stream, &status);
  return status != 0;
}

inline int64_t nanoseconds_now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Waits for the current stream. Unlike the stream's own wait, an event's does not trip torch's sync debug
// mode.
inline void drain(c10::Device device) {
  if (!device.is_cuda()) return;
  c10::Event event(device.type());
  event.record(current_stream(device));
  event.synchronize();
}

// The nanoseconds from the start of `work` until both the host and the device have finished it. The stream is
// drained first, or earlier kernels would hide the host's share.
inline int64_t time_on(c10::Device device, c10::function_ref<void()> work) {
  const auto time_on_host = [&] {
    const int64_t start = nanoseconds_now();
    work();
    return nanoseconds_now() - start;
  };
  if (!device.is_cuda()) return time_on_host();
  const c10::Stream stream = current_stream(device);
  c10::Event start(device.type(), c10::EventFlag::BACKEND_DEFAULT);  // torch's default has no timing.
  c10::Event end(device.type(), c10::EventFlag::BACKEND_DEFAULT);
  end.record(stream);  // The first record creates the event, which should not be timed.
  end.synchronize();
  start.record(stream);
  const int64_t on_host = time_on_host();
  end.record(stream);
  end.synchronize();
  // A GPU that other processes share may reach the first event only after the host has begun.
  return std::max(on_host, int64_t(start.elapsedTime(end) * 1e6));
}

}  // namespace gpuops::accelerate
