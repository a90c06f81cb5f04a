"""What the Makefile hands to Python."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from tests.support.processes import ROOT

PATHS = ["a$b.jpg", 'my photo\'s "best".jpg', "$(shell touch ran)`touch ran`;*#%:\\.jpg", "-x,y).jpg"]


def python_arguments(folder, *arguments, **variables):
    (folder / "echo.py").write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    python = f"PYTHON={shlex.quote(sys.executable)} echo.py"
    command = ["make", "--silent", "--no-print-directory", "--file", ROOT / "Makefile", python, *arguments]
    printed = subprocess.check_output(command, cwd=folder, env=os.environ | variables)
    assert [path.name for path in folder.iterdir()] == ["echo.py"]
    return json.loads(printed)


@pytest.mark.parametrize("path", PATHS)
def test_the_demo_takes_any_path_as_text(tmp_path, path):
    expected = ["-m", "examples.quickstart", "--", path]
    assert python_arguments(tmp_path, "demo", f"PHOTO={path}") == expected
    assert python_arguments(tmp_path, "demo", PHOTO=path) == expected


def test_the_demo_needs_no_photo(tmp_path):
    assert python_arguments(tmp_path, "demo") == ["-m", "examples.quickstart"]
