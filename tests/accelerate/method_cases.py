"""Every test that uses `tests.support.accelerate.serving` forces our kernels."""

from tests.support.methods import BOTH, FORCED_ELSEWHERE

FORCED_ELSEWHERE.update((device, "accelerate.ours") for device in BOTH)
