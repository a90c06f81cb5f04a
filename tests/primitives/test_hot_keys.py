"""The cache of hot keys, and the table of sums that is built on it."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal as assert_equal

from tests.support.probes import on_a_gpu


def slots_and_owners(run, keys, slots, is_hashed):
    """The slot of each key, and the key of each slot. Both are -1 where there is none."""
    slot_of_key, tags = run("hot_keys", [keys], [len(keys), slots], len(keys), slots, int(is_hashed))
    return slot_of_key, tags - 1


@on_a_gpu
@pytest.mark.parametrize(("slots", "is_hashed"), [(4, True), (100, True), (128, False)])
def test_a_key_has_its_slot_every_time_or_never(run, slots, is_hashed):
    distinct = torch.cat([torch.tensor([0, 2**32 - 2]), torch.randint(2**32 - 1, [300])])
    keys = distinct[torch.randint(len(distinct), [5_000])]
    slot_of_key, owners = slots_and_owners(run, keys, slots, is_hashed)
    slot_of_owner = {key: slot for slot, key in enumerate(owners.tolist()) if key >= 0}
    assert slot_of_key.tolist() == [slot_of_owner.get(key, -1) for key in keys.tolist()]
    assert len(slot_of_owner) > slots / 2


@on_a_gpu
def test_dense_keys_never_collide_by_their_low_bits(run):
    keys = torch.randperm(128).repeat(9)
    assert_equal(slots_and_owners(run, keys, 128, is_hashed=False)[0], keys)


@on_a_gpu
def test_keys_of_one_stride_spread_by_their_hash(run):
    _, owners = slots_and_owners(run, torch.arange(64) * 1024, 256, is_hashed=True)
    assert (owners >= 0).sum() > 32  # By their low bits, they would all share one slot.


@on_a_gpu
@pytest.mark.parametrize(("bins", "copies"), [(1, 1), (1_000, 1), (1_000, 4), (100, 32), (100_000, 0)])
@pytest.mark.parametrize("count_type", ["uint32", "uint64", "double"])
def test_a_table_sums_skewed_bins(run, count_type, bins, copies):
    """The amounts are small integers, so their sums are exact in float32 too."""
    ids = (bins ** torch.rand(30_001)).long().sub(1).clamp(0, bins - 1)
    amounts = torch.randint(9, ids.shape)
    dtype = torch.float32 if count_type == "double" else torch.int64
    (sums,) = run(f"table_of_{count_type}", [ids, amounts], [bins], len(ids), bins, copies, dtype=dtype)
    assert_equal(sums, np.bincount(ids, amounts, bins))
