"""What a benchmark consists of. The modules in `rows/` define them."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Literal

Call = Callable[[], Any]
Clock = Literal["events", "graph", "brief", "wall", "alone"]
"""`events` is device time, `graph` is the same under graph replay, and `brief` is the same from a few calls.
`wall` includes the host's share. `alone` is one call on an idle GPU, from its start to its last kernel's end,
so no launch or wait hides behind another call."""

ACCELERATED = "torch, accelerated"
"""The peer that is plain torch under `accelerate`."""
FRIENDLY = "friendly input"
"""The peer that is our own operator on an input that suits it, which shows what an awkward input costs."""


@dataclass(frozen=True)
class Peer:
    """A peer that needs its result checked, a clock of its own, or a setting to run in.

    A peer that needs none of these can be a plain call.
    """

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
    clock: Clock = "events"
    point: tuple[str, float] | None = None
    find_peers: Callable[[], dict[str, Call]] = dict
    rounds: int = 1


@dataclass(frozen=True)
class Row:
    """A group of cases, named `family/work`, as in `sort/float32-indices`. Each device has its own names."""

    name: str
    device: str
    cases: Callable[[], Iterator[Case]]


ROWS: list[Row] = []


def is_chosen(name: str, *patterns: str) -> bool:
    """Says whether one of these regular expressions matches a row's whole name, or the name up to a slash."""
    return any(re.fullmatch(f"({pattern})(/.*)?", name) for pattern in patterns)


def row(name: str, device: str = "cuda") -> Callable[[Callable[[], Iterator[Case]]], None]:
    """Registers a generator of cases. Each is measured before the next is made, so inputs do not pile up."""
    return lambda cases: ROWS.append(Row(name, device, cases))
