"""The README's figures, which stand between two comments in it."""

import re

from ..runs import Run
from . import jobs, programs, tables

_FIGURES = re.compile(
    r"(?<=<!-- figures: made by `python -m benchmarks.report` -->\n).*(?=<!-- end -->)", re.S
)
_ABOUT_PROGRAMS = (
    "The whole programs are training, inference and evaluation steps in PyG, transformers, torchvision,\n"
    "torchmetrics and plain torch. Their code is unchanged, and some have nothing that we can speed up."
)
_ABOUT_JOBS = (
    "The whole jobs are from sampling, routing, voxelising, calibration, metrics, graphs and image\n"
    "pipelines. Each is timed beside the best plain torch that we could write for it, with launches and\n"
    "waits included."
)


def with_figures(readme: str, cuda: Run) -> str:
    results = cuda.timed()
    whole_jobs = [result for result in results if result["row"].startswith("jobs/")]
    whole_programs = [result for result in results if result["row"].startswith("programs/")]
    parts = [
        f"On an {cuda.machine['hardware']}, with {cuda.machine['software']}.",
        *([_ABOUT_PROGRAMS, programs.summary(whole_programs)] if whole_programs else []),
        *([_ABOUT_JOBS, jobs.summary(whole_jobs)] if whole_jobs else []),
        tables.headline(results),
    ]
    figures = "\n\n".join(part for part in parts if part != tables.NOT_MEASURED)
    return _FIGURES.sub(lambda _: f"\n{figures}\n\n", readme)
