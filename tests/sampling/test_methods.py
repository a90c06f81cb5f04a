"""Every method of sampling, forced in turn, with few enough rows and calls for racecheck."""

from math import inf, nan

import pytest
import torch

from tests.other_gpus import multiprocessors
from tests.support import assert_same_bits
from tests.support.sampling import METHODS, check_sample, check_top_k_top_p
from tests.support.selection import KINDS, rows_of
from torch_gpuops import sample, top_k_top_p
from torch_gpuops._methods import forcing

every_method = pytest.mark.parametrize(
    ("device", "methods"),
    [
        pytest.param(device, methods, marks=[pytest.mark.cuda] * (device == "cuda"), id="-".join(methods))
        for device, methods in METHODS
    ],
)
LAYOUTS_BY_DTYPE = {
    torch.float32: "contiguous",
    torch.float64: "offset",
    torch.bfloat16: "every other",
    torch.float16: "offset",
}


def check_both(logits, device, settings, methods, layout="contiguous"):
    # Blocks of a cooperative launch share a row only if each row can have two multiprocessors.
    for rows in logits.split(multiprocessors() // 2 if device == "cuda" else len(logits)):
        taken = check_top_k_top_p(rows, device, settings, layout=layout, methods=methods)
        taken &= check_sample(rows, device, [(*one, 0.8) for one in settings], layout=layout, methods=methods)
        # Code for a GPU before sm_90 has no clusters.
        assert set(methods) - {"sampling.cluster"} <= taken


@every_method
@pytest.mark.parametrize("dtype", LAYOUTS_BY_DTYPE, ids=str)
def test_every_kind_of_row(device, methods, dtype):
    for length, settings in [
        (100, [(7, 0.8)]),
        (5003, [(40, 0.8), (None, 0.9), (3500, 0.999), (1500, None)]),
    ]:
        check_both(rows_of(KINDS, length, dtype), device, settings, methods, LAYOUTS_BY_DTYPE[dtype])


@every_method
@pytest.mark.parametrize("dtype", [torch.float16, torch.float64], ids=str)
def test_rows_with_few_and_with_many_logits_that_are_not_finite(device, methods, dtype):
    for length in (5, 5000):
        logits = torch.randn(8, length).to(dtype)
        logits[0], logits[1], logits[2, 3], logits[3, 1:3] = nan, -inf, -nan, inf
        logits[4, ::2], logits[5, ::3], logits[5, 1], logits[6], logits[6, 2] = inf, nan, inf, -inf, nan
        settings = [(None, 0.6), (3, 0.5), (3, None), (length // 2, None), (None, 0.0), (None, None)]
        check_both(logits, device, settings, methods)


@every_method
def test_all_methods_give_the_same_result(device, methods):
    """Flat logits put many tokens within the tolerance of p, where any change in a sum would show."""
    logits, uniform = torch.randn(3, 50_257, device=device) / 10, torch.rand(3, device=device)
    for k, p in [(None, 0.9), (20_000, 0.5), (40, 0.7)]:
        kept, tokens = top_k_top_p(logits, k, p), sample(logits, k, p, uniform=uniform)
        with forcing(*methods):
            assert_same_bits(top_k_top_p(logits, k, p), kept)
            assert sample(logits, k, p, uniform=uniform).equal(tokens)


@pytest.mark.cuda
@pytest.mark.parametrize("dtype", LAYOUTS_BY_DTYPE, ids=str)
@pytest.mark.parametrize("length", [5, 9001])
def test_a_shortlist_gives_what_a_search_of_the_row_does(dtype, length):
    odd = torch.randn(8, length).to(dtype)
    odd[0], odd[1], odd[2, 3], odd[3, 1:3], odd[4, ::2] = nan, -inf, -nan, inf, inf
    odd[5, 3:], odd[6, ::2], odd[6, 1::2] = -inf, 0.0, -0.0
    logits = torch.cat([odd, rows_of(KINDS, length, dtype)])
    settings = [(1, None), (3, 0.5), (33, None), (50, 0.9), (256, 0.999), (7, 0.0)]
    check_both(logits, "cuda", settings, ["sampling.shortlist"], LAYOUTS_BY_DTYPE[dtype])

    logits, uniform = logits.cuda(), torch.rand(len(logits), dtype=torch.float64, device="cuda")
    temperature = torch.tensor([0.0, 0.7, 1e30, nan], device="cuda").repeat(len(logits))[: len(logits)]
    for k, p in settings:
        results = []
        for method in ("sampling.shortlist", "sampling.one_block"):
            with forcing(method):
                results.append(
                    (top_k_top_p(logits, k, p), sample(logits, k, p, temperature, uniform=uniform))
                )
        for one, other in zip(*results, strict=True):
            assert_same_bits(one, other)
