"""Writes the benchmarks' pages in docs/, their charts and the README's figures."""

import argparse
from pathlib import Path
from string import Template

from ..runs import PUBLISHED, Result, Run, describe
from . import charts, jobs, programs, readme, surveys, tables
from .tables import rows, rows_except

_HERE = Path(__file__).parent
_EVERY_SIZE, _KEY_KINDS, _AWKWARD = ".*/every-size", "sort/key-kinds", "(select|sampling)/awkward"
_Surveys = dict[str, list[Result]]


def _write_page(docs: Path, name: str, **parts: str) -> None:
    template = Template((_HERE / name).read_text(encoding="utf-8"))
    notice = f"<!-- Made by `python -m benchmarks.report` from benchmarks/report/{name}. -->\n"
    (docs / name).write_text(notice + template.substitute(parts), encoding="utf-8")


def _write_overview(cuda: Run, cpu: Run, surveyed: _Surveys, docs: Path) -> None:
    on_gpu, hardware = cuda.timed(), cuda.machine["hardware"]
    whole_programs, short_jobs = rows(on_gpu, "programs"), rows(on_gpu, "jobs")
    _write_page(
        docs,
        "benchmarks.md",
        gpu=describe(cuda.machine),
        cpu=describe(cpu.machine),
        programs_chart=charts.whole_programs(whole_programs, hardware, docs / "images/programs.png"),
        programs_summary=programs.summary(whole_programs),
        deterministic_summary=programs.deterministic_summary(whole_programs),
        programs_losses=programs.losses(whole_programs),
        jobs_summary=jobs.summary(short_jobs),
        jobs_losses=jobs.losses(short_jobs),
        # The rows left out here time our own designs beside each other, or have a list of their own.
        losses=tables.losses(
            GPU=rows_except(on_gpu, "classic", "growth", "jobs", "programs", "tracks"),
            CPU=rows_except(cpu.timed(), "classic"),
        ),
        omissions=tables.omissions(cuda.results + cpu.results),
        headline=charts.headline(on_gpu, hardware, docs / "images/headline.png"),
        selection=tables.contested(rows(on_gpu, "select", "sampling")),
        surveys=surveys.summary(**surveyed),
    )


def _write_tables(cuda: Run, cpu: Run, surveyed: _Surveys, docs: Path) -> None:
    on_gpu, on_cpu = cuda.timed(), cpu.timed()
    sweep = [point for point in rows(on_gpu, _EVERY_SIZE) if "torch" in point["peers_ms"]]
    shown_apart = ("classic", "gradients", "jobs", "programs", _EVERY_SIZE, _KEY_KINDS, _AWKWARD)
    _write_page(
        docs,
        "benchmark-tables.md",
        gpu=describe(cuda.machine),
        cpu=describe(cpu.machine),
        **{name: f"{speed:,.0f}" for name, speed in cuda.machine["ceilings"].items()},
        programs=programs.each(rows(on_gpu, "programs")),
        jobs=jobs.each(rows(on_gpu, "jobs")),
        families=tables.by_family(rows_except(on_gpu, *shown_apart)),
        kinds=tables.awkward(rows(on_gpu, _KEY_KINDS)),
        awkward=tables.awkward(rows(on_gpu, _AWKWARD)),
        sweep_chart=charts.throughput(sweep, docs / "images/throughput.png"),
        sweep=tables.speed_ups(sweep),
        on_cpu=tables.cases(rows_except(on_cpu, "classic", "gradients")),
        gpu_gradients=tables.cases(rows(on_gpu, "gradients")),
        cpu_gradients=tables.cases(rows(on_cpu, "gradients")),
        surveys=surveys.each(**surveyed),
    )


def _write_classic_kernels(cuda: Run, cpu: Run, docs: Path) -> None:
    on_gpu, on_cpu, images = cuda.timed(), cpu.timed(), docs / "images"
    histogram, entropy, filters, sort = (
        rows(on_gpu, f"classic/{job}") for job in ("histogram", "entropy", "filter", "sort")
    )
    _write_page(
        docs,
        "classic-kernels.md",
        gpu=describe(cuda.machine),
        cpu=describe(cpu.machine),
        histogram_chart=charts.curves(histogram, "entropy of the input, %", images / "classic-histogram.png"),
        histogram_table=tables.designs(histogram),
        entropy_chart=charts.bars(entropy, images / "classic-entropy.png"),
        entropy_table=tables.designs(entropy),
        entropy_cpu_table=tables.designs(rows(on_cpu, "classic/entropy")),
        filter_chart=charts.curves(filters, "kept, %", images / "classic-filter.png"),
        filter_table=tables.designs(filters),
        sort_chart=charts.curves(sort, "keys", images / "classic-sort.png", x_scale="log"),
        sort_table=tables.designs(sort),
    )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.report", description=__doc__)
    parser.add_argument("--results", type=Path, default=PUBLISHED, help="the folder of the stored runs")
    parser.add_argument("--docs", type=Path, default=_HERE.parent.parent / "docs", help="where to write")
    options = parser.parse_args(arguments)
    runs = []
    for device in ("cuda", "cpu"):
        path = options.results / f"{device}.jsonl"
        try:
            runs.append(Run.read(path))
        except (OSError, ValueError) as error:
            parser.error(f"{error}. Make it with: python -m benchmarks --device {device} --json {path}")
    cuda, cpu = runs
    paths = {"GPU": options.results / "survey-cuda.jsonl", "CPU": options.results / "survey-cpu.jsonl"}
    surveyed = {device: Run.read(path).results if path.exists() else [] for device, path in paths.items()}
    (options.docs / "images").mkdir(parents=True, exist_ok=True)
    _write_overview(cuda, cpu, surveyed, options.docs)
    _write_tables(cuda, cpu, surveyed, options.docs)
    _write_classic_kernels(cuda, cpu, options.docs)
    print(f"wrote benchmarks.md, benchmark-tables.md, classic-kernels.md and their images in {options.docs}")
    if (front_page := options.docs.parent / "README.md").exists():
        front_page.write_text(readme.with_figures(front_page.read_text("utf-8"), cuda), "utf-8")
        print(f"wrote the figures in {front_page}")


if __name__ == "__main__":
    main()
