// Brings a window's footprint to the GPU. core/window.h describes windows.
#pragma once

#include "core/window.h"
#include "device/upload.cuh"

namespace gpuops {

// Returns the same window in a form that kernels can read.
inline Window on_device(Context& context, const Window& window) {
  if (!window.is_footprint_on_host) return window;
  return {window.extent, upload(context, window.footprint, window.extent.size()), false};
}

}  // namespace gpuops
