"""`python -m torch_gpuops`: report on the toolchain, build ahead of time, or clear the cache."""

import argparse
import sys
import time
from collections.abc import Callable
from multiprocessing.pool import ThreadPool
from typing import Any

import torch

from . import __version__
from ._jit import cache, toolchain
from ._jit.recipe import CSRC, Recipe
from ._registry import FAMILIES


def _recipes(families: list[str], devices: list[str], architectures: tuple[str, ...]) -> list[Recipe]:
    return [
        Recipe(CSRC / family, device, architectures if device == "cuda" else ())
        for device in devices
        for family in families
    ]


def _describe(find: Callable[[], object]) -> str:
    try:
        return str(find())
    except toolchain.BuildError as error:
        return f"missing. {error}"


def _nvcc() -> str:
    toolkit = toolchain.find_cuda()
    others = list(toolchain.nvcc_candidates())
    chosen = next(candidate for candidate in others if candidate.toolkit)
    others.remove(chosen)
    lines = [f"{toolkit.nvcc} (CUDA {toolkit.version} in {toolkit.home}), from {chosen.place}", *others]
    return "\n  ".join(map(str, lines))


def _name_of(gpu: Any) -> str:
    return gpu.name if torch.version.hip else f"{gpu.name} (sm_{gpu.major}{gpu.minor})"


def _info(_: argparse.Namespace) -> None:
    gpus = [torch.cuda.get_device_properties(index) for index in range(torch.cuda.device_count())]
    report = {
        "torch_gpuops": __version__,
        "torch": torch.__version__,
        "C++ compiler": _describe(toolchain.find_cxx),
        "nvcc": _describe(_nvcc),
        "GPU": ", ".join(map(_name_of, gpus)) or "none",
        "cache": cache.directory(),
    }
    for title, text in report.items():
        print(f"{title:16}{text}".replace("\n", "\n" + " " * 16))
    architectures = toolchain.default_architectures()
    for recipe in _recipes(list(FAMILIES), ["cpu", "cuda"] if architectures else ["cpu"], architectures):
        library = cache.find(recipe)
        print(f"  {recipe.name:16}{library.name if library else 'builds on first use'}")


def _build(options: argparse.Namespace) -> None:
    architectures = toolchain.parse_architectures(options.arch) or toolchain.default_architectures()
    devices = options.device or (["cuda", "cpu"] if architectures else ["cpu"])

    def build_one(recipe: Recipe) -> None:
        start = time.perf_counter()
        library = cache.ensure_built(recipe)
        sys.stdout.write(f"{library} ({time.perf_counter() - start:.0f} s)\n")

    # Each build runs several compilers itself. Unlike an executor's threads, these do not hold up Ctrl-C.
    with ThreadPool(max(toolchain.core_count() // 2, 2)) as pool:
        pool.map(build_one, _recipes(options.family or list(FAMILIES), devices, architectures), chunksize=1)


def _clear(_: argparse.Namespace) -> None:
    cache.clear()
    print(f"cleared {cache.directory()}")


def _main() -> None:
    parser = argparse.ArgumentParser(prog="python -m torch_gpuops", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="command")
    commands.add_parser("info", help="show the toolchain, the GPUs and the cache").set_defaults(run=_info)
    commands.add_parser("clear", help="delete the cached libraries").set_defaults(run=_clear)
    build = commands.add_parser("build", help="fill the cache now; needs no GPU")
    build.add_argument("--arch", nargs="+", default=[], help="such as 80 90; by default the visible GPUs")
    build.add_argument("--family", nargs="+", choices=list(FAMILIES), help="by default all")
    build.add_argument("--device", nargs="+", choices=["cpu", "cuda"], help="by default all that apply")
    build.set_defaults(run=_build)
    options = parser.parse_args()
    try:
        options.run(options)
    except (toolchain.BuildError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main()
