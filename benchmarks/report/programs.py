"""The whole programs as Markdown: a table, and the summaries that the README repeats."""

from ..runs import Result
from .tables import NOT_MEASURED, TIE, number, ratio, spread, table

_LEAST_GAIN = 1.05


def gain(mode: Result) -> float:
    return mode["peers_ms"]["torch"] / mode["ours_ms"]


def name_of(program: Result) -> str:
    return program["row"].rpartition("/")[2]


def groups(programs: list[Result]) -> dict[str, list[Result]]:
    """No mean mixes two of these groups. The main one comes first."""

    def group_of(row: str) -> str:
        if row.endswith("-compiled"):
            return "programs under `torch.compile`"
        return "further programs" if row.startswith("programs/further/") else "programs"

    grouped: dict[str, list[Result]] = {"programs": [], "further programs": []}
    for program in programs:
        grouped.setdefault(group_of(program["row"]), []).append(program)
    return {title: own for title, own in grouped.items() if own}


def _cells(mode: Result | None) -> tuple[str, str]:
    if not mode:
        return "", ""
    return number(mode["peers_ms"]["torch"]), f"{number(mode['ours_ms'])} ({ratio(gain(mode))})"


def _line(program: Result) -> dict[str, str]:
    served = [f"`{function}`" for function, (calls, _) in program["calls"].items() if calls]
    titles = ("torch, ms", "accelerated, ms", "deterministic torch, ms", "deterministic and accelerated, ms")
    cells = (*_cells(program), *_cells(program.get("deterministic")))
    return {
        "program": name_of(program),
        "one step": program["work"],
        **dict(zip(titles, cells, strict=True)),
        "served": ", ".join(served),
    }


def each(programs: list[Result]) -> str:
    parts = (f"### The {title}\n\n{table(map(_line, own))}" for title, own in groups(programs).items())
    return "\n\n".join(parts) or NOT_MEASURED


def _summary(heading: str, modes_by_group: dict[str, list[Result]]) -> str:
    return table(
        {heading: f"{len(modes)} {title}"} | spread(list(map(gain, modes)))
        for title, modes in modes_by_group.items()
        if modes
    )


def summary(programs: list[Result]) -> str:
    """The programs that gain nothing are named below the table."""
    text = _summary("speed-up under `accelerate()`", groups(programs))
    if idle := [name_of(program) for program in programs if gain(program) < _LEAST_GAIN]:
        text += f"\n\nThese gain under {_LEAST_GAIN - 1:.0%}, or nothing: {', '.join(idle)}."
    return text


def deterministic_summary(programs: list[Result]) -> str:
    modes = {
        title: [program["deterministic"] for program in own if "deterministic" in program]
        for title, own in groups(programs).items()
    }
    return _summary("speed-up in deterministic mode", modes)


def losses(programs: list[Result]) -> str:
    lines = [
        f"- {program['work']}{title}: {ratio(gain(mode))}"
        for program in programs
        for title, mode in {"": program, ", in deterministic mode": program.get("deterministic")}.items()
        if mode and gain(mode) < TIE
    ]
    return "\n".join(lines) or ("None." if programs else NOT_MEASURED)
