"""Ships csrc/ as package data. Nothing is compiled at install time, so torch is not needed here."""

import sys
from pathlib import Path

from setuptools import find_packages, setup

PYTHON = find_packages(include=["torch_gpuops*"])
FOLDERS = sorted(path for path in Path("csrc").rglob("*") if path.is_dir())
NATIVE = [".".join(["torch_gpuops", *folder.parts]) for folder in FOLDERS]

if "editable_wheel" in sys.argv:
    # setuptools would install an import hook, which type checkers cannot follow, unless the package has a
    # folder to itself that can go on sys.path. The root is not one: it would expose tests/ and examples/.
    link = Path(".editable/torch_gpuops")
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to("../torch_gpuops", target_is_directory=True)
    setup(packages=PYTHON, package_dir={"": ".editable"})
else:
    setup(
        packages=[*PYTHON, *NATIVE],
        package_dir={"torch_gpuops": "torch_gpuops", "torch_gpuops.csrc": "csrc"},
        package_data={"": ["py.typed", "*.h", "*.cpp", "*.cuh", "*.cu"]},
    )
