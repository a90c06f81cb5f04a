"""A program that prints each visible GPU's compute capability. It asks the driver: torch loads slowly."""

import ctypes

_MAJOR, _MINOR = 75, 76  # Of CUdevice_attribute.

if __name__ == "__main__":
    driver = ctypes.CDLL("libcuda.so.1")
    count, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    driver.cuInit(0)
    driver.cuDeviceGetCount(ctypes.byref(count))
    for device in range(count.value):
        driver.cuDeviceGetAttribute(ctypes.byref(major), _MAJOR, device)
        driver.cuDeviceGetAttribute(ctypes.byref(minor), _MINOR, device)
        print(major.value, minor.value)
