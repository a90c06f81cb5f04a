"""Finds the files that sources include by reading them, since a warm cache has no compiler to ask.

Where only a preprocessor could tell, it errs towards too many files, which at worst costs a build.
Headers that the compiler finds by itself, such as the system's, CUDA's and torch's, are left out.
"""

import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path

# The name is empty if a macro gives it.
_INCLUDE = re.compile(rb'#[ \t]*(?:include(?:_next)?|import|embed)\b[ \t]*(?:["<]([^">\n]+))?')
_DEFINED_NAME = re.compile(rb'#[ \t]*define[ \t]+\w+[ \t]+["<]([^">\n]+)')
_CUDA_ONLY_LINES = re.compile(
    rb"\n#[ \t]*if(?:def|[ \t]+defined)[ \t(]+(?:GPUOPS_CUDA|__CUDACC__)[ \t)]*(?://.*)?\r?(?=\n)"
    rb"(?:\n(?![ \t]*#[ \t]*(?:if|el|endif)).*)*"
)
_HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".inc", ".inl")


def read_with_includes(
    sources: Sequence[Path],
    search_path: Sequence[Path],
    own_folder: Path,
    shared_folders: Sequence[Path],
    is_cuda: bool,
) -> list[tuple[str, bytes]]:
    """The name and content of the sources and of all that they include, in an order that no path affects.

    A name that is not on the search path stands for any file of that name below `own_folder`. A name that a
    macro gives stands for every header there and in `shared_folders`.
    """
    own_files = _files_below(own_folder)
    header_suffixes = (*_HEADER_SUFFIXES, ".cuh") if is_cuda else _HEADER_SUFFIXES
    real_folder = functools.cache(os.path.realpath)

    @functools.cache
    def files_named(name: str, includer_folder: str) -> list[str]:
        if not name:
            return [
                path for path in own_files + _files_below(*shared_folders) if path.endswith(header_suffixes)
            ]
        places = [f"{folder}/{name}" for folder in (includer_folder, *search_path)]
        found = list(filter(os.path.isfile, [name] if os.path.isabs(name) else places))
        ending = "/" + os.path.basename(name)
        return found or [path for path in own_files if path.endswith(ending)]

    contents: dict[tuple[str, str], bytes] = {}
    pending = list(map(str, sources))
    for path in pending:
        folder, name = os.path.split(path)
        folder = real_folder(folder)
        if (folder, name) in contents:
            continue
        with open(path, "rb") as file:
            contents[folder, name] = text = file.read()
        if not is_cuda:
            text = _CUDA_ONLY_LINES.sub(b"", b"\n" + text)
        for included in _INCLUDE.findall(text) + _DEFINED_NAME.findall(text):
            pending += files_named(os.fsdecode(included), folder)
    return [(name, content) for (_, name), content in contents.items()]


def _files_below(*folders: Path) -> list[str]:
    paths = (
        f"{parent}/{name}" for folder in folders for parent, _, names in os.walk(folder) for name in names
    )
    return sorted(filter(os.path.isfile, paths))
