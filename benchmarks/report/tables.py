"""Results as Markdown. A loss is bold."""

import math
import statistics
from collections.abc import Iterable

from ..case import FRIENDLY
from ..runs import Result

NOT_MEASURED = "Not measured in this run."
_HEADLINE_ROWS = (
    "histogram/uint8",
    "histogram/float32",
    "compact/stable",
    "scan/one-long-row",
    "sort/uint32-keys",
    "sort/float32-indices",
    "sort/rows",
    "ragged/sort",
    "unique/few-distinct",
    "select/top-50",
    "select/row-medians",
    "select/top-p",
    "entropy/5x5",
    "rank/median-3x3",
    "image/equalize",
    "image/blur",
)


def number(value: float) -> str:
    """Three significant digits, and never an exponent."""
    decimals = max(2 - math.floor(math.log10(value)), 0) if value else 0
    return f"{value:,.{decimals}f}"


def times_ms(result: Result) -> dict[str, float]:
    return {name: ms for name, ms in result["peers_ms"].items() if name != "floor"} | {
        "ours": result["ours_ms"]
    }


def speed_ups_of(result: Result) -> dict[str, float]:
    return {name: ms / result["ours_ms"] for name, ms in times_ms(result).items() if name != "ours"}


def by_series(results: list[Result]) -> dict[str, list[Result]]:
    series: dict[str, list[Result]] = {}
    for result in results:
        series.setdefault(result["series"], []).append(result)
    return series


def table(lines: Iterable[dict[str, str]]) -> str:
    """Columns with nothing in them are left out."""
    lines = list(lines)
    if not lines:
        return NOT_MEASURED
    columns = dict.fromkeys(column for line in lines for column in line)
    header = [column for column in columns if any(line.get(column) for line in lines)]
    cells = [header, ["---"] * len(header), *([line.get(column, "") for column in header] for line in lines)]
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def ratio(speed_up: float) -> str:
    return f"{number(speed_up)}x" if speed_up >= 1 else f"**{number(speed_up)}x**"


def spread(speed_ups: list[float]) -> dict[str, str]:
    return {
        "geometric mean": ratio(statistics.geometric_mean(speed_ups)),
        "median": ratio(statistics.median(speed_ups)),
        "least": ratio(min(speed_ups)),
        "greatest": ratio(max(speed_ups)),
    }


def _case(result: Result) -> dict[str, str]:
    peers, peaks = result["peers_ms"], result.get("peak_mib", {})
    return {
        "work": result["work"],
        "ours, ms": number(result["ours_ms"]),
        "peers, ms (our speed-up)": "<br>".join(
            f"{name} {number(peers[name])} ({ratio(gain)})" for name, gain in speed_ups_of(result).items()
        ),
        "of ceiling": f"{peers['floor'] / result['ours_ms']:.1%}" if "floor" in peers else "",
        "peak MiB": "<br>".join(f"{name} {mib:,.0f}" for name, mib in peaks.items()),
    }


def cases(results: list[Result]) -> str:
    return table(map(_case, results))


def headline_cases(results: list[Result]) -> list[Result]:
    """The first case of each headline row, whether or not it is the best."""
    first_cases = {result["row"]: result for result in reversed(results)}
    return [first_cases[name] for name in _HEADLINE_ROWS if name in first_cases]


def headline(results: list[Result]) -> str:
    def line(result: Result) -> dict[str, str]:
        over: dict[str, list[str]] = {"over torch": [], "over others": []}
        for name, gain in speed_ups_of(result).items():
            column = "over torch" if name.startswith("torch") else "over others"
            over[column].append(ratio(gain) if name == "torch" else f"{ratio(gain)} {name}")
        times = {"one operator": result["work"], "ms": number(result["ours_ms"])}
        return times | {column: "<br>".join(gains) for column, gains in over.items()}

    return table(map(line, headline_cases(results)))


def losses(**results_by_device: list[Result]) -> str:
    """Each peer that is faster than ours, with the worst first. A series of sizes gets one line."""
    lines = []
    for device, results in results_by_device.items():
        lost: dict[tuple[str, str], list[float]] = {}
        for result in results:
            for peer, gain in speed_ups_of(result).items():
                if gain < 1 and peer != FRIENDLY:
                    work = f"{result['series']}, at some sizes" if "series" in result else result["work"]
                    lost.setdefault((work, peer), []).append(gain)
        lines += [
            {"on": device, "work": work, "faster is": peer, "our speed, at worst": ratio(min(gains))}
            for (work, peer), gains in sorted(lost.items(), key=lambda loss: min(loss[1]))
        ]
    return table(lines) if lines else "No peer is faster than ours in any row."


def awkward(results: list[Result]) -> str:
    """Makes a line for each job, and a column for each kind of input. A case's work reads "job; kind"."""
    lines: dict[str, dict[str, str]] = {}
    for result in results:
        job, kind = result["work"].rsplit("; ", 1)
        ratios = (f"({ratio(gain)})" for gain in speed_ups_of(result).values())
        lines.setdefault(job, {"work": job})[kind] = " ".join([number(result["ours_ms"]), *ratios])
    return table(lines.values())


def speed_ups(sweep: list[Result]) -> str:
    """Over torch: a line for each series, and a column for each size."""
    return table(
        {"work": series}
        | {f"2^{round(math.log2(point['x']))}": ratio(speed_ups_of(point)["torch"]) for point in points}
        for series, points in by_series(sweep).items()
    )


def designs(results: list[Result]) -> str:
    return table(
        {"input": result["work"]} | {name: number(ms) for name, ms in times_ms(result).items()}
        for result in results
    )


def omissions(results: list[Result]) -> str:
    """The cases and the peers that the tables lack."""
    failures = [
        f"- **Failed** in {result['work']}: {result['error'].splitlines()[0]}"
        for result in results
        if "error" in result
    ]
    left_out = [
        f"- Left out of {result['work']}: {name} ({why.splitlines()[0]})."
        for result in results
        for name, why in result.get("left_out", {}).items()
    ]
    return "\n".join([*failures, *left_out])
