"""Other published ways to run the track finder's hit association. Each gives the example's result."""

from pathlib import Path

from examples.track_finder.kernels import SOURCES

from ..build import PlainLibrary

_HERE = Path(__file__).parent
_FLAGS = ("-std=c++20", f"-I{SOURCES}")
LIBRARIES = {
    "variants": PlainLibrary(_HERE, "cuda", stem="variants", flags=_FLAGS),
    # Dynamic parallelism needs relocatable device code.
    "dynamic": PlainLibrary(_HERE, "cuda", stem="dynamic", flags=(*_FLAGS, "-rdc=true")),
}
