"""Sums up an ablation by method, with those that gain least first."""

import math
from dataclasses import dataclass

from ..runs import Result

WORTH_KEEPING = 1.15
_NOISE = 1.03


@dataclass(frozen=True)
class _Effect:
    """What turning one method off does to one input. A call that then fails counts as infinitely slower."""

    slowdown: float
    line: str


def _effect(result: Result, outcome: Result) -> _Effect:
    case = f"{result['row']}: {result['work']}"
    if "error" in outcome:
        return _Effect(math.inf, f"   fails  {case}: {outcome['error'].splitlines()[0]}")
    on_ms, off_ms = outcome["on_ms"], outcome["off_ms"]
    return _Effect(
        off_ms / on_ms, f"{off_ms / on_ms:7.2f}x  {case}: {on_ms:.4g} ms, and {off_ms:.4g} without"
    )


def _describe(method: str, effects: list[_Effect], most_listed: int) -> str:
    """`effects` has the greatest slowdown first."""
    slower = [effect for effect in effects if effect.slowdown > _NOISE]
    much_slower = sum(effect.slowdown >= WORTH_KEEPING for effect in effects)
    heading = (
        f"  {method}: {effects[-1].slowdown:.2f}x to {effects[0].slowdown:.2f}x; "
        f"{much_slower} of {len(effects)} inputs slow down by {WORTH_KEEPING - 1:.0%} or more"
    )
    return "\n".join([heading, *(f"  {effect.line}" for effect in slower[:most_listed])])


def summary(results: list[Result], wanted: set[str], most_listed: int = 5) -> str:
    effects: dict[str, list[_Effect]] = {}
    for result in results:
        for method, outcome in result.get("methods", {}).items():
            effects.setdefault(method, []).append(_effect(result, outcome))
    for own in effects.values():
        own.sort(key=lambda effect: -effect.slowdown)

    little, much = f"gain under {WORTH_KEEPING - 1:.0%} on every input that takes them", "gain more"
    groups: dict[str, list[str]] = {little: [], much: []}
    for method, own in sorted(effects.items(), key=lambda item: item[1][0].slowdown):
        groups[little if own[0].slowdown < WORTH_KEEPING else much].append(
            _describe(method, own, most_listed)
        )
    groups["no input takes"] = [f"  {method}" for method in sorted(wanted - effects.keys())]
    return "\n\n".join(
        "\n".join([f"Methods that {title}:", *(own or ["  none"])]) for title, own in groups.items()
    )
