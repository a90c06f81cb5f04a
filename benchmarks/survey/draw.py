"""The random choices of one call."""

import math
import random
from collections.abc import Sequence
from typing import TypeVar

import torch
from torch import Tensor

from ..distributions import DISTRIBUTIONS

_Option = TypeVar("_Option")

# A dtype, a rank or a layout is listed as often as it should be drawn.
INTEGERS = (torch.uint8, torch.int16, torch.int32, torch.int64, torch.int64)
FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float32, torch.float64)
WIDE_FLOATS = (torch.float32, torch.float32, torch.float64)
REALS = INTEGERS + FLOATS
RANKS = (1, 1, 2, 2, 3)
_LAYOUTS = ("contiguous", "contiguous", "contiguous", "transposed", "every other", "misaligned")


class Draw:
    """It depends on its seed alone, so any one call of a survey can be repeated."""

    def __init__(self, seed: str, device: str, exponents: tuple[float, float]) -> None:
        """Its tensors have from 2^exponents[0] to 2^exponents[1] elements."""
        self.device, self._exponents = device, exponents
        self._random = random.Random(seed)
        self._notes: list[str] = []
        generator = (
            torch.default_generator
            if device == "cpu"
            else torch.cuda.default_generators[torch.cuda.current_device()]
        )
        generator.manual_seed(self._random.getrandbits(63))

    def __str__(self) -> str:
        return ", ".join(self._notes)

    def choice(self, name: str, options: Sequence[_Option]) -> _Option:
        return self._noted(name, self._random.choice(options))

    def flag(self, name: str) -> bool:
        return self.choice(name, [False, True])

    def scale(self, name: str, low: int, high: int) -> int:
        """From `low` to `high`, with each octave as likely as any other."""
        return self._noted(name, min(int(low * ((high + 1) / low) ** self._random.random()), high))

    def shape(self, ranks: Sequence[int] = RANKS, greatest_exponent: float = math.inf) -> list[int]:
        """The exponent of the size is cut at random places, so any side may be very short or very long."""
        exponent = self._random.uniform(*(min(bound, greatest_exponent) for bound in self._exponents))
        cuts = sorted(self._random.uniform(0, exponent) for _ in range(self._random.choice(ranks) - 1))
        exponents = [end - start for start, end in zip([0, *cuts], [*cuts, exponent], strict=True)]
        if self._random.random() < 0.25:
            exponents = [math.floor(one) for one in exponents[1:]]
            exponents.insert(0, math.floor(exponent) - sum(exponents))
        return self._noted("", [int(2**one) for one in exponents])

    def dim(self, shape: Sequence[int]) -> int:
        return self.choice("dim", [*range(len(shape)), len(shape) - 1]) if len(shape) > 1 else 0

    def values(self, shape: Sequence[int], dtypes: Sequence[torch.dtype] = REALS, dim: int = -1) -> Tensor:
        """Values that come in some order have it along `dim`."""
        dtype, kind = self.choice("", dtypes), self.choice("", list(DISTRIBUTIONS))
        others = [*shape]
        length = others.pop(dim)
        flat = DISTRIBUTIONS[kind](math.prod(shape), dtype, self.device)
        return self.laid_out(flat.view(*others, length).movedim(-1, dim))

    def rows(
        self, dtypes: Sequence[torch.dtype] = REALS, greatest_exponent: float = math.inf
    ) -> tuple[Tensor, int]:
        """A tensor, and a dimension to work along."""
        shape = self.shape(greatest_exponent=greatest_exponent)
        dim = self.dim(shape)
        return self.values(shape, dtypes, dim), dim

    def ids(self, count: int, size: int) -> Tensor:
        """1-D, in `[0, size)`."""
        dtype = self.choice("", [dtype for dtype in INTEGERS if size <= torch.iinfo(dtype).max + 1])
        kind = self.choice("", ["uniform", "uniform", "Zipf", "few distinct", "sorted"])
        ids = DISTRIBUTIONS["uniform" if kind == "sorted" else kind](count, torch.int32, self.device)
        ids = ids.remainder_(size).to(dtype)
        return self.laid_out(ids.sort().values if kind == "sorted" else ids)

    def mask(self, shape: Sequence[int]) -> Tensor:
        share = self.choice("keeps", [0.001, 0.03, 0.5, 0.5, 0.97])
        count, run = math.prod(shape), self.choice("in runs of", [1, 1, 1000])
        kept = torch.rand(-(-count // run), 1, device=self.device) < share
        return kept.expand(-1, run).flatten()[:count].view(shape).contiguous()

    def laid_out(self, values: Tensor) -> Tensor:
        layout = self._random.choice(_LAYOUTS)
        if layout == "contiguous" or (layout == "transposed" and values.dim() == 1):
            return values.contiguous()
        if self._noted("", layout) == "transposed":
            return values.mT.contiguous().mT
        start, step = (0, 2) if layout == "every other" else (1, 1)
        return values.new_empty(start + step * values.numel())[start::step].view(values.shape).copy_(values)

    def _noted(self, name: str, value: _Option) -> _Option:
        self._notes.append(f"{name} {value}".strip().replace("torch.", ""))
        return value
