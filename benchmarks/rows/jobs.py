"""A row for each subject of `jobs/`: ours, beside plain torch and the same under `accelerate`."""

from collections.abc import Iterator
from functools import partial

import torch

from torch_gpuops import accelerate

from ..case import ACCELERATED, Case, Peer, row
from ..jobs import SUBJECTS
from ..jobs.job import Job, Recipe

_ROUNDS = 5


def case_of(job: Job, device: str) -> Case:
    """The usual way in torch gives the result that all the others must have."""
    expected = next(iter(job.plain.values()))()
    is_right = partial(job.agree, expected)
    peers = {f"torch: {name}": Peer(call, is_right) for name, call in job.plain.items()} | {
        f"{ACCELERATED}: {name}": Peer(call, is_right, setting=partial(accelerate, device))
        for name, call in job.plain.items()
    }
    return Case(job.work, job.ours, is_right, dict(peers), clock="alone", rounds=_ROUNDS)


def _cases(recipes: list[Recipe]) -> Iterator[Case]:
    for recipe in recipes:
        torch.manual_seed(0)
        with torch.device("cuda"):
            job = recipe(lambda size: size)
        yield case_of(job, "cuda")


for _subject, _recipes in SUBJECTS.items():
    row(f"jobs/{_subject}")(partial(_cases, _recipes))
