"""Runs Python in a new process, for what can only be seen once in each."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Only a hang takes this long: the child may have to build.
TIMEOUT_SECONDS = 900


def start_python(*arguments, cwd=ROOT, **variables):
    """A variable that is None is unset. The child leads a process group, which a test may kill."""
    environment = {name: str(value) for name, value in (os.environ | variables).items() if value is not None}
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def finish(process, succeeds=True):
    """Waits for a process, checks how it ended, and returns its stdout and stderr."""
    try:
        output, errors = process.communicate(timeout=TIMEOUT_SECONDS)
    except BaseException:
        os.killpg(process.pid, signal.SIGKILL)
        raise
    assert (process.returncode == 0) == succeeds, f"exit status {process.returncode}\n{output}\n{errors}"
    return output, errors


def run_script(script, *arguments, **options):
    return finish(start_python("-c", textwrap.dedent(script), *arguments, **options))[0]
