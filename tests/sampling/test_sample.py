"""sample, exactly against float64 with given uniform numbers, and statistically with a seeded generator."""

from math import inf, log, nan

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support import FLOATS, layouts, seeds, shapes
from tests.support.sampling import check_sample
from tests.support.selection import KINDS, rows_of
from torch_gpuops import sample, top_k_top_p

every_float = pytest.mark.parametrize("dtype", FLOATS, ids=str)
LAST_UNIFORM = 1 - 2**-53


def tokens_of(logits, uniforms, **settings):
    uniform = torch.tensor(uniforms, dtype=torch.float64, device=logits.device)
    return sample(logits.expand(len(uniforms), -1), uniform=uniform, **settings).tolist()


@given(seeds, st.sampled_from(FLOATS), shapes(max_dims=3, longest=4), layouts, st.data())
def test_any_shape_dtype_and_layout(device, seed, dtype, rows, layout, data):
    torch.manual_seed(seed)
    length = data.draw(st.integers(1, 300))
    logits = (torch.randn(*rows, length) * data.draw(st.sampled_from([0.01, 1, 30]))).to(dtype)
    sizes = [data.draw(st.sampled_from([[], rows, [*rows, 1], rows[1:]])) for _ in range(3)]
    k, p = torch.randint(-2, length + 3, sizes[0]), (torch.rand(sizes[1]) * 1.2 - 0.1).relu()
    temperature = (torch.rand(sizes[2]) * 3 - 0.3).relu()
    settings = [(k, p, temperature), (k, None, None), (None, p, temperature), (None, None, None)]
    check_sample(logits, device, settings, layout=layout)


@given(seeds, st.sampled_from(FLOATS), st.sampled_from(list(KINDS)), layouts)
def test_long_rows_of_any_length(device, seed, dtype, kind, layout):
    torch.manual_seed(seed)
    length = int(2 ** (8 + 8 * torch.rand(())))
    k, p, temperature = int(length ** torch.rand(())), torch.rand(()).item(), 30 ** torch.randn(()).item()
    logits = rows_of([kind], length, dtype, 1 + seed % 3)
    check_sample(
        logits, device, [(k, p, temperature), (None, p, temperature), (None, None, 1)], layout=layout
    )


@every_float
def test_the_token_is_the_first_whose_running_mass_exceeds_the_uniform(device, dtype):
    logits = torch.tensor([0, 0.125, 0.5, 0, 0.125, 0.25, 0]).log().to(device, dtype)
    assert tokens_of(logits, [0, 0.12, 0.13, 0.62, 0.63, 0.76, LAST_UNIFORM]) == [1, 1, 2, 2, 4, 5, 5]
    assert tokens_of(logits, [0, 0.66, 0.67, LAST_UNIFORM], k=2) == [2, 2, 5, 5]
    assert tokens_of(logits, [0, 0.15, 0.72], p=0.8) == [1, 2, 5]
    assert tokens_of(torch.ones(4, dtype=dtype, device=device), [0, 0.25, 0.5, 0.75]) == [0, 1, 2, 3]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_it_draws_from_just_what_top_k_top_p_keeps(device, dtype):
    """Flat logits put many tokens within the tolerance of p. They fall, so the last draw is the edge."""
    logits = (torch.randn(4, 50_257) / 8).sort(descending=True).values.to(device, dtype)
    for k, p in [(None, 0.9), (20_000, 0.5), (40, 0.7), (9000, None)]:
        last_kept = top_k_top_p(logits * 2, k, p).isfinite().sum(-1) - 1
        assert sample(logits, k, p, 0.5, uniform=LAST_UNIFORM).equal(last_kept)


@every_float
def test_temperatures_at_the_edges(device, dtype):
    logits = torch.tensor([-inf, 1, 3, 2, 3, -inf], dtype=dtype, device=device)
    uniforms = [0, 0.3, 0.6, LAST_UNIFORM]
    assert tokens_of(logits, uniforms, temperature=0) == [2, 2, 2, 2]
    assert tokens_of(logits, uniforms, temperature=1e-320) == [2, 2, 4, 4]
    assert tokens_of(logits, uniforms, temperature=inf) == [1, 2, 3, 4]
    assert tokens_of(logits, uniforms, temperature=inf, k=3) == [2, 2, 3, 4]


@pytest.mark.cuda
def test_bad_numbers_on_the_gpu_give_a_kept_token():
    logits = torch.tensor([-inf, 1, 3, 2, -inf], device="cuda")
    assert tokens_of(logits, [-1, nan, 1, inf]) == [1, 1, 3, 3]
    assert tokens_of(logits, [0, 0], temperature=torch.tensor([-1, nan], device="cuda")) == [2, 2]


@every_float
def test_logits_that_are_not_finite(device, dtype):
    def tokens(*values):
        return tokens_of(torch.tensor(values, dtype=dtype, device=device), [0, LAST_UNIFORM])

    assert tokens(1e4, inf, 2e4, inf, -3e4) == [1, 3]
    assert tokens(inf, nan, 5, -nan, inf) == [1, 3]
    assert tokens(-inf, -6e4, -inf) == [1, 1]
    assert tokens(-inf, -inf) == [0, 0]


def test_late_tokens_of_a_long_row_are_drawn(device):
    """A running sum in float32 would stall in the first half, which has three quarters of the mass."""
    half = 2**23
    logits = torch.zeros(2 * half, device=device)
    logits[:half] = log(3)
    shares = [token / half for token in tokens_of(logits, [0.375, 0.7499, 0.7501, 0.875])]
    assert shares == pytest.approx([0.5, 0.7499 / 0.75, 1.0004, 1.5], abs=1e-5)


@pytest.mark.parametrize(("k", "p", "temperature"), [(None, None, None), (12, 0.9, 0.7), (None, 0.6, 2.0)])
def test_draws_follow_the_softmax(device, k, p, temperature):
    logits, draws = torch.linspace(-2, 2, 30)[torch.randperm(30)], 40_000
    falling, order = (logits.double() / (temperature or 1)).topk(k or 30)
    masses = falling.softmax(-1)
    masses *= masses.cumsum(-1) - masses < (p or 1)
    expected = torch.zeros(30).double().scatter(0, order, draws * masses / masses.sum())

    generator = torch.Generator(device).manual_seed(7)
    tokens = sample(logits.to(device).expand(draws, -1), k, p, temperature, generator=generator)
    counts = tokens.bincount(minlength=30).cpu()
    assert (counts > 0).equal(expected > 0)
    # Chi-squared exceeds this less than once in a million, with up to 29 degrees of freedom.
    assert ((counts - expected) ** 2 / expected).nansum() < 81


def test_a_seed_repeats_the_draws_and_the_next_call_does_not(device):
    logits = torch.zeros(64, 1000, device=device)
    for where in {device, "cpu"}:
        generator = torch.Generator(where).manual_seed(3)
        first, second = sample(logits, generator=generator), sample(logits, generator=generator)
        assert sample(logits, generator=generator.manual_seed(3)).equal(first)
        assert not second.equal(first)
    torch.manual_seed(3)
    first = sample(logits)
    torch.manual_seed(3)
    assert sample(logits).equal(first)
    with pytest.raises(ValueError, match="generator must be None if uniform is given"):
        sample(logits, generator=generator, uniform=0.5)
    with pytest.raises(TypeError, match=r"generator must be a torch\.Generator or None, got int"):
        sample(logits, generator=42)


@pytest.mark.cuda
@pytest.mark.parametrize("length", [300, 131_072, 2**21])
def test_a_graph_draws_afresh_and_follows_its_tensors(length):
    logits, k = torch.randn(4, length, device="cuda"), torch.full([4], 50, device="cuda")
    sample(logits, k, 0.99, 2.0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        tokens = sample(logits, k, 0.99, 2.0)
    draws = torch.stack([graph.replay() or tokens.clone() for _ in range(20)], 1)
    assert top_k_top_p(logits, k).gather(1, draws).isfinite().all()
    assert all(len(row.unique()) > 5 for row in draws)
    logits.neg_(), k.fill_(1), graph.replay()
    assert tokens.equal(logits.argmax(-1))


@pytest.mark.cuda
def test_it_allocates_nothing_as_large_as_the_logits():
    logits = torch.randn(64, 2, 50_257, device="cuda")[:, -1]
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    sample(logits, p=0.9)
    assert torch.cuda.max_memory_allocated() - before < logits.nbytes // 4


def test_logits_that_need_a_gradient_and_0_dim_and_empty_ones(device):
    assert sample(torch.tensor([0.0, 99.0], device=device, requires_grad=True)).tolist() == 1
    assert sample(torch.tensor(2.0, device=device)).tolist() == 0
    assert sample(torch.empty(0, 5, device=device)).shape == (0,)
