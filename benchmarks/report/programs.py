"""The whole programs as Markdown: a table, and a summary that the README can repeat."""

from ..runs import Result
from .tables import NOT_MEASURED, number, ratio, spread, table


def _gain(mode: Result) -> float:
    return mode["peers_ms"]["torch"] / mode["ours_ms"]


def _cells(mode: Result | None) -> tuple[str, str]:
    if not mode:
        return "", ""
    return number(mode["peers_ms"]["torch"]), f"{number(mode['ours_ms'])} ({ratio(_gain(mode))})"


def _line(program: Result) -> dict[str, str]:
    served = [f"`{function}`" for function, (calls, _) in program["calls"].items() if calls]
    titles = ("torch, ms", "accelerated, ms", "deterministic torch, ms", "deterministic and accelerated, ms")
    cells = (*_cells(program), *_cells(program.get("deterministic")))
    return {
        "program": program["row"].removeprefix("programs/"),
        "one step": program["work"],
        **dict(zip(titles, cells, strict=True)),
        "served": ", ".join(served),
    }


def each(programs: list[Result]) -> str:
    return table(map(_line, programs))


def summary(programs: list[Result]) -> str:
    gains = {}
    for kind, is_compiled in ("programs", False), ("programs under `torch.compile`", True):
        own = [one for one in programs if one["row"].endswith("-compiled") == is_compiled]
        gains[f"{kind}, by default"] = list(map(_gain, own))
        gains[f"{kind}, in deterministic mode"] = [
            _gain(one["deterministic"]) for one in own if "deterministic" in one
        ]
    return table(
        {"speed-up of whole programs under `accelerate()`": f"{len(own)} {mode}"} | spread(own)
        for mode, own in gains.items()
        if own
    )


def losses(programs: list[Result]) -> str:
    """One that `accelerate` leaves alone ties, give or take noise."""
    lines = [f"- {one['work']}: {ratio(_gain(one))}" for one in programs if _gain(one) < 0.99]
    return "\n".join(lines) or ("None." if programs else NOT_MEASURED)
