"""An extension calls families through their api.h, with no tensors and no dispatcher."""

import torch
from numpy.testing import assert_array_equal as assert_equal


def test_an_extension_calls_two_families_and_frees_their_scratch(run):
    values, mask = torch.randint(-99, 99, [100_000]), torch.randn(100_000).relu()
    held = torch.zeros(3, dtype=torch.int64)
    sums, count = run("sums_of_kept", [values, mask, held], [60_000, ()], 100_000, 60_000, on_host=[2])
    kept = values[mask != 0]
    assert count == len(kept)
    assert_equal(sums, torch.nn.functional.pad(kept, (0, 60_000 - len(kept))).cumsum(0))
    before, within, after = held.tolist()
    assert within > before == after == 1
