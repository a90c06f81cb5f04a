"""All that an operator says about itself. `registry.register` derives everything else from it."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import torch
from torch import Tensor

from .._torch_private import schema_arguments
from .arguments import Arguments, first_tensor
from .dimensions import Dims, Lineup, SameShape

TRACED_NAMESPACE = "gpuops_autograd"


class Backward:
    """Names the backward pass of each argument that has a gradient, as in `Backward(input=function)`.

    A function takes the gradient of the operator's float result, and returns that of its argument. It gets
    the rest by keyword: every argument that is no tensor, the saved tensors, and its own argument's `shape`
    and `dtype`. If it is made of differentiable calls, gradients of gradients and tangents follow from it.

    Args:
        saves: The tensor arguments that the functions need. A name that is no argument, such as `indices`,
            stands for the operator's last result.
        needs_first: Takes the arguments by position, and says whether this call needs the first of `saves`.
            If it does not, the functions get None, and the tensor's memory can be freed.
        shared_step: Is called as the functions are, but once and without `shape` and `dtype`. They all get
            its result in place of the gradient.
    """

    def __init__(
        self,
        *,
        saves: tuple[str, ...] = (),
        needs_first: Callable[..., bool] | None = None,
        shared_step: Callable[..., Tensor] | None = None,
        **functions: Callable[..., Tensor],
    ) -> None:
        self.of, self.saves, self.functions = tuple(functions), saves, functions
        self.needs_first, self.shared_step = needs_first, shared_step


class Composite:
    """When an argument in `of` needs a gradient, `function` gives the results by other, differentiable calls.

    It takes all of the operator's arguments by keyword.
    """

    def __init__(self, function: Callable[..., Any], *, of: tuple[str, ...]) -> None:
        self.of, self.function = of, function


class Undefined:
    """The float result depends on the arguments in `of`, but has no gradient. A backward pass raises."""

    saves, needs_first, shared_step = (), None, None

    def __init__(self, *of: str) -> None:
        self.of = of


@dataclass(frozen=True, eq=False)
class Operator:
    """One overload in `torch.ops.gpuops`.

    Args:
        family: The folder in `csrc/` that has its kernels.
        schema: The first argument is a tensor, or a list of them.
        dims: The dimensions of the first tensor that it works along.
        fake: Takes all arguments by keyword, and returns empty results of the right shapes, strides and
            dtypes. It checks only what it needs for that: the binding checks the arguments.
        gradient: None if all results are integers. A tensor that it does not name counts as a constant.
        leader: The tensor that counts as the first for `dims` and `lineups`, if the schema's first does not.
        lineups: How each further tensor lines up with the first.
        may_be_on_host: The tensors that may stay on the CPU, wherever the others are.
        checks_before_upload: For a list or an array that is about to be copied to a GPU, the check that the
            binding makes only on the CPU. It takes the operator's name, those values, and all arguments.
    """

    family: str
    schema: str
    dims: Dims
    _: KW_ONLY
    fake: Callable[..., Any]
    gradient: Backward | Composite | Undefined | None
    leader: str | None = None
    lineups: Mapping[str, Lineup] = field(default_factory=dict)
    may_be_on_host: tuple[str, ...] = ()
    checks_before_upload: Mapping[str, Callable[[str, Tensor, Arguments], None]] = field(default_factory=dict)

    @functools.cached_property
    def name(self) -> str:
        return self.schema.partition("(")[0].partition(".")[0]

    @functools.cached_property
    def overload(self) -> Any:
        return self.overload_in("gpuops")

    @functools.cached_property
    def defaults(self) -> Arguments:
        """Every argument in the schema's order, with None for one that has no default."""
        return {argument.name: argument.default_value for argument in schema_arguments(self.overload)}

    @functools.cached_property
    def tensor_positions(self) -> list[int]:
        return [at for at, one in enumerate(schema_arguments(self.overload)) if "Tensor" in str(one.type)]

    @functools.cached_property
    def float_names(self) -> list[str]:
        types = {argument.name: str(argument.type) for argument in schema_arguments(self.overload)}
        return [name for name, kind in types.items() if "float" in kind or "number" in kind]

    @functools.cached_property
    def gradient_positions(self) -> list[tuple[str, int]]:
        return [
            (name, at) for at, name in enumerate(self.defaults) if self.gradient and name in self.gradient.of
        ]

    @functools.cached_property
    def saved_positions(self) -> list[int]:
        """The operator's last result counts as standing after its arguments."""
        positions = {name: at for at, name in enumerate(self.defaults)}
        return [positions.get(name, len(positions)) for name in getattr(self.gradient, "saves", ())]

    @functools.cached_property
    def all_lineups(self) -> dict[str, Lineup]:
        return {self.leader or next(iter(self.defaults)): SameShape(), **self.lineups}

    def leader_in(self, arguments: Arguments) -> Tensor:
        return arguments[self.leader] if self.leader else first_tensor(arguments)

    def overload_in(self, namespace: str) -> Any:
        overload_name = self.schema.partition("(")[0].partition(".")[2]
        return getattr(getattr(getattr(torch.ops, namespace), self.name), overload_name or "default")

    def by_name(self, args: Sequence[Any], kwargs: Arguments) -> Arguments:
        """All arguments, in the schema's order. The dispatcher leaves out those that have their default."""
        return self.defaults | dict(zip(self.defaults, args, strict=False)) | kwargs
