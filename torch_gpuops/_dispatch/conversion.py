"""Turns what a typed function was given into what its schema says, or names the argument that cannot be.

torch's own parser is no guide to either. It silently takes `tensor(1.5)` or `torch.int8` for an int, and when
it does refuse a call it prints every tensor into the message, which waits for the GPU and ends a capture.
"""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor
from torch.compiler import is_compiling, is_dynamo_compiling
from torch.fx import Proxy

from .arguments import Arguments
from .declaration import Operator

_SEQUENCES = (list, tuple)
_INTEGERS = (int, torch.SymInt)
_FLOATS = (float, torch.SymFloat)
_NUMBERS = (*_FLOATS, *_INTEGERS)
_DTYPES: dict[type, torch.dtype] = {bool: torch.bool, int: torch.int64, torch.SymInt: torch.int64}
_CPU = torch.device("cpu")


class Parameter:
    """One argument of a schema.

    Attributes:
        plain: The usual types of its values, which need no conversion.
        numbers: The types that `number_on_host` converts for it.
    """

    def __init__(self, operator: Operator, argument: Any) -> None:
        self.name: str = argument.name
        self.is_keyword: bool = argument.kwarg_only
        self.default = argument.default_value if argument.has_default_value() else object()
        self.has_gradient = operator.gradient is not None and self.name in operator.gradient.of
        self._operator_name = operator.name
        self._stays_on_host = self.name in operator.may_be_on_host
        self._check_before_upload = operator.checks_before_upload.get(self.name)

        wrappers, _, kind = str(argument.real_type).rstrip("]").rpartition("[")
        self._is_optional, self._is_list = "Optional" in wrappers, "List" in wrappers
        self._repeats: int | None = argument.N  # As in `int[2]`, where one number stands for all.
        self._is_tensor = kind == "Tensor"
        usual, self._convert_item, self._accepted = _KINDS[kind]
        self.plain = usual if self._repeats or not self._is_list else ()
        self._plain_items = usual if self._is_list else ()
        self.numbers = (float, int) if self._stays_on_host else ()

    def is_plain_list(self, value: Any) -> bool:
        if not self._is_list or type(value) not in _SEQUENCES:
            return False
        for item in value:  # noqa: SIM110  # `all` would take 0.2 µs longer.
            if type(item) not in self._plain_items:
                return False
        return True

    def convert(self, value: Any, arguments: Arguments) -> Any:
        """A list or an array is copied to the device of the first of the call's `arguments`."""
        if self._is_list and isinstance(value, _SEQUENCES):
            return [self._converted(item, arguments) for item in value]
        if (value is None and self._is_optional) or isinstance(value, Proxy):
            return value
        if not self._is_list:
            return self._converted(value, arguments)
        if isinstance(value, np.ndarray) and value.ndim == 1 and not self._is_tensor:
            return self.convert(value.tolist(), arguments)
        # torch repeats a plain int itself, but refuses a symbolic one.
        return [self._converted(value, arguments)] * self._repeats if self._repeats else self._refuse(value)

    def _converted(self, value: Any, arguments: Arguments) -> Any:
        if isinstance(value, Proxy):
            return value
        if self._is_tensor and not isinstance(value, Tensor):
            return self._as_tensor(value, arguments)
        if not self._is_tensor:
            self._require_no_gradient(value)
        converted = self._convert_item(value)
        return self._refuse(value) if converted is None else converted

    def _as_tensor(self, value: Any, arguments: Arguments) -> Tensor:
        first = next(iter(arguments.values()))
        leader = first[0] if isinstance(first, _SEQUENCES) and first else first
        if not isinstance(leader, Tensor | Proxy):
            self._refuse(value)
        if self._stays_on_host and isinstance(value, _NUMBERS):
            return _number_as_tensor(value, leader)
        if self._stays_on_host and is_compiling() and _are_floats(value):
            return torch.stack([_number_as_tensor(number * 1.0, leader) for number in value])
        if not isinstance(value, (*_SEQUENCES, np.ndarray, np.generic)):
            self._refuse(value)
        self._require_no_gradient(value)
        try:
            tensor = _array_as_tensor(value)
        except (TypeError, ValueError, RuntimeError) as error:
            text = f"{self.name} must be numbers in rows of one length, got {type(value).__name__} ({error})"
            raise TypeError(f"gpuops.{self._operator_name}: {text}") from None
        if self._stays_on_host:
            return tensor
        if self._check_before_upload and not is_compiling() and isinstance(leader, Tensor) and leader.is_cuda:
            self._check_before_upload(self._operator_name, tensor, arguments)
        return tensor.to(leader.device)

    def _require_no_gradient(self, value: Any) -> None:
        """A tensor that is read as a number, by itself or in a list, would lose its gradient."""
        if isinstance(value, _SEQUENCES):
            for item in value:
                self._require_no_gradient(item)
        elif isinstance(value, Tensor) and value.requires_grad and torch.is_grad_enabled():
            text = f"{self.name} must be read as numbers here, got a tensor that requires grad"
            cure = "Call detach(), or pass one tensor if the argument takes one"
            raise TypeError(f"gpuops.{self._operator_name}: {text}. {cure}")

    def _refuse(self, value: Any) -> NoReturn:
        accepted = self._accepted
        if self._is_list:
            accepted = f"{accepted} or a list of them" if self._repeats else f"a list, each item {accepted}"
        given = "None" if value is None else type(value).__name__
        if isinstance(value, Tensor):
            given = f"a tensor of {str(value.dtype).removeprefix('torch.')} with shape {[*value.shape]}"
        raise TypeError(f"gpuops.{self._operator_name}: {self.name} must be {accepted}, got {given}")


def number_on_host(number: Any) -> Tensor:
    """There it costs no kernel."""
    return torch.scalar_tensor(number, dtype=_DTYPES.get(type(number), torch.float64), device=_CPU)


def _number_as_tensor(number: Any, leader: Any) -> Tensor:
    if not is_compiling():
        return number_on_host(number)
    # One CPU tensor would rule out CUDA graphs. And only arithmetic makes a float that changes an input of
    # the graph: `torch.tensor` would be compiled anew for each value.
    return torch.ones((), dtype=_DTYPES.get(type(number), torch.float64), device=leader.device) * number


def _are_floats(value: Any) -> bool:
    return (
        isinstance(value, _SEQUENCES)
        and all(isinstance(item, _NUMBERS) for item in value)
        and any(isinstance(item, _FLOATS) for item in value)
    )


def _array_as_tensor(value: Any) -> Tensor:
    if not isinstance(value, _SEQUENCES):
        # A tensor cannot be read-only or reversed, as an array can. Dynamo's arrays are tensors already.
        return torch.as_tensor(value if is_dynamo_compiling() else value.copy(), device="cpu")
    tensor = torch.tensor(value, device="cpu")
    # Python's floats have 64 bits, and an edge must not move.
    return torch.tensor(value, dtype=torch.float64, device="cpu") if tensor.is_floating_point() else tensor


def _as_number(value: Any) -> Any:
    """A number of Python's or of a tracer's, from one of numpy's or from a tensor of one element."""
    if isinstance(value, (*_NUMBERS, complex, torch.SymBool)):
        return value
    if isinstance(value, Tensor):
        return value.item() if value.numel() == 1 else None
    if isinstance(value, np.ndarray | np.generic):
        return value.item() if value.size == 1 else None
    return None


def _as_int(value: Any) -> Any:
    number = _as_number(value)
    return number if isinstance(number, _INTEGERS) and not isinstance(number, bool) else None


def _as_float(value: Any) -> Any:
    number = _as_number(value)
    return number if isinstance(number, _NUMBERS) else None


def _as_bool(value: Any) -> Any:
    number = _as_number(value)
    is_flag = isinstance(number, torch.SymBool) or (isinstance(number, int) and number in (0, 1))
    return bool(number) if is_flag else None


def _only(kind: type) -> Callable[[Any], Any]:
    return lambda value: value if isinstance(value, kind) else None


# For each type of a schema: its usual types in Python, what converts any other or returns None, and its
# name in an error.
_KINDS: dict[str, tuple[tuple[type, ...], Callable[[Any], Any], str]] = {
    "Tensor": ((Tensor, torch.nn.Parameter), _only(Tensor), "a tensor"),
    "int": ((int,), _as_int, "an int"),
    "float": ((float, int), _as_float, "a float"),
    "number": ((int, float), _as_number, "a number"),
    "bool": ((bool,), _as_bool, "a bool"),
    "str": ((str,), _only(str), "a str"),
    "ScalarType": ((torch.dtype,), _only(torch.dtype), "a torch.dtype"),
}
