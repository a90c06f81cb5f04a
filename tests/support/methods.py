"""Registers the checks in `tests/<family>/method_cases.py`, which `contracts/test_methods.py` runs."""

BOTH, CPU, CUDA = ("cpu", "cuda"), ("cpu",), ("cuda",)
CASES = []
# A GPU with less shared memory than this passes over these methods, or over the method of these checks.
# Each family adds its own.
SHARED_KIB_NEEDED = {}
# The pairs of a device and a method that other tests force. Each family adds its own.
FORCED_ELSEWHERE = set()


def forced(devices, *methods, beside=()):
    """Runs a check with each of these methods in turn. `beside` are forced too, to lead there."""

    def register(check):
        CASES.extend((device, method, beside, check) for device in devices for method in methods)
        return check

    return register
