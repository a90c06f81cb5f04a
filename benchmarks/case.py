"""What a benchmark consists of. The modules in `rows/` define them."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Literal

Call = Callable[[], Any]
Clock = Literal["events", "graph", "brief", "wall", "alone"]
"""`events` is device time, `graph` is the same under graph replay, and `brief` is the same from a few calls.
`wall` includes the host's share. `alone` is one call on an idle GPU, from its start to its last kernel's end,
so no launch or wait hides behind another call."""

BEST_OTHER = "best other"
"""The quickest peer that is not torch."""
ACCELERATED = "torch, accelerated"
"""The peer that is plain torch under `accelerate`."""
FRIENDLY = "friendly input"
"""Stands where a peer would, for our own operator on an input that suits it."""
MUSTS = ("must", "time", "memory")
"""The keys under which a result may have a verdict on something that is required."""


@dataclass(frozen=True)
class Target:
    """At least `amount` times the speed of a peer, of `floor` or of `BEST_OTHER`; or a time, in `ms`."""

    amount: float
    of: str

    def measured(self, ours_ms: float, peers_ms: dict[str, float]) -> float:
        return ours_ms if self.of == "ms" else peers_ms[self.of] / ours_ms

    def is_met_by(self, measured: float) -> bool:
        return measured <= self.amount if self.of == "ms" else measured >= self.amount

    def describe(self, amount: float) -> str:
        if self.of == "ms":
            return f"{amount:.3g} ms"
        return f"{amount:.1%} of ceiling" if self.of == "floor" else f"{amount:.3g}x {self.of}"


@dataclass(frozen=True)
class Peer:
    """A peer with a check of its result, a clock of its own, or a setting to run in. Any call is one too."""

    call: Call
    is_right: Callable[[Any], bool] | None = None
    clock: Clock | None = None
    setting: Callable[[], AbstractContextManager[Any]] = nullcontext

    def __call__(self) -> Any:
        return self.call()


@dataclass(frozen=True)
class Case:
    """One input, and the ways to process it.

    Attributes:
        work: Says what is done, to what.
        ours: Calls the public operator.
        is_right: Checks the result of `ours` against an independent one. Nothing wrong gets timed.
        peers: By name. Of several that are named `library: variant`, the quickest stands for the library.
        find_peers: Gives further peers. It is called only if they are wanted, so it may download and build.
        read: The fewest bytes that must be read.
        written: The fewest that must be written. With none, the ceiling is reading; otherwise copying.
        most_mib: The GPU memory that `ours` must stay within, its outputs included.
        most_ms: The time that it must stay within, besides meeting `must`.
        point: The name of a curve that the case belongs to, and its place along the x axis.
        rounds: How often ours and the peers take turns. Each one's best time counts, so that a spell in which
            the host is busy does not fall on one of them alone.
    """

    work: str
    ours: Call
    is_right: Callable[[Any], bool]
    peers: dict[str, Call] = field(default_factory=dict)
    read: int = 0
    written: int = 0
    must: Target | None = None
    goal: Target | None = None
    clock: Clock = "events"
    most_mib: float | None = None
    most_ms: float | None = None
    point: tuple[str, float] | None = None
    find_peers: Callable[[], dict[str, Call]] = dict
    rounds: int = 1


@dataclass(frozen=True)
class Row:
    name: str
    device: str
    cases: Callable[[], Iterator[Case]]


ROWS: list[Row] = []


def row(name: str, device: str = "cuda") -> Callable[[Callable[[], Iterator[Case]]], None]:
    """Registers a generator of cases. Each is measured before the next is made, so inputs do not pile up."""
    return lambda cases: ROWS.append(Row(name, device, cases))
