"""The inverse of compaction, which is the gradient of `compact` and serves torch's `masked_scatter`."""

import pytest
import torch

from tests.support import LAYOUTS, around, assert_same_bits, laid_out, random_values

# The dtype and the elements of a row. They move in units of every width, singly and in rows.
ROWS = [
    *((dtype, 1) for dtype in (torch.uint8, torch.bfloat16, torch.float32, torch.int64)),
    *((torch.uint8, 3), (torch.int16, 33), (torch.float32, 4), (torch.float32, 5), (torch.int64, 7)),
    (torch.float32, 1100),
]


def put_back(others, mask, source):
    """By indexing, which is another kernel than torch's `masked_scatter`."""
    result, positions = others.clone(), mask.nonzero()[: len(source)].unbind(1)
    result[positions] = source[: len(positions[0])]
    return result


@pytest.mark.parametrize("dtype, width", ROWS, ids=str)
@pytest.mark.parametrize("layout", ["contiguous", "offset"])
def test_rows_go_back_to_their_places(device, dtype, width, layout):
    for length, share in [
        (1, 1),
        (37, 0),
        *((length, 0.5) for length in around(512)),
        (1100, 1),
        (2100, 0.1),
    ]:
        mask, others = torch.rand(length) < share, random_values([length, width], dtype)
        source = random_values([int(mask.sum()) + 1, width], dtype)
        on_mask, on_others, on_source = (laid_out(one, layout, device) for one in (mask, others, source))
        for size in (len(source), len(source) // 2):
            found = torch.ops.gpuops._uncompact(on_source[:size], on_mask)
            assert_same_bits(found, put_back(torch.zeros_like(others), mask, source[:size]))

        output = torch.empty(length, width, dtype=dtype, device=device)
        count = torch.ops.gpuops._masked_scatter(output, on_others, on_mask, on_source)
        torch.ops.gpuops._masked_scatter(on_others, None, on_mask, on_source)
        assert count.item() == mask.sum()
        for found in (output, on_others):
            assert_same_bits(found, put_back(others, mask, source))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("stored", [(30, 1, 70), (1, 9, 1), (30, 9, 70)], ids=str)
def test_masks_that_are_views(device, layout, stored):
    mask, source = torch.rand(stored) < 0.5, torch.randn(12_000, 2)
    found = torch.ops.gpuops._uncompact(
        laid_out(source, layout, device), laid_out(mask, layout, device).expand(30, 9, 70)
    )
    assert_same_bits(found, put_back(torch.zeros(30, 9, 70, 2), mask.expand(30, 9, 70), source))


def test_one_long_row_and_any_true_byte(device):
    mask = torch.tensor([0, 128], dtype=torch.uint8, device=device).view(torch.bool)
    row = torch.randn(1, 300_001, device=device)
    assert torch.ops.gpuops._uncompact(row, mask).equal(torch.cat([torch.zeros_like(row), row]))
