"""Ships csrc/ as package data. Nothing is compiled at install time, so torch is not needed here.

`make wheel` builds the libraries first, and names their folder in TORCH_GPUOPS_SHIP, to ship them too.
"""

import os
import platform
import re
import shutil
import sys
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

PYTHON = find_packages(include=["torch_gpuops*"])
FOLDERS = sorted(path for path in Path("csrc").rglob("*") if path.is_dir())
NATIVE = [".".join(["torch_gpuops", *folder.parts]) for folder in FOLDERS]
OLDEST_GLIBC = 28  # The minor version that the wheels of torch need.
SHIP = os.environ.get("TORCH_GPUOPS_SHIP")
LIBRARIES = sorted(Path(SHIP).glob("*.so")) if SHIP else []
if SHIP and not LIBRARIES:
    sys.exit(f"TORCH_GPUOPS_SHIP must name a folder of built libraries, got {SHIP}")

# Every Python of the environment runs this line as it starts, so it does no more than read the variable.
STARTUP_LINE = (
    "import os; os.environ.get('TORCH_GPUOPS_ACCELERATE', '0') not in ('', '0') and "
    "__import__('runpy').run_path("
    "__import__('importlib.util').util.find_spec('torch_gpuops').submodule_search_locations[0]"
    " + '/_accelerate/startup/sitecustomize.py', run_name='torch_gpuops.pth')\n"
)


class BuildPackage(build_py):
    def run(self) -> None:
        package = Path(self.build_lib, "torch_gpuops")
        shutil.rmtree(package, ignore_errors=True)  # An earlier build's sources and libraries must not ship.
        super().run()
        for library in LIBRARIES:
            (package / "lib").mkdir(exist_ok=True)
            shutil.copy(library, package / "lib")
        # An editable wheel ignores the build folder, and takes what is put into its own.
        folder = self.get_finalized_command("install").install_lib if self.editable_mode else self.build_lib
        Path(folder, "torch_gpuops.pth").write_text(STARTUP_LINE)


def platform_tag() -> str:
    """The libraries use nothing of Python. They need the newest glibc whose symbols they name."""
    needed = (re.findall(rb"GLIBC_2\.(\d+)", library.read_bytes()) for library in LIBRARIES)
    glibc = max([OLDEST_GLIBC, *(int(minor) for minors in needed for minor in minors)])
    return f"manylinux_2_{glibc}_{platform.machine()}"


COMMANDS = {"build_py": BuildPackage}

if "editable_wheel" in sys.argv:
    # setuptools would install an import hook, which type checkers cannot follow, unless the package has a
    # folder to itself that can go on sys.path. The root is not one: it would expose tests/ and examples/.
    link = Path(".editable/torch_gpuops")
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to("../torch_gpuops", target_is_directory=True)
    setup(packages=PYTHON, package_dir={"": ".editable"}, cmdclass=COMMANDS)
else:
    setup(
        packages=[*PYTHON, *NATIVE],
        package_dir={"torch_gpuops": "torch_gpuops", "torch_gpuops.csrc": "csrc"},
        package_data={"": ["py.typed", "*.h", "*.cpp", "*.cuh", "*.cu"]},
        cmdclass=COMMANDS,
        options={"bdist_wheel": {"plat_name": platform_tag()}} if LIBRARIES else {},
    )
