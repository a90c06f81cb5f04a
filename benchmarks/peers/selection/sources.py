"""Builds each `.cu` of this folder into a library, from its authors' headers and with their flags."""

import ctypes
import functools
import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from torch_gpuops import BuildError
from torch_gpuops._jit import cache, toolchain

from ..build import PlainLibrary
from .wheels import CURAND, CUTLASS, FLASHINFER, SGLANG, TVM_FFI, Wheel

_HERE = Path(__file__).parent
# torch's builder defines these macros, which take away operators that the peers use.
_RESTORED = ("HALF_OPERATORS", "HALF2_OPERATORS", "HALF_CONVERSIONS", "BFLOAT16_CONVERSIONS")
_FLAGS = (
    "--expt-relaxed-constexpr",
    *(f"-U__CUDA_NO_{feature}__" for feature in _RESTORED),
    "-Xcompiler=-fvisibility=hidden",
)
_HOPPER = "sm_90"


@dataclass(frozen=True)
class Source:
    """`is_for_hopper` says that it has its authors' settings for that GPU, and is not timed on others."""

    stem: str
    wheels: tuple[Wheel, ...]
    flags: tuple[str, ...]
    is_for_hopper: bool = False

    def recipe(self) -> PlainLibrary:
        releases = (f"-DGPUOPS_{wheel.name.upper()}_RELEASE={wheel.version}" for wheel in self.wheels)
        return PlainLibrary(
            _HERE,
            "cuda",
            (_HOPPER,) if self.is_for_hopper else toolchain.default_architectures(),
            stem=self.stem,
            flags=(*self.flags, *_FLAGS, *releases),
            released_headers=tuple(folder for wheel in self.wheels for folder in wheel.include_folders()),
        )


_FLASHINFERS_FLAGS = ("-std=c++17", "-DNDEBUG", "-use_fast_math", f"-I{_HERE}")
_SGLANGS_FLAGS = ("-std=c++20", "-DSGL_CUDA_ARCH=900", "-DSGL_TOPK_MODE=1")  # The mode that is exact.
_DEEP_SELECTS_FLAGS = (
    *("-std=c++20", "--expt-extended-lambda", "--use_fast_math"),
    "--ftz=false",  # It counts with subnormal floats.
    "-Xptxas=--register-usage-level=10",
)
SOURCES = (
    Source("sglang_topk", (SGLANG, TVM_FFI), _SGLANGS_FLAGS, is_for_hopper=True),
    Source("sglang_topk_bfloat16", (SGLANG, TVM_FFI), _SGLANGS_FLAGS, is_for_hopper=True),
    Source("deep_select", (SGLANG, CUTLASS), _DEEP_SELECTS_FLAGS, is_for_hopper=True),
    Source("flashinfer_sampling", (FLASHINFER, CURAND), _FLASHINFERS_FLAGS),
    *(
        Source(stem, (FLASHINFER,), _FLASHINFERS_FLAGS)
        for stem in (
            *("flashinfer_top_p", "flashinfer_radix", "flashinfer_filtered", "flashinfer_clusters"),
            *("cub_topk", "cub_batched_topk"),
        )
    ),
)


@functools.cache
def libraries() -> dict[str, ctypes.CDLL | None]:
    """Maps each source's name to its library, or to None if the build fails.

    A source is missing if it is for another GPU, or if its headers cannot be had. A library that is in the
    cache needs no headers.
    """
    is_hopper = _HOPPER in toolchain.default_architectures()
    sources = [source for source in SOURCES if is_hopper or not source.is_for_hopper]
    unbuilt = [source for source in sources if not cache.find(source.recipe())]
    for wheel in dict.fromkeys(wheel for source in unbuilt for wheel in source.wheels):
        if not wheel.fetch():
            lost = [source for source in unbuilt if wheel in source.wheels]
            sources = [source for source in sources if source not in lost]
            warnings.warn(
                f"selection is timed without {', '.join(source.stem for source in lost)}: "
                f"their headers are not in {wheel.folder}. Unpack the wheel of {wheel.project} "
                f"{wheel.version}, and set {wheel.variable} to its folder.",
                stacklevel=2,
            )
    with ThreadPoolExecutor(int(os.environ.get("MAX_JOBS") or os.cpu_count() or 1)) as pool:
        return dict(zip((source.stem for source in sources), pool.map(_load, sources), strict=True))


def _load(source: Source) -> ctypes.CDLL | None:
    recipe = source.recipe()
    try:
        return recipe.load(recipe.architectures)
    except (BuildError, OSError) as error:
        warnings.warn(str(error), stacklevel=2)
        return None
