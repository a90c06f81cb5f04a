"""Results as Markdown. A loss is bold."""

import math
import statistics
from collections.abc import Iterable

from ..case import ACCELERATED, FRIENDLY, is_chosen
from ..runs import Result
from . import titles

NOT_MEASURED = "Not measured in this run."
# A program or a job that `accelerate` leaves alone ties, give or take noise, so it loses only below this.
TIE = 0.99


def rows(results: list[Result], *patterns: str) -> list[Result]:
    return [result for result in results if is_chosen(result["row"], *patterns)]


def rows_except(results: list[Result], *patterns: str) -> list[Result]:
    return [result for result in results if not is_chosen(result["row"], *patterns)]


def number(value: float) -> str:
    """Three significant digits, and never an exponent."""
    decimals = max(2 - math.floor(math.log10(value)), 0) if value > 0 else 0
    return f"{value:,.{decimals}f}"


def times_ms(result: Result) -> dict[str, float]:
    return {name: ms for name, ms in result["peers_ms"].items() if name != "floor"} | {
        "ours": result["ours_ms"]
    }


def speed_ups_of(result: Result) -> dict[str, float]:
    return {name: ms / result["ours_ms"] for name, ms in times_ms(result).items() if name != "ours"}


def best_peers(result: Result) -> dict[str, tuple[str, float]]:
    """The name of the quickest peer and our speed-up over it, among torch's calls and among the "others"."""
    best = {}
    for name, gain in sorted(speed_ups_of(result).items(), key=lambda peer: -peer[1]):
        if name not in (FRIENDLY, ACCELERATED):
            best["torch" if name.startswith("torch") else "others"] = name, gain
    return best


def by_series(results: list[Result]) -> dict[str, list[Result]]:
    series: dict[str, list[Result]] = {}
    for result in results:
        series.setdefault(result["series"], []).append(result)
    return series


def _escaped(cell: str) -> str:
    return cell.replace("|", "\\|")


def table(lines: Iterable[dict[str, str]]) -> str:
    """Columns with nothing in them are left out."""
    lines = list(lines)
    if not lines:
        return NOT_MEASURED
    columns = dict.fromkeys(column for line in lines for column in line)
    header = [column for column in columns if any(line.get(column) for line in lines)]
    cells = [header, ["---"] * len(header), *([line.get(column, "") for column in header] for line in lines)]
    return "\n".join(f"| {' | '.join(map(_escaped, row))} |" for row in cells)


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


def by_family(results: list[Result]) -> str:
    """Every family keeps its heading even if it has no results, since other pages link to it."""
    families: dict[str, list[Result]] = {family: [] for family in titles.FAMILIES}
    for result in results:
        families.setdefault(result["row"].partition("/")[0], []).append(result)
    return "\n\n".join(
        f"### {titles.FAMILIES.get(family, family)}\n\n{cases(own)}" for family, own in families.items()
    )


def headline_cases(results: list[Result]) -> list[Result]:
    compared = [result for result in results if best_peers(result)]
    return [case for pattern in titles.HEADLINE for case in rows(compared, pattern)[:1]]


def beside_the_best(results: list[Result]) -> str:
    def line(result: Result) -> dict[str, str]:
        over = {
            group: ratio(gain) if name == "torch" else f"{ratio(gain)} {name}"
            for group, (name, gain) in best_peers(result).items()
        }
        return {
            "work": result["work"],
            "ours, ms": number(result["ours_ms"]),
            "over torch": over.get("torch", ""),
            "over the best other peer": over.get("others", ""),
        }

    return table(map(line, results))


def contested(results: list[Result]) -> str:
    """The cases in which a library other than torch competes, and how we fare against the best in each."""
    results = [result for result in results if "others" in best_peers(result)]
    if not results:
        return NOT_MEASURED
    gains = [best_peers(result)["others"][1] for result in results]
    verdict = (
        f"We are ahead of the best other peer in {sum(gain >= 1 for gain in gains)} of these {len(gains)} "
        f"cases. The geometric mean of the speed-ups is {ratio(statistics.geometric_mean(gains))}."
    )
    return f"{beside_the_best(results)}\n\n{verdict}"


def losses(**results_by_device: list[Result]) -> str:
    """Each case that we lose, with its quickest peer, and then the causes. A series gets one line."""
    lines, losers = [], []
    for device, results in results_by_device.items():
        worst: dict[str, tuple[float, str]] = {}
        for result in results:
            work = f"{result['series']}, at some sizes" if "series" in result else result["work"]
            for peer, gain in best_peers(result).values():
                if gain < 1:
                    worst[work] = min(worst.get(work, (gain, peer)), (gain, peer))
                    losers.append(result)
        lines += [
            {"on": device, "work": work, "the quickest peer": peer, "our speed": ratio(gain)}
            for work, (gain, peer) in sorted(worst.items(), key=lambda loss: loss[1])
        ]
    causes = [cause for pattern, cause in titles.CAUSES_OF_LOSS.items() if rows(losers, pattern)]
    return "\n\n".join([table(lines), *causes]) if lines else "No peer is faster than ours in any row."


def awkward(results: list[Result]) -> str:
    """Makes a line for each job, and a column for each kind of input. A case's work reads "job; kind"."""
    lines: dict[str, dict[str, str]] = {}
    for result in results:
        job, _, kind = result["work"].rpartition("; ")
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
    """The cases and the peers that the tables lack. A peer gets one line for each reason."""
    lines = [
        f"- **Failed** in {result['work']}: {_first_line(result['error'])}"
        for result in results
        if "error" in result
    ]
    left_out: dict[str, list[str]] = {}
    for result in results:
        for name, why in result.get("left_out", {}).items():
            left_out.setdefault(f"{name} ({_first_line(why)})", []).append(result["work"])
    for what, (first, *others) in left_out.items():
        lines.append(f"- Left out of {first}{f', and of {len(others)} more' if others else ''}: {what}.")
    return "\n".join(lines) or "Nothing failed, and nothing was left out."


def _first_line(text: str) -> str:
    return text.partition("\n")[0]
