"""Creates and reads the counters that a job's processes share. `csrc/accelerate/tally.h` writes them."""

import ctypes
import os
import struct
import time
from typing import NamedTuple

_ENTRY = struct.Struct("8x4q216s")
_HEADER = struct.Struct("2q")  # It takes the place of the first entry.
_BYTES = 2048 * _ENTRY.size
_CLOSE_ON_EXEC = 1  # MFD_CLOEXEC


class Calls(NamedTuple):
    """Calls of one function that met the same fate. In a profile, they also have similar `arguments`."""

    function: str
    device: str
    outcome: str
    arguments: str
    number: int
    # The mean seconds for a call, with our kernels and with torch's. Both are 0 if no call was timed.
    ours: float
    torchs: float

    @property
    def are_served(self) -> bool:
        return self.outcome == "served"


class Reading(NamedTuple):
    """A tally at one moment, or the change between two. Times are in seconds."""

    calls: dict[int, Calls]
    wall_time: float
    running_time: float  # It is summed over the processes that made calls, and so is the overhead.
    overhead: float

    def since(self, start: "Reading") -> "Reading":
        calls = {}
        for index, now in self.calls.items():
            # The means stay those of all time, since the calls in between may not have been sampled.
            if number := now.number - (start.calls[index].number if index in start.calls else 0):
                calls[index] = Calls(*now[:4], number, now.ours, now.torchs)
        return Reading(calls, *(now - then for now, then in zip(self[1:], start[1:], strict=True)))


class Address(NamedTuple):
    """Tells a child where its ancestor's tally is."""

    path: str
    device: int
    inode: int

    def is_current(self) -> bool:
        """The ancestor may have ended, and its process id may have gone to another."""
        try:
            found = os.stat(self.path)  # noqa: PTH116
        except OSError:
            return False
        return (found.st_dev, found.st_ino) == (self.device, self.inode)


class Tally:
    """A file in memory. It has no name to clean up, since children reach it through /proc."""

    def __init__(self) -> None:
        # Builds of Python for older systems lack os.memfd_create.
        self._file = ctypes.CDLL(None, use_errno=True).memfd_create(b"torch_gpuops", _CLOSE_ON_EXEC)
        if self._file < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        os.ftruncate(self._file, _BYTES)
        status = os.fstat(self._file)
        self.owner = os.getpid()
        # In a container, /proc may number the processes differently from getpid.
        folder = os.path.realpath("/proc/self")
        self.address = Address(f"{folder}/fd/{self._file}", status.st_dev, status.st_ino)

    def read(self) -> Reading:
        data = os.pread(self._file, _BYTES, 0)
        calls = {}
        for index, (number, weight, ours, torchs, label) in enumerate(
            _ENTRY.iter_unpack(data[_ENTRY.size :])
        ):
            # Another process may be halfway through writing a label.
            if number and len(fields := label.rstrip(b"\0").decode().split("\t")) == 4:
                scale = 1e-9 / max(weight, 1)
                calls[index] = Calls(*fields, number, ours * scale, torchs * scale)  # type: ignore[call-arg]
        running, overhead = _HEADER.unpack_from(data)
        return Reading(calls, time.perf_counter(), running * 1e-9, overhead * 1e-9)
