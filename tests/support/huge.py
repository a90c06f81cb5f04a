"""Inputs at whose sizes 32-bit offsets and counters fail. The answers follow from how they are made."""

import torch

LENGTHS = [2**30 - 1, 2**31 - 1, 2**31 + 5, 2**32 - 1, 2**32 + 5]
PERIOD = 251  # A prime, so that the pattern lines up with no tile.


def pattern(length):
    return torch.arange(PERIOD, dtype=torch.uint8, device="cuda").repeat(length // PERIOD + 1)[:length]


def occurrences(length):
    return [(length - value + PERIOD - 1) // PERIOD for value in range(PERIOD)]


def is_arange(tensor, start=0, step=1):
    parts = tensor.split(2**28)
    offsets = torch.arange(2**28, device="cuda") * step
    return all(
        part.equal(offsets[: len(part)] + (start + index * 2**28 * step)) for index, part in enumerate(parts)
    )
