"""Results as pictures. Each function saves one, and returns the Markdown that shows it."""

import io
import math
import textwrap
from pathlib import Path

import PIL.Image
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator

from ..runs import Result
from . import programs
from .tables import NOT_MEASURED, best_peers, by_series, headline_cases, number, times_ms

_OURS, _TORCH, _OTHER = "#111111", "#e8590c", "#1c7ed6"
_GAIN, _LOSS = "#2f9e44", "#c92a2a"
_PROGRAM_TICKS = (0.5, 0.75, 1, 1.5, 2, 3, 5, 10, 20, 50, 100)
_THROUGHPUT_SERIES = (
    "histogram, uint8",
    "histogram, float32",
    "prefix_sum, float32",
    "compact, float32",
    "radix_sort, float32",
    "radix_sort, int64",
)


def _save(figure: Figure, path: Path, description: str) -> str:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    png = io.BytesIO()
    figure.savefig(png, dpi=110)
    palette = PIL.Image.open(png).convert("RGB").quantize(64, PIL.Image.Quantize.MAXCOVERAGE)
    palette.save(path, optimize=True)
    return f"![{description}]({path.parent.name}/{path.name})"


def _label_bar(axes: Axes, text: str, speed_up: float, place: float) -> None:
    """A loss's bar points left, but its label stays on the right, where there is room."""
    axes.annotate(text, (max(speed_up, 1), place), (3, 0), textcoords="offset points", va="center", size=8)


def _speed_up_bars(axes: Axes, gains: dict[int, float], title: str) -> None:
    """`gains` maps a line of the chart to its speed-up. A bar starts at 1x, on a logarithmic axis."""
    for place, gain in gains.items():
        axes.barh(place, gain - 1, 0.7, 1, color=_GAIN if gain >= 1 else _LOSS)
        _label_bar(axes, f"{number(gain)}x", gain, place)
    low, high = 0.95 * min([1, *gains.values()]), max([1.5, *gains.values()]) ** 1.2
    axes.axvline(1, color=_OURS, linewidth=0.8)
    axes.set(xscale="log", xlim=(low, high))
    axes.set_title(title, fontsize=10)
    ticks = [tick for tick in _PROGRAM_TICKS if low <= tick <= high]
    axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks], fontsize=8)
    axes.xaxis.set_minor_locator(NullLocator())
    axes.tick_params(axis="y", length=0)


def whole_programs(results: list[Result], hardware: str, path: Path) -> str:
    """Each group of programs has a heading, and is in falling order of its gain by default."""
    lines: list[tuple[str, Result | None]] = []
    for title, own in programs.groups(results).items():
        lines.append((f"{len(own)} {title}".replace("`", ""), None))
        lines += [(programs.name_of(one), one) for one in sorted(own, key=programs.gain, reverse=True)]
    if not lines:
        return NOT_MEASURED
    figure = Figure((9, 0.9 + 0.19 * len(lines)), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    placed = {place: program for place, (_, program) in enumerate(lines) if program}
    strict = {place: one["deterministic"] for place, one in placed.items() if "deterministic" in one}
    for axes, modes, title in (left, placed, "by default"), (right, strict, "both in deterministic mode"):
        _speed_up_bars(axes, {place: programs.gain(mode) for place, mode in modes.items()}, title)
    for place in placed.keys() - strict.keys():
        _label_bar(right, "not timed", 1, place)
    left.set_yticks(range(len(lines)), [label for label, _ in lines], fontsize=8)
    for label, (_, program) in zip(left.get_yticklabels(), lines, strict=True):
        label.set_fontweight("normal" if program else "bold")
    left.set_ylim(len(lines) - 0.3, -0.7)
    figure.suptitle(f"Speed-up of unchanged programs under accelerate(), {hardware}", fontsize=11)
    return _save(figure, path, "The speed-up of each program, by default and in deterministic mode")


def headline(results: list[Result], hardware: str, path: Path) -> str:
    chosen = headline_cases(results)
    if not chosen:
        return NOT_MEASURED
    figure = Figure((9, 1.2 + 0.36 * len(chosen)), layout="constrained")
    axes = figure.subplots()
    for place, result in enumerate(chosen):
        ratios = sorted(best_peers(result).items(), reverse=True)
        for index, (group, (name, ratio)) in enumerate(ratios):
            height = place + 0.4 * (index - (len(ratios) - 1) / 2)
            axes.barh(height, ratio - 1, 0.36, 1, color=_TORCH if group == "torch" else _OTHER)
            _label_bar(axes, f"{number(ratio)}x {name}", ratio, height)
    axes.set_yticks(range(len(chosen)), [textwrap.fill(result["work"], 55) for result in chosen], fontsize=8)
    axes.set_ylim(len(chosen) - 0.4, -0.6)
    axes.axvline(1, color=_OURS, linewidth=0.8)
    ratios_shown = [ratio for result in chosen for _, ratio in best_peers(result).values()]
    least = min(ratios_shown)
    axes.set(xscale="log", xlim=(min(1, 0.9 * least), 5 * max(1, *ratios_shown)))
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    figure.suptitle(f"Speed-up, {hardware}")
    keys = [
        Patch(color=_TORCH, label="over torch"),
        Patch(color=_OTHER, label="over the best other peer"),
    ]
    figure.legend(handles=keys, loc="outside lower right", ncols=2, frameon=False, fontsize=8)
    return _save(figure, path, "Speed-ups over torch and over the best other peer")


def throughput(sweep: list[Result], path: Path) -> str:
    series = by_series(sweep)
    names = [name for name in _THROUGHPUT_SERIES if name in series]
    if not names:
        return NOT_MEASURED
    figure = Figure((9, 5.2), layout="constrained")
    for place, name in enumerate(names, 1):
        axes, sizes = figure.add_subplot(2, 3, place), [point["x"] for point in series[name]]
        for who, color in {"ours": _OURS, "torch": _TORCH}.items():
            rates = [point["x"] / times_ms(point)[who] / 1e6 for point in series[name]]
            axes.loglog(sizes, rates, ".-", color=color, label=who)
        axes.set_xscale("log", base=2)
        axes.set_title(name, fontsize=10)
    figure.axes[0].legend(frameon=False)
    figure.supxlabel("elements", fontsize=10)
    figure.supylabel("billion elements a second", fontsize=10)
    return _save(figure, path, "Throughput against size")


def _wide_axes() -> tuple[Figure, Axes]:
    figure = Figure((7.5, 3.2), layout="constrained")
    return figure, figure.subplots()


def curves(results: list[Result], x_label: str, path: Path, x_scale: str = "linear") -> str:
    points = [result for result in results if "x" in result]
    if not points:
        return NOT_MEASURED
    figure, axes = _wide_axes()
    for name in times_ms(points[0]):
        times = [times_ms(point).get(name, math.nan) for point in points]
        color = _OURS if name.startswith("ours") else None
        style = ".--" if name.startswith("ours,") else ".-"
        axes.plot([point["x"] for point in points], times, style, color=color, label=name)
    axes.set(xscale=x_scale, yscale="log", xlabel=x_label, ylabel="ms")
    figure.legend(loc="outside right center", frameon=False)
    return _save(figure, path, f"Time against {x_label}")


def bars(results: list[Result], path: Path) -> str:
    if not results:
        return NOT_MEASURED
    figure, axes = _wide_axes()
    names, height = list(times_ms(results[0])), 0.8 / len(results)
    for index, result in enumerate(results):
        places = [place - 0.4 + height * (index + 0.5) for place in range(len(names))]
        times = [times_ms(result).get(name, math.nan) for name in names]
        group = axes.barh(places, times, height, label=result["work"])
        axes.bar_label(group, fmt=number, padding=3, fontsize=8)
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.set_xlabel("ms")
    axes.margins(x=0.08)
    axes.legend(frameon=False, loc="lower right")
    return _save(figure, path, "The time of each design")
