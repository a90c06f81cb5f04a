"""Writes docs/benchmarks.md, docs/classic-kernels.md, their charts and the README's figures from the JSON."""

import argparse
import json
import re
from pathlib import Path
from string import Template

from ..runner import Result
from . import charts, jobs, readme, tables

_HERE = Path(__file__).parent
_SECTIONS = {
    "Histogram": r"H(\d|-.*)",
    "Compaction": r"C(\d|-.*)",
    "Prefix sum": r"P(\d|-.*)",
    "Sort": r"S(\d+|-.*)",
    "Ragged rows, and several keys": r"R(\d|-.*)",
    "Distinct values": r"U(\d|-.*)",
    "Selection": r"K(\d+|-.*)",
    "Local entropy": r"E(\d|-.*)",
    "Median and rank filters": r"M(\d|-.*)",
    "Images": r"I\d|template",
    "Track finder": r"T\d",
    "Ten times the data": "growth",
    "Other": "(?!A1|awkward|kinds|classic|jobs).*",
}


def _rows(results: list[Result], pattern: str) -> list[Result]:
    return [result for result in results if re.fullmatch(pattern, result["row"])]


def _sections(results: list[Result]) -> str:
    text = []
    for title, pattern in _SECTIONS.items():
        if chosen := _rows(results, pattern):
            text.append(f"### {title}\n\n{tables.cases(chosen)}")
            results = [result for result in results if result not in chosen]
    return "\n\n".join(text)


def _write_page(docs: Path, name: str, **parts: str) -> None:
    template = Template((_HERE / name).read_text(encoding="utf-8"))
    notice = f"<!-- Made by `python -m benchmarks.report` from benchmarks/report/{name}. -->\n"
    (docs / name).write_text(notice + template.substitute(parts), encoding="utf-8")


def write_docs(cuda: Result, cpu: Result, docs: Path) -> None:
    on_gpu, on_cpu = ([result for result in run["results"] if "error" not in result] for run in (cuda, cpu))
    sweep, images = _rows(on_gpu, "A1.*"), docs / "images"
    whole_jobs = _rows(on_gpu, "jobs-.*")
    images.mkdir(parents=True, exist_ok=True)
    machines = {
        "gpu": f"{cuda['hardware']}, {cuda['software']}",
        "cpu": f"{cpu['hardware']}, {cpu['software']}",
    }
    _write_page(
        docs,
        "benchmarks.md",
        **machines,
        **{name: f"{speed:,.0f}" for name, speed in cuda["ceilings"].items()},
        headline=charts.headline(on_gpu, cuda["hardware"], images / "headline.png"),
        omissions=tables.omissions(cuda["results"] + cpu["results"]),
        jobs_summary=jobs.summary(whole_jobs),
        jobs_tables=jobs.each(whole_jobs),
        jobs_losses=jobs.losses(whole_jobs),
        # The rows left out here time our own designs beside each other, or have a list of their own.
        losses=tables.losses(
            GPU=_rows(on_gpu, r"(?!classic|growth|jobs|T\d).*"), CPU=_rows(on_cpu, "(?!classic).*")
        ),
        gpu_tables=_sections(on_gpu),
        kinds_table=tables.awkward(_rows(on_gpu, "kinds-sort")),
        awkward_table=tables.awkward(_rows(on_gpu, "awkward-.*")),
        sweep_chart=charts.throughput(sweep, images / "throughput.png"),
        sweep_table=tables.speed_ups(sweep),
        cpu_table=tables.cases(_rows(on_cpu, "(?!classic).*")),
    )
    histogram, entropy, filters, sort = (
        _rows(on_gpu, f"classic-{job}") for job in ("histogram", "entropy", "filter", "sort")
    )
    _write_page(
        docs,
        "classic-kernels.md",
        **machines,
        histogram_chart=charts.curves(histogram, "entropy of the input, %", images / "classic-histogram.png"),
        histogram_table=tables.designs(histogram),
        entropy_chart=charts.bars(entropy, images / "classic-entropy.png"),
        entropy_table=tables.designs(entropy),
        entropy_cpu_table=tables.designs(_rows(on_cpu, "classic-entropy-cpu")),
        filter_chart=charts.curves(filters, "kept, %", images / "classic-filter.png"),
        filter_table=tables.designs(filters),
        sort_chart=charts.curves(sort, "keys", images / "classic-sort.png", x_scale="log"),
        sort_table=tables.designs(sort),
    )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.report", description=__doc__)
    parser.add_argument(
        "--results", type=Path, default=_HERE.parent / "results", help="the folder of the JSON"
    )
    parser.add_argument("--docs", type=Path, default=_HERE.parent.parent / "docs", help="where to write")
    options = parser.parse_args(arguments)
    runs = []
    for device in ("cuda", "cpu"):
        path = options.results / f"{device}.json"
        try:
            runs.append(json.loads(path.read_text(encoding="utf-8")))
        except (OSError, ValueError) as error:
            parser.error(f"{error}. Make it with: python -m benchmarks --device {device} --json {path}")
    write_docs(runs[0], runs[1], options.docs)
    print(f"wrote benchmarks.md, classic-kernels.md and their images in {options.docs}")
    if (front_page := options.docs.parent / "README.md").exists():
        front_page.write_text(readme.with_figures(front_page.read_text("utf-8"), runs[0]), "utf-8")
        print(f"wrote the figures in {front_page}")


if __name__ == "__main__":
    main()
