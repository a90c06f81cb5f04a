"""Results as pictures. Each function saves one, and returns the Markdown that shows it."""

import io
import math
from pathlib import Path

import PIL.Image
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ..runs import Result
from .tables import NOT_MEASURED, by_series, headline_cases, number, speed_ups_of, times_ms

_OURS, _TORCH, _OTHER = "#111111", "#e8590c", "#1c7ed6"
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


def headline(results: list[Result], hardware: str, path: Path) -> str:
    chosen = headline_cases(results)
    if not chosen:
        return NOT_MEASURED
    figure = Figure((9, 1.2 + 0.42 * len(chosen)), layout="constrained")
    axes = figure.subplots()
    for place, result in enumerate(chosen):
        ratios = sorted(speed_ups_of(result).items(), key=lambda peer: not peer[0].startswith("torch"))
        step = 0.8 / max(len(ratios), 2)
        for index, (name, ratio) in enumerate(ratios):
            color = _TORCH if name.startswith("torch") else _OTHER
            bar = axes.barh(
                place + step * (index - (len(ratios) - 1) / 2), ratio - 1, 0.9 * step, 1, color=color
            )
            axes.bar_label(bar, [f"{number(ratio)}x {name}"], padding=3, fontsize=8)
    axes.set_yticks(range(len(chosen)), [result["work"] for result in chosen], fontsize=8)
    axes.invert_yaxis()
    axes.axvline(1, color=_OURS, linewidth=0.8)
    ratios_shown = [ratio for result in chosen for ratio in speed_ups_of(result).values()]
    least = min(ratios_shown)
    axes.set(xscale="log", xlim=(1 if least >= 1 else least / 3, 5 * max(1, *ratios_shown)))
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    figure.suptitle(f"Speed-up, {hardware}")
    keys = [
        Patch(color=_TORCH, label="over torch"),
        Patch(color=_OTHER, label="over another library or kernel"),
    ]
    figure.legend(handles=keys, loc="outside lower right", ncols=2, frameon=False, fontsize=8)
    return _save(figure, path, "Speed-ups over torch and CUB")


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
