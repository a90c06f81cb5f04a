"""Finds the GPUs' compute capabilities without starting CUDA in the caller's process.

Run as a program, it prints those of the visible GPUs. That starts the driver, which may take a second.
"""

import ctypes

_MAJOR, _MINOR = 75, 76  # Of CUdevice_attribute.


def of_all_gpus() -> set[tuple[int, int]]:
    """NVML answers at once, but it counts the GPUs that CUDA hides too. The set is empty if it cannot say."""
    try:
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return set()
    count, gpu, major, minor = ctypes.c_uint(), ctypes.c_void_p(), ctypes.c_int(), ctypes.c_int()
    if nvml.nvmlInit_v2() or nvml.nvmlDeviceGetCount_v2(ctypes.byref(count)):
        return set()
    found = set()
    for index in range(count.value):
        status = nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(gpu))
        if status or nvml.nvmlDeviceGetCudaComputeCapability(gpu, ctypes.byref(major), ctypes.byref(minor)):
            return set()
        found.add((major.value, minor.value))
    return found


if __name__ == "__main__":
    driver = ctypes.CDLL("libcuda.so.1")
    count, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    driver.cuInit(0)
    driver.cuDeviceGetCount(ctypes.byref(count))
    for device in range(count.value):
        driver.cuDeviceGetAttribute(ctypes.byref(major), _MAJOR, device)
        driver.cuDeviceGetAttribute(ctypes.byref(minor), _MINOR, device)
        print(major.value, minor.value)
