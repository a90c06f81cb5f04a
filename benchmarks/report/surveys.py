"""The stored summaries of the survey as Markdown."""

import statistics

from ..runs import Result
from ..survey.trial import LOSS, MISSED_GAIN
from .tables import ratio, rows, table

_KINDS = {"operators": "our operators", "accelerated": "torch's, under `accelerate()`"}


def _figures(operators: list[Result]) -> dict[str, str]:
    """Sums up the draws of one or more operators. Every served call has the same weight."""
    draws, failed, served, losses, missed = (
        sum(operator[name] for operator in operators)
        for name in ("draws", "failed", "served", "losses", "missed")
    )
    cells = {"calls": f"{draws:,}", "wrong or failed": f"**{failed}**" if failed else "0"}
    cells["served"] = f"{served:,}"
    if timed := [operator for operator in operators if operator["served"]]:
        means = [operator["mean"] for operator in timed for _ in range(operator["served"])]
        slowest = min(timed, key=lambda operator: operator["worst"]["speed_up"])
        cells["geometric mean"] = ratio(statistics.geometric_mean(means))
        cells[f"under {LOSS}x"] = f"{losses} ({losses / served:.1%})"
        cells["the slowest"] = (
            f"{ratio(slowest['worst']['speed_up'])} `{slowest['work']}`: {slowest['worst']['work']}"
        )
    return cells | {f"left to torch, but would gain over {MISSED_GAIN}x": str(missed or "")}


def summary(**results_by_device: list[Result]) -> str:
    return table(
        {"on": device, "calls of": title} | _figures(own)
        for device, results in results_by_device.items()
        for kind, title in _KINDS.items()
        if (own := rows(results, kind))
    )


def each(**results_by_device: list[Result]) -> str:
    def line(operator: Result) -> dict[str, str]:
        return {"function": f"`{operator['work']}`", "seed": str(operator["seed"])} | _figures([operator])

    return "\n\n".join(
        f"On the {device}, calls of {title}:\n\n{table(map(line, rows(results, kind)))}"
        for device, results in results_by_device.items()
        for kind, title in _KINDS.items()
    )
