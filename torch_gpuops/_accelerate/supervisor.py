"""Runs a program as a child, so that `run` can print its report however the program ends.

A signal handler inside the program would not do. The program could see it or replace it, and Python would
run it only once the current kernel had returned.
"""

import ctypes
import os
import resource
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

_FORWARDED = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2}
_FROM_KEYBOARD = {signal.SIGINT, signal.SIGQUIT}
_SET_PARENT_DEATH_SIGNAL = 1  # PR_SET_PDEATHSIG


def supervise(start: Callable[[], NoReturn]) -> int:
    """Calls `start` in a child, and passes signals on to it. Returns its exit code, or minus its signal."""
    awaited = _FORWARDED | {signal.SIGCHLD}
    on_child_exit = signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If it is ignored, the status is lost.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    if (child := os.fork()) == 0:
        # SIGKILL cannot be passed on.
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL))
        signal.signal(signal.SIGCHLD, on_child_exit)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        start()
    while True:
        received = signal.sigwaitinfo(awaited)
        if received.si_signo == signal.SIGCHLD:
            ended, status = os.waitpid(child, os.WNOHANG)
            if ended:
                return os.waitstatus_to_exitcode(status)
        elif received.si_code <= 0 or received.si_signo not in _FROM_KEYBOARD:
            os.kill(child, received.si_signo)  # The terminal sends its own signals to the child as well.


def exit_with(status: int) -> NoReturn:
    """Ends this process as the child ended."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core of ours would overwrite the program's.
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {-status})
        signal.raise_signal(-status)
    sys.exit(status if status >= 0 else 128 - status)  # A container's first process survives its own signal.
