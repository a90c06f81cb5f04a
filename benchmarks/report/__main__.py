"""Writes docs/benchmarks.md, docs/classic-kernels.md, their charts and the README's figures."""

import argparse
from pathlib import Path
from string import Template

from ..case import is_chosen
from ..runs import PUBLISHED, Result, Run, describe
from . import charts, jobs, programs, readme, tables

_HERE = Path(__file__).parent
_TITLES = {
    "histogram": "Histogram",
    "compact": "Compaction",
    "scan": "Prefix sum",
    "sort": "Sort",
    "ragged": "Ragged rows",
    "unique": "Distinct values",
    "reduce": "Reductions by key",
    "select": "Selection",
    "entropy": "Local entropy",
    "rank": "Median and rank filters",
    "image": "Images",
    "tracks": "Track finder",
    "growth": "Ten times the data",
}
_EVERY_SIZE, _KEY_KINDS, _AWKWARD = ".*/every-size", "sort/key-kinds", "select/awkward"
_ABOUT_GRADIENTS = (
    "Each time is that of one forward and one backward pass in eager mode, by the host's clock. Our\n"
    "gradient is checked against the peer's. Both take turns three times, and each one's best median stands."
)


def _rows(results: list[Result], *patterns: str) -> list[Result]:
    return [result for result in results if is_chosen(result["row"], *patterns)]


def _rows_except(results: list[Result], *patterns: str) -> list[Result]:
    return [result for result in results if not is_chosen(result["row"], *patterns)]


def _families(results: list[Result]) -> str:
    """Makes a table for each family. One that has no title comes last, under its own name."""
    families: dict[str, list[Result]] = {family: [] for family in _TITLES}
    for result in results:
        families.setdefault(result["row"].partition("/")[0], []).append(result)
    return "\n\n".join(
        f"### {_TITLES.get(family, family)}\n\n{tables.cases(own)}" for family, own in families.items() if own
    )


def _gradients(**results_by_device: list[Result]) -> str:
    """Makes the whole section, with its heading, or nothing if no gradient was timed."""
    parts = [
        f"On the {device}:\n\n{tables.cases(own)}\n\n"
        for device, results in results_by_device.items()
        if (own := _rows(results, "gradients"))
    ]
    return f"## Gradients\n\n{_ABOUT_GRADIENTS}\n\n{''.join(parts)}" if parts else ""


def _write_page(docs: Path, name: str, **parts: str) -> None:
    template = Template((_HERE / name).read_text(encoding="utf-8"))
    notice = f"<!-- Made by `python -m benchmarks.report` from benchmarks/report/{name}. -->\n"
    (docs / name).write_text(notice + template.substitute(parts), encoding="utf-8")


def write_docs(cuda: Run, cpu: Run, docs: Path) -> None:
    on_gpu, on_cpu = cuda.timed(), cpu.timed()
    sweep, whole_jobs = _rows(on_gpu, _EVERY_SIZE), _rows(on_gpu, "jobs")
    whole_programs, on_gpu = _rows(on_gpu, "programs"), _rows_except(on_gpu, "programs")
    images = docs / "images"
    images.mkdir(parents=True, exist_ok=True)
    machines = {"gpu": describe(cuda.machine), "cpu": describe(cpu.machine)}
    _write_page(
        docs,
        "benchmarks.md",
        **machines,
        **{name: f"{speed:,.0f}" for name, speed in cuda.machine["ceilings"].items()},
        headline=charts.headline(on_gpu, cuda.machine["hardware"], images / "headline.png"),
        omissions=tables.omissions(cuda.results + cpu.results),
        programs_summary=programs.summary(whole_programs),
        programs_table=programs.each(whole_programs),
        programs_losses=programs.losses(whole_programs),
        jobs_summary=jobs.summary(whole_jobs),
        jobs_tables=jobs.each(whole_jobs),
        jobs_losses=jobs.losses(whole_jobs),
        # The rows left out here time our own designs beside each other, or have a list of their own.
        losses=tables.losses(
            GPU=_rows_except(on_gpu, "classic", "growth", "jobs", "tracks"),
            CPU=_rows_except(on_cpu, "classic"),
        ),
        gpu_tables=_families(
            _rows_except(on_gpu, "classic", "gradients", "jobs", _EVERY_SIZE, _KEY_KINDS, _AWKWARD)
        ),
        gradients=_gradients(GPU=on_gpu, CPU=on_cpu),
        kinds_table=tables.awkward(_rows(on_gpu, _KEY_KINDS)),
        awkward_table=tables.awkward(_rows(on_gpu, _AWKWARD)),
        sweep_chart=charts.throughput(sweep, images / "throughput.png"),
        sweep_table=tables.speed_ups(sweep),
        cpu_table=tables.cases(_rows_except(on_cpu, "classic", "gradients")),
    )
    histogram, entropy, filters, sort = (
        _rows(on_gpu, f"classic/{job}") for job in ("histogram", "entropy", "filter", "sort")
    )
    _write_page(
        docs,
        "classic-kernels.md",
        **machines,
        histogram_chart=charts.curves(histogram, "entropy of the input, %", images / "classic-histogram.png"),
        histogram_table=tables.designs(histogram),
        entropy_chart=charts.bars(entropy, images / "classic-entropy.png"),
        entropy_table=tables.designs(entropy),
        entropy_cpu_table=tables.designs(_rows(on_cpu, "classic/entropy")),
        filter_chart=charts.curves(filters, "kept, %", images / "classic-filter.png"),
        filter_table=tables.designs(filters),
        sort_chart=charts.curves(sort, "keys", images / "classic-sort.png", x_scale="log"),
        sort_table=tables.designs(sort),
    )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.report", description=__doc__)
    parser.add_argument("--results", type=Path, default=PUBLISHED, help="the folder of the two runs")
    parser.add_argument("--docs", type=Path, default=_HERE.parent.parent / "docs", help="where to write")
    options = parser.parse_args(arguments)
    runs = []
    for device in ("cuda", "cpu"):
        path = options.results / f"{device}.jsonl"
        try:
            runs.append(Run.read(path))
        except (OSError, ValueError) as error:
            parser.error(f"{error}. Make it with: python -m benchmarks --device {device} --json {path}")
    write_docs(runs[0], runs[1], options.docs)
    print(f"wrote benchmarks.md, classic-kernels.md and their images in {options.docs}")
    if (front_page := options.docs.parent / "README.md").exists():
        front_page.write_text(readme.with_figures(front_page.read_text("utf-8"), runs[0]), "utf-8")
        print(f"wrote the figures in {front_page}")


if __name__ == "__main__":
    main()
