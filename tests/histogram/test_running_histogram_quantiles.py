"""RunningHistogram.quantile, against numpy's quantiles of all that the module has seen."""

import pickle

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support import DTYPES, as_numpy, random_bits, seeds
from tests.support.running_histograms import LEVELS, after, check_quantiles, check_sketch
from torch_gpuops.nn import RunningHistogram


def test_contiguous_rows(device):
    check_sketch(device)


@pytest.mark.parametrize("outlier", [1e6, -1e6, 3e38, 1e300])
@pytest.mark.parametrize("is_first", [False, True])
def test_one_outlier_leaves_the_quantiles_alone(device, outlier, is_first):
    batches = [torch.rand(20_001).sqrt(), torch.tensor([outlier], dtype=torch.float64)]
    check_quantiles(after(batches[::-1] if is_first else batches, device), batches)


@given(
    seeds, st.sampled_from([2, 2048]), st.sampled_from([None, 30]), st.integers(-30, 30), st.integers(-30, 30)
)
def test_two_populations_of_any_scales(device, seed, bins, octaves, first, second):
    torch.manual_seed(seed)
    batches = [torch.rand(701) * 10.0**first, -torch.randn(300).relu() * 10.0**second]
    check_quantiles(after(batches, device, bins, octaves=octaves), batches)


@pytest.mark.parametrize("dtype", DTYPES)
def test_random_bits_of_every_dtype(device, dtype):
    values = random_bits([5001], dtype if dtype != torch.float64 else torch.float32).to(dtype)
    check_quantiles(after([values], device), [values])


def test_every_bucket_of_an_octave_is_narrow_enough(device):
    values = torch.cat([1 + torch.arange(8192) / 8192, torch.tensor([1e9])])
    for signed in (values, -values):
        check_quantiles(after([signed], device), [signed], np.linspace(0, 1, 9001))
    for level in range(64, 128):  # All of a bucket's values are at one point.
        batches = [torch.full([50], level), torch.tensor([-(10**9), 10**9])]
        check_quantiles(after(batches, device), batches, [0.03, 0.97])


@pytest.mark.parametrize("is_garbage_first", [False, True])
def test_outliers_of_every_size_take_no_page_from_the_bulk(device, is_garbage_first):
    """Each of the 100 channels has 64 pages, and its garbage lies in about 130 octaves."""
    garbage, bulk = random_bits([150, 100], torch.float32), torch.randn(4001, 100).exp()
    batches = [garbage, *bulk.chunk(3)] if is_garbage_first else [*bulk.chunk(3), garbage]
    check_quantiles(after(batches, device, 32, 100), batches, np.linspace(0.1, 0.9, 17))


def test_an_octave_without_a_page_still_holds_its_quantiles(device):
    values = torch.rand(5001) * 100
    results = as_numpy(after([values, torch.tensor([1e9])], device, octaves=2).quantile(LEVELS[1:-1]))
    expected = np.quantile([*values.tolist(), 1e9], LEVELS[1:-1], method="inverted_cdf")
    np.testing.assert_allclose(np.log2(results), np.log2(expected), atol=1)
    np.testing.assert_allclose(results[expected > 32], expected[expected > 32], rtol=0.01)


def test_smooth_data_is_interpolated_far_more_closely(device):
    values = torch.special.ndtri((torch.arange(100_000, dtype=torch.float64) + 0.5) / 100_000)
    levels = torch.tensor([0.01, 0.1, 0.25, 0.4, 0.75, 0.99], dtype=torch.float64)
    for batches in ([values], [values, torch.tensor([-1e9, 1e9])]):
        results = after(batches, device).quantile(levels).cpu()
        torch.testing.assert_close(results, torch.special.ndtri(levels), rtol=1e-3, atol=0)


def test_zeros_are_exact(device):
    assert after([torch.randn(999).relu(), torch.tensor([-1e9])], device).quantile(0.25) == 0


def test_quantiles_compile(device):
    running = after([torch.rand(999), torch.tensor([1e9])], device)
    compiled = torch.compile(lambda: running.quantile([0.1, 0.5]), fullgraph=True, backend="aot_eager")
    assert torch.equal(compiled(), running.quantile([0.1, 0.5]))


def without_sketch(running):
    """The module as format version 2 kept it."""
    for name in ("pages", "octave_counts", "page_numbers", "inherited"):
        delattr(running, name)
    return running


def through_state_dict(old):
    running = RunningHistogram(old.bins, old.channels).to(old.counts.device)
    running(torch.randn(5, old.channels, device=old.counts.device))  # Loading must replace these counts.
    running.load_state_dict(old.state_dict(), strict=True)
    return running


@pytest.mark.parametrize("migrate", [through_state_dict, lambda old: pickle.loads(pickle.dumps(old))])
@pytest.mark.parametrize("channels", [5, 70])
def test_a_state_without_a_sketch_gets_one_from_its_bins(device, migrate, channels):
    values = torch.rand(2001, channels) + 1
    values[:, 1:5] = torch.stack(
        [-values[:, 1], values[:, 2] * 0, values[:, 3] * 0 + 3, values[:, 4] * np.nan], 1
    )
    old = without_sketch(after([values], device, 2048, channels))
    running = migrate(old)
    assert torch.equal(running.counts, old.counts)
    assert torch.equal(running.pages.sum((1, 2)), old.counts.sum(1))
    assert running.quantile(0.5).isnan().tolist() == [channel == 4 for channel in range(channels)]
    later = torch.cat([torch.rand(99, channels) + 4, torch.full([1, channels], 1e12)])
    running(later.to(device))
    check_quantiles(running, [values, later])


def test_an_old_state_of_another_shape_is_refused():
    with pytest.raises(RuntimeError, match="size mismatch for counts"):
        RunningHistogram(8).load_state_dict(without_sketch(RunningHistogram(16)).state_dict())
