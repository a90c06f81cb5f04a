"""Every method of every operator, forced on a small input, known to be reached, and checked by an oracle."""

import re

import pytest
import torch

import torch_gpuops
from tests.other_gpus import shared_kib
from tests.support.families import modules_named
from tests.support.methods import BOTH, CASES, CPU, CUDA, FORCED_ELSEWHERE, SHARED_KIB_NEEDED
from tests.support.processes import ROOT, finish, start_python
from torch_gpuops._methods import forcing

modules_named("method_cases")  # Importing them fills CASES.


def as_parameters(device, method, beside, check):
    marks = [pytest.mark.cuda] if device == "cuda" else []
    return pytest.param(device, method, beside, check, marks=marks, id=f"{device}-{method}-{check.__name__}")


@pytest.mark.parametrize(("device", "method", "beside", "check"), [as_parameters(*case) for case in CASES])
def test_a_forced_method_is_reached_and_right(device, method, beside, check):
    with forcing(method, *beside) as taken:
        check(device)
    needed = max(SHARED_KIB_NEEDED.get(name, 0) for name in (method, *beside, check.__name__))
    assert (method in taken) == (device == "cpu" or shared_kib() >= needed)


def methods_in_the_sources():
    for path in (ROOT / "csrc").rglob("*.*"):
        is_cpu = path.name.startswith("cpu") or path.parent.name in ("cpu", "host")
        devices = CUDA if path.suffix in (".cu", ".cuh") else CPU if is_cpu else BOTH
        code = re.sub(r"//.*|#include.*", "", path.read_text())
        for method in re.findall(r'"([a-z_]+(?:\.[a-z_]+)+)"', re.sub(r"\.impl\(.*", "", code)):
            yield from ((device, method) for device in devices)


def test_every_method_has_a_case():
    forced = {(device, method) for device, method, *_ in CASES}
    assert set(methods_in_the_sources()) == forced | FORCED_ELSEWHERE


def test_forcing_ends_with_its_block():
    keys = torch.randn(10)
    with forcing() as outer:
        with forcing("sort.by_digits") as inner:
            torch_gpuops.radix_sort(keys)
        torch_gpuops.radix_sort(keys)
    torch_gpuops.radix_sort(keys)
    assert (inner, outer) == (["sort.by_digits"], ["sort.compare_all"])


def test_a_variable_prints_the_methods_chosen():
    script = "import torch, torch_gpuops; torch_gpuops.radix_sort(torch.randn(10))"
    for value, is_printed in [("1", True), (None, False)]:
        _, errors = finish(start_python("-c", script, TORCH_GPUOPS_SHOW_METHODS=value))
        assert ("torch_gpuops: sort.compare_all\n" in errors) == is_printed
