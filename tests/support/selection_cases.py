"""Calls of the selection operators that can be forced to take a method."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch

from tests.other_gpus import has_clusters, multiprocessors, shared_kib
from tests.support.selection import (
    check_kthvalue,
    check_quantile,
    check_quantile_elements,
    check_topk,
    rows_of,
)


# With `is_varied`, each of these also uses the operator's options, and another layout.
def topk(input, device, k, methods, is_varied):
    if not is_varied:
        return check_topk(input, device, [k], methods=methods)
    lengths = torch.randint(input.shape[1] // 2, input.shape[1] + 2, [len(input)])
    lengths[1:2] = k // 2
    options = {"lengths": lengths, "sorted": k % 2 == 0, "index_dtype": torch.int32}
    return check_topk(input.T, device, [k], 0, False, methods=methods, **options)


def kthvalue(input, device, k, methods, is_varied):
    return check_kthvalue(
        input, device, [k], layout="every other" if is_varied else "offset", methods=methods
    )


def quantile(input, device, count, methods, is_varied):
    q = [0.5, 0.99, 0, 1, *torch.rand(count).tolist()][:count]
    if input.is_floating_point():
        check_quantile_elements(input, device, q, ignore_nan=is_varied, methods=methods)
    if not is_varied:
        return check_quantile(input, device, q, methods=methods)
    options = {"mask": torch.rand(input.T.shape) < 0.8, "ignore_nan": True, "interpolation": "midpoint"}
    return check_quantile(input.T, device, torch.tensor(q), 0, methods=methods, **options)


@dataclass(frozen=True)
class Case:
    """Calls of an operator on rows of one length.

    Args:
        settings: For each call its k, or its number of quantiles.
        rows: By default one of each kind.
        beside: Further methods to force.
        wide_kib: The shared memory that the method needs for 64-bit elements. With less, another one serves.
    """

    operator: Callable
    length: int
    settings: Sequence
    rows: int | None = None
    beside: tuple[str, ...] = ()
    wide_kib: int = 64

    def run(self, device, method, dtype, kinds, is_varied):
        # Blocks share a row only if each row can have two multiprocessors.
        kinds, most = (
            list(kinds),
            multiprocessors() // 2 if device == "cuda" and not self.rows else len(kinds),
        )
        batches = [kinds[first : first + most] for first in range(0, len(kinds), most)]
        inputs = [rows_of(batch, self.length, dtype, self.rows) for batch in batches]
        methods = (method, *self.beside)
        for input, setting in itertools.product(inputs, self.settings):
            taken = self.operator(input, device, setting, methods, is_varied)
            if device == "cuda" and dtype.itemsize == 8 and shared_kib() < self.wide_kib:
                continue
            # The larger cases do not fit the 99 KiB of a GeForce that has clusters.
            if "topk.cluster_per_row" in methods and not (has_clusters() and shared_kib() >= 227):
                continue
            assert set(methods) <= taken, f"{self}, {dtype}, {setting}: forced {methods}, took {taken}"


def beside(method, *cases):
    return [replace(case, beside=(method,)) for case in cases]


def ranks(length, ks, counts, **options):
    return [Case(kthvalue, length, ks, **options), Case(quantile, length, counts, **options)]
