"""What a program consists of."""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor, nn

_Value = TypeVar("_Value")


class Size(Protocol):
    """Picks one of two settings: the real one for a measurement, or the toy for a test."""

    def __call__(self, real: _Value, toy: _Value, /) -> _Value: ...


def real_size(real: _Value, toy: _Value, /) -> _Value:
    return real


def toy_size(real: _Value, toy: _Value, /) -> _Value:
    return toy


@dataclass(frozen=True)
class Step:
    """One iteration of a program that has been set up.

    Attributes:
        run: Does the work, and is all that is timed.
        modules: Those whose parameters or buffers a run changes. They are put back before a checked run.
        rewind: Puts back any other state that a run's result depends on.
        observe: Makes what is compared out of a run's result: tensors or numbers, in any nesting.
    """

    run: Callable[[], Any]
    modules: Sequence[nn.Module] = ()
    rewind: Callable[[], object] = lambda: None
    observe: Callable[[Any], Any] = lambda result: result


Setup = Callable[[Size], Step]
"""Makes a program's model and data, on torch's default device."""


@dataclass(frozen=True)
class Program:
    """A row of the benchmark.

    Attributes:
        work: Says what is done, to what.
        library: The module that `setup` imports, which may be missing.
        tolerance: How far two results may lie apart, as `checks.difference` measures it.
        not_deterministic: Why the program is not timed in deterministic mode, if it is not.
    """

    name: str
    work: str
    setup: Setup
    library: str
    tolerance: float
    not_deterministic: str

    def why_unavailable(self) -> str:
        """Is empty if the library imports. One that was made for another torch may raise anything."""
        try:
            importlib.import_module(self.library)
        except Exception as error:
            return f"{self.library} cannot be imported: {error}"
        return ""


def program(
    work: str,
    library: str = "torch",
    tolerance: float = 0.05,
    not_deterministic: str = "",
    family: str = "programs",
) -> Callable[[Setup], Program]:
    """The default tolerance allows for TF32, which turns a sum's last bit into a ReLU that flips."""

    def make(setup: Setup) -> Program:
        name = f"{family}/{setup.__name__.replace('_', '-')}"
        return Program(name, work, setup, library, tolerance, not_deterministic)

    return make


def training(
    modules: Sequence[nn.Module],
    compute_loss: Callable[[], Tensor],
    make_optimizer: Callable[..., torch.optim.Optimizer] = torch.optim.Adam,
) -> Step:
    """A forward pass, a backward pass and an update. The loss and every gradient are compared."""
    parameters = [one for module in modules for one in module.parameters() if one.requires_grad]
    optimizer = make_optimizer(parameters, lr=1e-5)  # At this rate, repeating one batch changes little.

    def run() -> Tensor:
        optimizer.zero_grad()
        loss = compute_loss()
        loss.backward()
        optimizer.step()
        return loss.detach()

    def observe(loss: Tensor) -> tuple[Tensor, list[Tensor]]:
        return loss, [one.grad for one in parameters if one.grad is not None]

    return Step(run, modules, observe=observe)
