"""The graph networks again, under `torch.compile`, which is the best that torch has for them."""

import functools
import os
from collections.abc import Callable
from typing import Any

import torch

from . import graphs, recommenders
from .program import Size, Step, program

# With graph breaks, one function is compiled for each layer, way and mode.
_MOST_COMPILATIONS = 64


def _compiled_each_way(function: Callable[..., Any], backend: str) -> Callable[..., Any]:
    """Code stays as it was compiled, so the calls with and without `accelerate` each get their own.

    Shapes are static. Otherwise the way that came second would start with what the first learned about them.
    """
    compile_graph = torch._dynamo.lookup_backend(backend)
    plain, accelerated = (
        torch.compile(function, backend=functools.partial(compile_graph), dynamic=False) for _ in range(2)
    )

    @torch._dynamo.config.patch(recompile_limit=_MOST_COMPILATIONS)
    def call(*arguments: Any) -> Any:
        is_accelerated = os.environ.get("TORCH_GPUOPS_ACCELERATE", "0") != "0"  # `accelerate` sets it.
        return (accelerated if is_accelerated else plain)(*arguments)

    return call


def _with_compiled(method: str, step: Step, size: Size) -> Step:
    (model,) = step.modules
    # Inductor takes minutes over these on a CPU, so the toy is only traced.
    setattr(model, method, _compiled_each_way(getattr(model, method), size("inductor", "eager")))
    return step


@program("train the GCN, compiled", "torch_geometric")
def gcn_compiled(size: Size) -> Step:
    step = graphs.gcn.setup(size)
    step.run()  # Its layers cache their normalised edges, and would otherwise be compiled twice.
    return _with_compiled("forward", step, size)


@program("train the GAT, compiled", "torch_geometric")
def gat_compiled(size: Size) -> Step:
    return _with_compiled("forward", graphs.gat.setup(size), size)


@program("train LightGCN, with its propagation compiled", "torch_geometric")
def lightgcn_compiled(size: Size) -> Step:
    return _with_compiled("get_embedding", recommenders.lightgcn.setup(size), size)
