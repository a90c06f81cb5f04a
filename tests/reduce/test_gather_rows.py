"""`gather_rows` against numpy."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import torch_gpuops as g
from tests.support import DTYPES, INTEGERS, around, laid_out, layouts, random_bits, seeds, shapes
from tests.support.reductions import ROW_LAYOUTS, WIDTHS, draw_ids, placed, signed


def as_bytes(tensor):
    return tensor.cpu().contiguous().reshape(-1).view(torch.uint8).numpy()


def check(input, ids, case):
    """Both tensors are on the device already."""
    result = g.gather_rows(input, ids)
    assert (result.dtype, result.shape) == (input.dtype, ids.shape + input.shape[1:]), case
    assert result.is_contiguous(), case
    rows = as_bytes(input).reshape(len(input), input.shape[1:].numel() * input.element_size())
    positions = signed(ids).reshape(-1)
    is_inside = (positions >= 0) & (positions < len(rows))
    expected = np.zeros([len(positions), rows.shape[1]], np.uint8)
    expected[is_inside] = rows[positions[is_inside]]
    assert np.array_equal(as_bytes(result), expected.reshape(-1)), case


@pytest.mark.parametrize("dtype", [*DTYPES, torch.complex64, torch.complex128, torch.float8_e5m2], ids=str)
def test_every_dtype_and_width(dtype, device):
    for width in WIDTHS:
        bits = random_bits([29, width * dtype.itemsize], torch.bool if dtype == torch.bool else torch.uint8)
        check(bits.view(dtype).to(device), draw_ids("stray", 203, 29).to(device), f"width {width}")


@pytest.mark.parametrize("width", [1, 3, 4, 40, 128])
def test_lengths_around_the_edges_of_tiles(width, device):
    input = torch.randn(501, width).to(device)
    for count in [1, *around(8, 32, 256, 1024, 2048), 1_000_003 // width]:
        check(input, draw_ids("stray", count, 501).int().to(device), f"{count} ids")


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_ids_of_every_dtype(dtype, device):
    for rows in (100, 300):
        check(
            torch.randn(rows, 4).to(device), draw_ids("stray", 999, rows).to(dtype).to(device), f"{rows} rows"
        )


@pytest.mark.parametrize("layout", ROW_LAYOUTS[1:])
def test_strided_expanded_and_misaligned_input(layout, device):
    for dtype, row in itertools.product([torch.uint8, torch.float16, torch.float32], [(), (4,), (4, 16)]):
        input = placed(random_bits([50, *row], dtype), layout, device)
        check(input, placed(draw_ids("stray", 300, 50), layout, device), f"{dtype} {row}")


@given(seeds, shapes(1, 3), shapes(0, 3), st.sampled_from(DTYPES), layouts)
def test_any_shapes(device, seed, shape, shape_of_ids, dtype, layout):
    torch.manual_seed(seed)
    ids = torch.randint(-2, shape[0] + 2, shape_of_ids)
    check(laid_out(random_bits(shape, dtype), layout, device), laid_out(ids, layout, device), "")


def test_a_conjugate_view_is_resolved(device):
    input = torch.randn(5, 2, dtype=torch.complex64, device=device)
    assert torch.equal(g.gather_rows(input.conj(), [3, 1]), input[[3, 1]].conj().resolve_conj())


def test_an_int32_id_reaches_past_2_gib(device):
    # The CPU never touches the other pages, so they take no memory.
    table = torch.empty(2**21 + 1, 1024, dtype=torch.uint8, device=device)
    table[-1] = last = torch.arange(1024, device=device) % 251
    ids = torch.tensor([2**21], dtype=torch.int32, device=device)
    assert g.gather_rows(table, ids)[0].tolist() == last.tolist()
    assert g.reduce_by_key(table, ids * 0, 1, gather=ids)[0].tolist() == last.tolist()
