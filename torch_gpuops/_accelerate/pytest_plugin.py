"""`pytest -p torch_gpuops` runs a test suite accelerated, and ends with the table of its calls."""

from typing import Any

from . import flags
from .handle import Acceleration
from .process import Request

_handles: dict[Any, Acceleration] = {}


def pytest_addoption(parser: Any) -> None:
    text = 'flags of `python -m torch_gpuops run`, as in --gpuops="--no-thresholds --skip cumsum"'
    parser.addoption("--gpuops", default="", metavar="FLAGS", help=text)


def pytest_configure(config: Any) -> None:
    import pytest

    from .._jit.toolchain import BuildError

    options = flags.parse(config.getoption("gpuops"), "--gpuops", may_profile=True)
    try:
        _handles[config] = Acceleration(Request(options))
    except BuildError as error:
        raise pytest.UsageError(str(error)) from None
    config.add_cleanup(lambda: _handles.pop(config).undo())


def pytest_terminal_summary(terminalreporter: Any, config: Any) -> None:
    terminalreporter.section("torch_gpuops")
    terminalreporter.write_line(str(_handles[config]))
