"""The hash table into which a whole grid inserts."""

import pytest
import torch

from tests.support.probes import on_a_gpu


def insert_and_find(run, keys, sought, size, bits):
    """Each key's slot, whether it was new, and the slot of each key sought. No slot is -1."""
    lengths = [len(keys), len(keys), len(sought)]
    return [
        result.tolist() for result in run("hash_table", [keys, sought], lengths, *lengths[1:], size, bits)
    ]


def distinct_keys(count, bits):
    """None is 0. The wide ones differ only in their upper halves."""
    return (torch.randperm(100 * count)[:count] + 1) << bits - 32


@on_a_gpu
@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("distinct", [1, 7, 3_001])
def test_each_key_gets_one_slot_and_is_found_there(run, bits, distinct):
    sought = distinct_keys(2 * distinct, bits)
    keys = sought[torch.randint(distinct, [20_001])]
    slots, are_new, found = insert_and_find(run, keys, sought, 3 * distinct, bits)
    slot_of = dict(zip(keys.tolist(), slots, strict=True))
    assert slots == [slot_of[key] for key in keys.tolist()]
    assert len(set(slots)) == len(slot_of) and 0 <= min(slots) <= max(slots) < 3 * distinct
    assert sorted(keys[torch.tensor(are_new).bool()].tolist()) == sorted(slot_of)
    assert found == [slot_of.get(key, -1) for key in sought.tolist()]


@on_a_gpu
def test_zero_has_the_slot_after_the_last(run):
    zeros = torch.zeros(40, dtype=torch.int64)
    assert insert_and_find(run, zeros, zeros, 5, 32) == [[5] * 40, [0] * 40, [5] * 40]


@on_a_gpu
def test_a_full_table_gives_up(run):
    keys = distinct_keys(1_000, 32)
    slots, _, found = insert_and_find(run, keys, keys, 50, 32)
    assert sorted(slots) == [-1] * 950 + list(range(50))
    assert found == slots
