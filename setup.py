"""Ships csrc/ as package data. Nothing is compiled at install time, so torch is not needed here."""

import sys
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

PYTHON = find_packages(include=["torch_gpuops*"])
FOLDERS = sorted(path for path in Path("csrc").rglob("*") if path.is_dir())
NATIVE = [".".join(["torch_gpuops", *folder.parts]) for folder in FOLDERS]

# Every Python of the environment runs this line as it starts, so it does no more than read the variable.
STARTUP_LINE = (
    "import os; os.environ.get('TORCH_GPUOPS_ACCELERATE', '0') not in ('', '0') and "
    "__import__('runpy').run_path("
    "__import__('importlib.util').util.find_spec('torch_gpuops').submodule_search_locations[0]"
    " + '/_accelerate/startup/sitecustomize.py', run_name='torch_gpuops.pth')\n"
)


class BuildWithStartupLine(build_py):
    def run(self) -> None:
        super().run()
        # An editable wheel ignores the build folder, and takes what is put into its own.
        folder = self.get_finalized_command("install").install_lib if self.editable_mode else self.build_lib
        Path(folder, "torch_gpuops.pth").write_text(STARTUP_LINE)


COMMANDS = {"build_py": BuildWithStartupLine}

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
    )
