"""`python -m torch_gpuops`: run a program accelerated, report on the toolchain, or manage the cache."""

import argparse
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from . import __version__
from ._accelerate import command
from ._dispatch.registry import FAMILIES
from ._jit import cache, toolchain
from ._jit.recipe import OVERRIDES, SHIPPED, Recipe, family_recipes

_LIBRARIES = [*FAMILIES, "accelerate"]


def _recipes(families: list[str], devices: list[str], architectures: tuple[str, ...]) -> list[list[Recipe]]:
    """Each inner list is built at one go."""
    groups = [
        family_recipes(family, device, architectures)
        for device in devices
        for family in families
        if family in FAMILIES
    ]
    return [*groups, [OVERRIDES]] if "accelerate" in families else groups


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
    for group in _recipes(_LIBRARIES, ["cpu", "cuda"] if architectures else ["cpu"], architectures):
        for recipe in group:
            print(f"  {recipe.name:24}{_state_of(cache.find(recipe))}")


def _state_of(library: Path | None) -> str:
    if library is None:
        return "builds on first use"
    return f"{library.name}, from the wheel" if library.parent == SHIPPED else library.name


def _build(options: argparse.Namespace) -> None:
    architectures = toolchain.parse_architectures(options.arch) or toolchain.default_architectures()
    devices = options.device or (["cuda", "cpu"] if architectures else ["cpu"])

    if options.copy_to:
        options.copy_to.mkdir(parents=True, exist_ok=True)

    def build_one(group: list[Recipe]) -> None:
        start = time.perf_counter()
        for library in cache.ensure_built(*group, exactly=bool(options.copy_to)):
            if options.copy_to and not options.copy_to.samefile(library.parent):
                shutil.copy(library, options.copy_to)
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
    build.add_argument("--copy-to", type=Path, metavar="FOLDER", help="also copy just these libraries there")
    build.set_defaults(run=_build)
    command.add_arguments(commands.add_parser("run", help="run a Python program under accelerate()"))
    options = parser.parse_args()
    try:
        options.run(options)
    except (toolchain.BuildError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main()
