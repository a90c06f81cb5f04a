"""`python -m torch_gpuops`: run a program accelerated, report on the toolchain, or manage the cache."""

import argparse
import sys
import time
from collections.abc import Callable
from typing import Any

import torch

from . import __version__
from ._accelerate import command
from ._dispatch.registry import FAMILIES
from ._jit import cache, toolchain
from ._jit.recipe import CSRC, OVERRIDES, Recipe

_LIBRARIES = [*FAMILIES, "accelerate"]


def _recipes(families: list[str], devices: list[str], architectures: tuple[str, ...]) -> list[Recipe]:
    kernels = [
        Recipe(CSRC / family, device, architectures if device == "cuda" else ())
        for device in devices
        for family in families
        if family in FAMILIES
    ]
    return [*kernels, OVERRIDES] if "accelerate" in families else kernels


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
    for recipe in _recipes(_LIBRARIES, ["cpu", "cuda"] if architectures else ["cpu"], architectures):
        library = cache.find(recipe)
        print(f"  {recipe.name:16}{library.name if library else 'builds on first use'}")


def _build(options: argparse.Namespace) -> None:
    architectures = toolchain.parse_architectures(options.arch) or toolchain.default_architectures()
    devices = options.device or (["cuda", "cpu"] if architectures else ["cpu"])

    def build_one(recipe: Recipe) -> None:
        start = time.perf_counter()
        library = cache.ensure_built(recipe)
        sys.stdout.write(f"{library} ({time.perf_counter() - start:.0f} s)\n")

    cache.for_each_in_parallel(build_one, _recipes(options.family or _LIBRARIES, devices, architectures))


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
    build.add_argument("--family", nargs="+", choices=_LIBRARIES, help="by default all")
    build.add_argument("--device", nargs="+", choices=["cpu", "cuda"], help="by default all that apply")
    build.set_defaults(run=_build)
    command.add_arguments(commands.add_parser("run", help="run a Python program under accelerate()"))
    options = parser.parse_args()
    try:
        options.run(options)
    except (toolchain.BuildError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main()
