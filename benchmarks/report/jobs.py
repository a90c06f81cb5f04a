"""The short jobs as Markdown: a table, and a summary that the README can repeat."""

from ..case import ACCELERATED
from ..runs import Result
from .tables import NOT_MEASURED, TIE, number, ratio, spread, table

_WAYS = {ACCELERATED: "under `accelerate()`", "ours": "with our operators"}


def _times_ms(job: Result) -> dict[str, float]:
    return job["peers_ms"] | {"ours": job["ours_ms"]}


def _gains(jobs: list[Result], way: str) -> dict[str, float]:
    """Over plain torch, by the name of the work. A way that was left out of a job has none."""
    times = {job["work"]: _times_ms(job) for job in jobs}
    return {work: ms["torch"] / ms[way] for work, ms in times.items() if {"torch", way} <= ms.keys()}


def _line(job: Result) -> dict[str, str]:
    times = {way: number(ms) for way, ms in _times_ms(job).items()}
    line = {"work": job["work"], "torch, ms": times.get("torch", "")}
    for way, title in _WAYS.items():
        gain = "".join(f" ({ratio(gain)})" for gain in _gains([job], way).values())
        line[f"{title}, ms"] = times.get(way, "") + gain
    return line


def each(jobs: list[Result]) -> str:
    """A table for each subject."""
    subjects: dict[str, list[Result]] = {}
    for job in jobs:
        subjects.setdefault(job["row"].removeprefix("jobs/").replace("-", " ").capitalize(), []).append(job)
    return (
        "\n\n".join(f"### {title}\n\n{table(map(_line, own))}" for title, own in subjects.items())
        or NOT_MEASURED
    )


def summary(jobs: list[Result]) -> str:
    gains = {title: list(_gains(jobs, way).values()) for way, title in _WAYS.items()}
    return table(
        {f"speed-up of {len(jobs)} short jobs over plain torch": title} | spread(own)
        for title, own in gains.items()
        if own
    )


def losses(jobs: list[Result]) -> str:
    if not jobs:
        return NOT_MEASURED
    lines = [
        f"- {work}: {ratio(gain)} {title}"
        for way, title in reversed(_WAYS.items())
        for work, gain in _gains(jobs, way).items()
        if gain < TIE
    ]
    return "\n".join(lines) or "None."
