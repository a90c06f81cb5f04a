"""Finds the keys at given positions in the order of all ranks' keys, from counts alone."""

from collections.abc import Callable

import torch
from torch import Tensor

from ._collectives import Group, reduced

_SIGNED = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_NARROWEST_DIGIT, _WIDEST_DIGIT = 2, 8
# Digits narrow to keep a round's counts under this power of two, which bounds its memory.
_COUNTS_LOG2 = 20


def keys_at(positions: Tensor, bits: int, count_smaller: Callable[[Tensor], Tensor], group: Group) -> Tensor:
    """The key at each position of the rising order, among keys that are signed integers of `bits`.

    It takes an all-reduce for each digit. `count_smaller` is given `[*positions.shape, candidates]` integers,
    and says for each how many of this rank's keys are smaller. It may leave out the keys below all of a
    position's candidates, which after the first digit are most of those that it would count.
    """
    digit_bits = min(max(_COUNTS_LOG2 - positions.numel().bit_length(), _NARROWEST_DIGIT), _WIDEST_DIGIT)
    keys = torch.full_like(positions, -(1 << bits - 1))
    for unknown_bits in range(bits, 0, -digit_bits):
        shift = max(unknown_bits - digit_bits, 0)
        digits = torch.arange(1 << unknown_bits - shift, device=keys.device)
        smaller = reduced(count_smaller(keys[..., None] + (digits << shift)), group)
        passed = smaller - smaller[..., :1]
        digit = (passed <= positions[..., None]).sum(-1) - 1
        keys += digit << shift
        positions = positions - passed.gather(-1, digit[..., None]).squeeze(-1)
    return keys


def as_rising_integers(keys: Tensor, descending: bool) -> Tensor:
    """int64s, within the signed range of the keys' width, that compare as `radix_sort` orders the keys."""
    signed = _SIGNED[keys.element_size()]
    bits, limits = keys.view(signed), torch.iinfo(signed)
    if keys.dtype == torch.bool:
        bits = bits != 0
    elif keys.is_floating_point():
        bits = torch.where(bits < 0, -(bits & limits.max), bits).masked_fill_(keys.isnan(), limits.max)
    elif not keys.is_signed():
        bits = bits ^ limits.min
    return ~bits.long() if descending else bits.long()


def as_numbers(integers: Tensor, dtype: torch.dtype) -> Tensor:
    """The float64 values of the keys that rising integers stand for. NaNs' places count as infinities."""
    signed = _SIGNED[dtype.itemsize]
    if dtype.is_floating_point:
        infinity = int(torch.tensor(torch.inf, dtype=dtype, device="cpu").view(signed))
        return integers.clamp(-infinity, infinity).abs().to(signed).view(dtype).double().copysign(integers)
    if dtype == torch.bool or dtype.is_signed:
        return integers.double()
    return (integers.to(signed) ^ torch.iinfo(signed).min).view(dtype).double()
