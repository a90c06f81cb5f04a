"""Ships csrc/ as package data. Nothing is compiled at install time, so torch is not needed here."""

from pathlib import Path

from setuptools import find_packages, setup

FOLDERS = sorted(path for path in Path("csrc").rglob("*") if path.is_dir())
NATIVE = [".".join(["torch_gpuops", *folder.parts]) for folder in FOLDERS]

setup(
    packages=[*find_packages(include=["torch_gpuops*"]), *NATIVE],
    package_dir={"torch_gpuops": "torch_gpuops", "torch_gpuops.csrc": "csrc"},
    package_data={"torch_gpuops": ["py.typed"]} | dict.fromkeys(NATIVE, ["*.h", "*.cpp", "*.cuh", "*.cu"]),  # noqa: RUF024
)
