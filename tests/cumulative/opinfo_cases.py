"""The functions of torch that the family `cumulative` serves. See `tests/support/opinfo.py`."""

import torch

from tests.support.opinfo import Served


def but_for_rounding(ours, torchs):
    """On CUDA, torch rounds 16-bit floats at every step."""
    for mine, theirs in zip(ours, torchs, strict=True):
        error = 16 * torch.finfo(mine.dtype).eps if mine.is_floating_point() else 0
        torch.testing.assert_close(mine, theirs, rtol=error, atol=error, equal_nan=True)


SERVED = [
    Served("cumprod", comparison=lambda sample: but_for_rounding),
    Served("cummax"),
    Served("cummin"),
    Served("logcumsumexp", comparison=lambda sample: but_for_rounding),
]
