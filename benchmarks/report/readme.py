"""The README's figures, which stand between two comments in it."""

import re

from ..runner import Result
from . import jobs, tables

_FIGURES = re.compile(
    r"(?<=<!-- figures: made by `python -m benchmarks.report` -->\n).*(?=<!-- end -->)", re.S
)


def with_figures(readme: str, cuda: Result) -> str:
    results = [result for result in cuda["results"] if "error" not in result]
    parts = [
        f"On an {cuda['hardware']}, with {cuda['software']}.",
        jobs.summary([result for result in results if result["row"].startswith("jobs-")]),
        tables.headline(results),
    ]
    figures = "\n\n".join(part for part in parts if part != tables.NOT_MEASURED)
    return _FIGURES.sub(lambda _: f"\n{figures}\n\n", readme)
