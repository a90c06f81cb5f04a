"""Makes a bad call raise on every rank. If it raised on one alone, the others would wait for it."""

import functools
import inspect
import json
import zlib
from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, TypeVar

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from .._dispatch.arguments import named_tensors
from ._collectives import Group, gathered, joined

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_NON_MEMBER: object = (
    dist.GroupMember.NON_GROUP_MEMBER
)  # What `new_group` gives the ranks that it leaves out.


class Agreement:
    """The block in which a rank checks its arguments. It ends with one small all-gather.

    If the block raises on one rank, the others raise a ValueError that quotes it. After the block, nothing
    may fail because of one rank's arguments, so the block converts them, or does the work that uses them.

    Attributes:
        shared: The block enters here, by name, all that the ranks must have alike.
        length: The block may set this to the length of this rank's data.
        lengths: After the block, each rank's `length`.
    """

    def __init__(self, name: str, input: object, group: Group) -> None:
        self._name, self._group = name, group
        if not (group is None or isinstance(group, dist.ProcessGroup) or group == _NON_MEMBER):
            raise TypeError(self.message(f"group must be a ProcessGroup, got {type(group).__name__}"))
        if dist.get_rank(group) < 0:
            raise ValueError(self.message(f"only the ranks of group may call, got {dist.get_rank()}"))
        self._device = _device_for_messages(input, group)
        device_type = input.device.type if isinstance(input, Tensor) else None
        self.shared: dict[str, object] = {"function": name, "device": device_type}
        self.length = 0
        self.lengths: list[int] = []

    def __enter__(self) -> "Agreement":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            self._agree()
        elif isinstance(error, Exception):  # An interrupt must not wait for the other ranks.
            _compare(-1, {"error": f"{type(error).__name__}: {error}"}, self._device, self._group)

    def _agree(self) -> None:
        self.lengths, accounts = _compare(self.length, self.shared, self._device, self._group)
        if -1 in self.lengths:
            rank = self.lengths.index(-1)
            raise ValueError(self.message(f"the call failed on rank {rank}, with {accounts[rank]['error']}"))
        for rank, account in enumerate(accounts):
            for what, first in accounts[0].items():
                if account[what] != first:
                    values = f"{first} on rank 0 and {account[what]} on rank {rank}"
                    raise ValueError(self.message(f"{what} must be the same on all ranks, got {values}"))

    def message(self, text: str) -> str:
        return f"gpuops.distributed.{self._name}: {text}"


def collective(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Tells the other ranks of a call that cannot reach the function's `Agreement`, or must not.

    The first does not fit the signature. The second has a DTensor, whose operators would communicate.
    """
    name, signature = function.__name__, inspect.signature(function)

    def check(args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        for argument, tensor in named_tensors(signature.bind(*args, **kwargs).arguments):
            if hasattr(tensor, "device_mesh"):
                raise TypeError(f"{argument} must be a plain tensor, got a DTensor. Pass its to_local()")

    @functools.wraps(function)
    def call(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        try:
            check(args, kwargs)
        except TypeError as error:
            group: Any = kwargs.get("group")
            with Agreement(name, args[0] if args else None, group):
                raise TypeError(f"gpuops.distributed.{name}: {error}") from None
        return function(*args, **kwargs)

    return call


def fingerprint(numbers: Any) -> str | None:
    """Stands for a number, a list, an array or a tensor in `Agreement.shared`. It reads one on a GPU."""
    if numbers is None:
        return None
    if isinstance(numbers, Tensor):
        numbers = numbers.double().numpy(force=True)
    values = np.asarray(numbers, np.float64).ravel() + 0.0  # The sum makes +0 of -0.
    if values.size <= 8:
        return str(values.item() if values.size == 1 else values.tolist())
    return f"{values.size} numbers with the checksum {zlib.crc32(values.tobytes()):08x}"


def _compare(
    length: int, shared: Mapping[str, object], device: torch.device, group: Group
) -> tuple[list[int], list[dict[str, str]]]:
    """All ranks' lengths and, only if they differ, their accounts of the call."""
    account = {what: str(value) for what, value in shared.items()}
    text = json.dumps(account).encode()
    summary = torch.tensor([length, len(text), zlib.crc32(text)], device=device)
    lengths, sizes, checksums = gathered(summary, group).T.tolist()
    if len(set(checksums)) == 1:
        return lengths, []
    texts = joined(torch.tensor(list(text), dtype=torch.uint8, device=device), sizes, group).split(sizes)
    return lengths, [json.loads(bytes(text.tolist())) for text in texts]


def _device_for_messages(input: object, group: Group) -> torch.device:
    """One that the group serves, whatever this rank was given."""
    served = [entry.partition(":")[0] for entry in dist.get_backend_config(group).split(",")]
    if "cpu" in served:
        return torch.device("cpu")
    if isinstance(input, Tensor) and input.device.type in served:
        return input.device
    return torch.device(served[0])
