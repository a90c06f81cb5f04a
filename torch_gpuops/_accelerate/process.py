"""What is turned on in this process: the options of its own handles, and those that it has inherited."""

import os
import sys
import threading
import time

from . import children
from .options import Options
from .report import Report
from .tally import Address, Reading, Tally

_requests: list["Request"] = []
_inherited: list[Options] = []
_attached: list[Address] = []
_own_tally: Tally | None = None
_lock = threading.RLock()  # A handle's finaliser may run while this thread holds it.


def _forget_lock_holder() -> None:
    global _lock
    _lock = threading.RLock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_lock_holder)


class Request:
    """One call of `accelerate`. It outlives its handle."""

    def __init__(self, options: Options) -> None:
        from . import native  # It imports torch and the builder.

        native.prepare(options)
        with _lock:
            self.options, self._tally = options, _tally_of_this_process()
            self._at_start = self._tally.read()
            self._at_end: Reading | None = None
            _requests.append(self)
            _apply()

    def end(self) -> None:
        with _lock:
            if self in _requests:
                _requests.remove(self)
                _apply()
                self._at_end = self._tally.read()

    def give_way(self) -> None:
        """Leaves it to a later request with the same options, if there is one, to keep them on."""
        with _lock:
            later = _requests[_requests.index(self) + 1 :] if self in _requests else []
            if any(request.options == self.options for request in later):
                _requests.remove(self)

    def report(self) -> Report:
        return Report(self.options, (self._at_end or self._tally.read()).since(self._at_start))


def end_all() -> None:
    with _lock:
        if _inherited:
            _inherited.clear()
            _apply()
        for request in list(_requests):
            request.end()


def follow_environment() -> None:
    """Turns on what the variable asks for. The startup file calls this once torch has been imported."""
    text, start = os.environ.get(children.VARIABLE, ""), time.perf_counter()
    if children.is_published(text):
        return
    inheritance = _parse(text)
    if not inheritance.wanted and not _inherited and not _requests:
        return
    from .._jit.toolchain import BuildError
    from . import native

    try:
        for options in () if inheritance.is_prepared else inheritance.wanted:
            if "cpu" not in options.devices and not native.has_gpu():
                sys.stderr.write("torch_gpuops: --device cuda accelerates nothing, as torch sees no GPU\n")
            native.prepare(options)
        switches = native.switches()
    except BuildError as error:
        sys.exit(str(error))  # A traceback would blame the program's `import torch`.
    with _lock:
        _attached.extend(
            [tally for tally in inheritance.tallies if tally not in _attached and switches.attach(tally)]
        )
        _inherited[:] = inheritance.wanted
        os.environ.pop(children.VARIABLE, None)  # Once all is undone, it must not come back.
        _apply()
        if not inheritance.is_prepared:
            switches.add_startup(time.perf_counter() - start)


def _parse(text: str) -> children.Inheritance:
    if text.startswith("["):
        return children.Inheritance.decode(text)
    from . import flags

    wanted = [] if text in ("", "0") else [flags.parse("" if text == "1" else text, children.VARIABLE)]
    return children.Inheritance(wanted, tallies=[], is_prepared=False)


def _tally_of_this_process() -> Tally:
    """A forked child starts a tally of its own, so that its handles do not count its relatives' calls."""
    from . import native

    global _own_tally
    if _own_tally is None or _own_tally.owner != os.getpid():
        tally = Tally()
        if not native.switches().attach(tally.address):
            raise OSError(f"accelerate could not map its counters, at {tally.address.path}")
        _own_tally = tally
        _attached.append(tally.address)
    return _own_tally


def _apply() -> None:
    from . import native

    wanted: list[Options] = []
    for options in [*_inherited, *(request.options for request in list(_requests))]:
        if options not in wanted:
            wanted.append(options)
    native.switches().set(wanted)
    children.publish(children.Inheritance(wanted, _attached, is_prepared=True))
