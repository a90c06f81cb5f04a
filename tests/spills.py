"""Reads register spills from the log of `ptxas -v`, and tells the accepted ones from the new."""

import re
import subprocess
from fnmatch import fnmatchcase
from pathlib import Path

TUNED_FOR = "sm_90"
ACCEPTED = Path(__file__).with_name("accepted_spills.txt")
REPORT = re.compile(
    r"Compiling entry function '\S+' for '(\w+)'"
    r"|Function properties for (\S+)\s+\d+ bytes stack frame, (\d+) bytes spill stores"
)


def spills_in(log):
    """The bytes that each function spills on the architecture that the kernels are tuned for."""
    spills, architecture = [], None
    for compiled_for, symbol, size in REPORT.findall(log):
        architecture = compiled_for or architecture
        if symbol and architecture == TUNED_FOR:
            spills.append((symbol, int(size)))
    if not spills:
        raise ValueError(f"the log has no report of ptxas for {TUNED_FOR}")
    symbols, sizes = zip(*spills, strict=True)
    names = subprocess.check_output(["c++filt", "--no-params"], input="\n".join(symbols), text=True)
    return list(zip(names.replace("(anonymous namespace)::", "").splitlines(), sizes, strict=True))


def new_spills(log, accepted):
    """Lines, in the form of those in `accepted`, for the spills that it does not allow."""
    limits = [line.split(maxsplit=1) for line in accepted.splitlines() if line.strip() and line[0] != "#"]

    def allowance(name):
        return max((int(most) for most, pattern in limits if fnmatchcase(name, pattern.strip())), default=0)

    return [f"{size} {name}" for name, size in sorted(set(spills_in(log))) if size > allowance(name)]
