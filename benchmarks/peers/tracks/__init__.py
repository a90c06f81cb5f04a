"""Other published ways to run the track finder's hit association. Each gives the example's result."""

from pathlib import Path

from examples.track_finder.kernels import SOURCES

from ..build import PlainLibrary

_HERE = Path(__file__).parent
LIBRARIES = {
    "variants": PlainLibrary(_HERE / "variants.cu", ("-std=c++20",), (SOURCES,)),
    # Dynamic parallelism needs a device link, which nvcc does and `load_extension` does not.
    "dynamic": PlainLibrary(_HERE / "dynamic.cu", ("-std=c++20", "-rdc=true", "-lcudadevrt"), (SOURCES,)),
}
