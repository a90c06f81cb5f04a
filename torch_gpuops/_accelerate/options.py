"""What can be asked of `accelerate`."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

# This name stands for all that is rewritten in compiled code.
COMPILED = "compiled"

# The families whose kernels each function may call. The first is the one that it usually needs.
FUNCTIONS = {
    "sort": ["sort"],
    "argsort": ["sort"],
    "msort": ["sort"],
    "topk": ["select", "sort"],
    "kthvalue": ["select", "sort"],
    "median": ["select", "sort"],
    "nanmedian": ["select", "sort"],
    "quantile": ["select", "sort"],
    "nanquantile": ["select", "sort"],
    "cumsum": ["scan"],
    "cumprod": ["cumulative"],
    "cummax": ["cumulative"],
    "cummin": ["cumulative"],
    "logcumsumexp": ["cumulative"],
    "searchsorted": ["search"],
    "bucketize": ["search"],
    "isin": ["search"],
    "nonzero": ["compact"],
    "masked_select": ["compact"],
    "x[mask]": ["compact", "reduce"],
    "masked_scatter": ["compact"],
    "unique": ["unique", "sort"],
    "unique_consecutive": ["unique"],
    "bincount": ["histogram"],
    "histc": ["histogram"],
    "histogram": ["histogram"],
    "repeat_interleave": ["compact"],
    "nms": ["nms", "sort"],
    "x[ids]": ["reduce"],
    "index_select": ["reduce"],
    "gather": ["reduce"],
    "index_add": ["reduce", "sort"],
    "index_reduce": ["reduce", "sort"],
    "scatter_add": ["reduce", "sort"],
    "scatter_reduce": ["reduce", "sort"],
    "index_put": ["reduce", "sort", "compact"],
    "segment_reduce": ["reduce"],
    "embedding_backward": ["reduce", "sort"],
    "embedding_bag_backward": ["reduce", "sort"],
    COMPILED: ["reduce", "sort"],
}
DEVICES = ("cpu", "cuda")


class Options(NamedTuple):
    """The arguments of `accelerate`, once they are checked."""

    devices: Sequence[str]
    functions: Sequence[str]
    profile: bool
    thresholds: bool
    build_first: bool


def device_types(devices: object) -> list[str]:
    """Takes one device or several, each a string or a `torch.device`. "cuda:1" stands for all GPUs."""
    return _names("devices", [name.partition(":")[0] for name in _listed(devices)], DEVICES)


def chosen_functions(only: str | Iterable[str] | None, skip: str | Iterable[str]) -> list[str]:
    skipped = _names("skip", _listed(skip), FUNCTIONS)
    chosen = _names("only", _listed(FUNCTIONS if only is None else only), FUNCTIONS)
    return [function for function in chosen if function not in skipped]


def _listed(given: object) -> list[str]:
    return list(map(str, given if isinstance(given, Iterable) and not isinstance(given, str) else [given]))


def _names(argument: str, names: list[str], known: Collection[str]) -> list[str]:
    for name in names:
        if name not in known:
            raise ValueError(f"accelerate: {argument} must name some of {', '.join(known)}, got {name!r}")
    return [name for name in known if name in names]
