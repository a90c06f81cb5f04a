"""Checks of unique and unique_consecutive against numpy."""

import numpy as np
import torch

from tests.support import (
    as_numpy,
    assert_same_bits,
    bits_of,
    laid_out,
    random_bits,
    random_values,
)
from torch_gpuops import unique, unique_consecutive

ALL = {"return_inverse": True, "return_counts": True, "return_index": True}
METHODS = ["unique.sort", "unique.any_table", "unique.hash_table"]
WIDTHS = [torch.uint8, torch.float16, torch.int32, torch.float64]


def by_definition(input, dim, is_consecutive, equal_nan):
    """The inverse, the counts and the first positions."""
    slices = input.reshape(-1, 1) if dim is None or input.dim() == 0 else input.movedim(dim, 0)[..., None]
    columns = as_numpy(slices.flatten(1)).T
    length = columns.shape[1]
    order = np.arange(length) if is_consecutive or columns.size == 0 else np.lexsort(columns[::-1])
    earlier, later = columns[:, order[:-1]], columns[:, order[1:]]
    is_same = (earlier == later) | (equal_nan & (earlier != earlier) & (later != later))
    is_head = np.append(True, ~is_same.all(0))[:length]
    inverse = np.empty(length, np.int64)
    inverse[order] = np.cumsum(is_head) - 1
    return [torch.from_numpy(array) for array in (inverse, np.bincount(inverse), order[is_head])]


def padded(tensor, dim, size, fill):
    if size is None:
        return tensor
    shape = [*tensor.shape]
    shape[dim] = size
    padding = bits_of(torch.full(shape, fill, dtype=tensor.dtype))
    return torch.cat([bits_of(tensor), padding], dim).narrow(dim, 0, size).view(tensor.dtype)


def check(
    input,
    device,
    dim=None,
    *,
    function=unique,
    sizes=(None,),
    layout="contiguous",
    wanted=ALL,
    equal_nan=True,
):
    inverse, counts, index = by_definition(input, dim, function is unique_consecutive, equal_nan)
    source, along = (input.reshape(-1), 0) if dim is None or input.dim() == 0 else (input, dim)
    values = bits_of(source).index_select(along, index).view(input.dtype)
    on_device = laid_out(input, layout, device)
    for size in sizes:
        result = function(on_device, dim, **wanted, equal_nan=equal_nan, size=size, fill=1)
        assert_same_bits(result.count, torch.tensor(len(index)))
        assert_same_bits(result.values, padded(values, along, size, 1))
        expected = {
            "inverse": inverse.view(input.shape) if dim is None else inverse,
            "counts": padded(counts, 0, size, 0),
            "index": padded(index, 0, size, -1),
        }
        for name, tensor in expected.items():
            if wanted.get(f"return_{name}"):
                assert_same_bits(getattr(result, name), tensor)
            else:
                assert getattr(result, name) is None


def drawn_from(pool, length):
    return bits_of(pool)[torch.randint(len(pool), [length])].view(pool.dtype)


def check_kinds_of_keys(device, length):
    for dtype in WIDTHS:
        for keys in (random_values([length], dtype), drawn_from(random_bits([length // 9], dtype), length)):
            check(keys, device, sizes=(None, 50, length))
            check(keys, device, sizes=(None, 50), wanted={"return_counts": True})
            runs = bits_of(keys).repeat_interleave(torch.randint(4, [length])).view(dtype)
            check(runs, device, function=unique_consecutive, sizes=(None, 50))


def check_kinds_of_slices(device, length):
    for pool in (
        random_values([length // 3, 3], torch.int16),
        random_values([length // 3, 70], torch.float32, 1).round(),
    ):
        pool[:, :-4] = pool[:1, :-4]
        check(drawn_from(pool, length), device, 0, sizes=(None, length))
