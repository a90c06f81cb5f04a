"""Ships csrc/ as package data. Nothing is compiled at install time, so torch is not needed here."""

from pathlib import Path

from setuptools import find_packages, setup

NATIVE = [f"torch_gpuops.csrc.{folder.name}" for folder in sorted(Path("csrc").iterdir()) if folder.is_dir()]

setup(
    packages=[*find_packages(include=["torch_gpuops*"]), *NATIVE],
    package_dir={"torch_gpuops": "torch_gpuops", "torch_gpuops.csrc": "csrc"},
    package_data={"torch_gpuops": ["py.typed"]} | dict.fromkeys(NATIVE, ["*.h", "*.cpp", "*.cuh", "*.cu"]),  # noqa: RUF024
)
