"""Runs a script or a module in this process, as `python` would have.

`runpy.run_path` would not do: once the script's last line has run, it takes `__main__` away from the threads
and exit handlers that are left.
"""

import builtins
import pkgutil
import runpy
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType, TracebackType

# What `python -m` itself calls.
_run_as_main = runpy._run_module_as_main  # type: ignore[attr-defined]


def run(command: list[str], is_module: bool) -> None:
    """`command` is the script or module, and then its arguments."""
    sys.argv = command
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    path = Path(command[0]).absolute()
    # `python -m` has put the working folder first on the path, unless it was told not to.
    has_safe_path = sys.flags.isolated or getattr(sys.flags, "safe_path", False)
    try:
        if is_module:
            _run_as_main(command[0])
        elif pkgutil.get_importer(str(path)):  # A folder or a zip file.
            sys.path[: 0 if has_safe_path else 1] = [str(path)]
            _run_as_main("__main__", alter_argv=False)
        else:
            if not has_safe_path:
                sys.path[0] = str(path.resolve().parent)
            vars(main).update(
                __file__=str(path), __cached__=None, __loader__=SourceFileLoader("__main__", str(path))
            )
            exec(compile(_read(path), path, "exec", dont_inherit=True), vars(main))
    except BaseException as error:
        assert error.__traceback__
        _report_from(error.__traceback__.tb_next)
        raise


def _read(script: Path) -> bytes:
    try:
        return script.read_bytes()
    except OSError as error:
        sys.stderr.write(
            f"{sys.executable}: can't open file '{script}': [Errno {error.errno}] {error.strerror}\n"
        )
        sys.exit(2)


def _report_from(start: TracebackType | None) -> None:
    """Python prints the exception and sets the exit status as ever, but without the frames above `start`."""
    hook = sys.excepthook
    sys.excepthook = lambda kind, error, _: hook(kind, error.with_traceback(start), start)
