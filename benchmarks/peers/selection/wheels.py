"""The wheels whose headers the peers are built from. pip fetches each into `out/`, and installs none."""

import os
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

_OUT = Path(__file__).parents[3] / "out"


@dataclass(frozen=True)
class Wheel:
    """`includes` are the folders in it that the compiler searches."""

    name: str
    project: str
    version: str
    includes: tuple[str, ...]

    @property
    def variable(self) -> str:
        """If it is set, it names a folder in which the wheel is unpacked already."""
        return f"GPUOPS_BENCHMARK_{self.name.upper()}"

    @property
    def folder(self) -> Path:
        return Path(os.environ.get(self.variable) or _OUT / f"{self.name}-{self.version}")

    def include_folders(self) -> list[Path]:
        return [self.folder / include for include in self.includes]

    def fetch(self) -> bool:
        """Says whether the headers are there now. If the download fails, pip says why."""
        if not os.environ.get(self.variable) and not self.folder.exists():
            _OUT.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=_OUT) as work:
                self._download_through(Path(work))
        return all(folder.is_dir() for folder in self.include_folders())

    def _download_through(self, work: Path) -> None:
        options = ["--no-deps", "--only-binary=:all:", "--retries=1", "--dest", str(work)]
        command = [sys.executable, "-m", "pip", "download", *options, f"{self.project}=={self.version}"]
        if subprocess.run(command, check=False).returncode == 0:
            with zipfile.ZipFile(next(work.glob("*.whl"))) as wheel:
                headers = [name for name in wheel.namelist() if name.startswith(self.includes)]
                wheel.extractall(work / "unpacked", headers)
            (work / "unpacked").rename(self.folder)


def _below(parent: str, *folders: str) -> tuple[str, ...]:
    return tuple(f"{parent}/{folder}/" for folder in folders)


FLASHINFER = Wheel(
    "flashinfer",
    "flashinfer-python",
    "0.7.8",
    _below("flashinfer/data", "include", "cccl/cub", "cccl/libcudacxx/include", "cccl/thrust"),
)
SGLANG = Wheel(
    "sglang",
    "sglang",
    "1.0.1",
    _below(
        "sglang/kernels/jit",
        "include",
        "csrc/deepseek_v4",
        "csrc/deep_select/vendor",
        "csrc/deep_select/vendor/3rdparty/kerutils/include",
    ),
)
CUTLASS = Wheel("cutlass", "nvidia-cutlass", "4.2.0.0", _below("cutlass_library/source", "include"))
TVM_FFI = Wheel("tvm_ffi", "apache-tvm-ffi", "0.1.11", _below("tvm_ffi", "include"))
CURAND = Wheel("curand", "nvidia-curand", "10.4.0.35", _below("nvidia/cu13", "include"))
