"""All the rows that a device has."""

from .case import Row
from .programs import PROGRAMS
from .programs.program import Program
from .runner import all_rows


def rows_of(device: str) -> list[Row | Program]:
    """In the order in which they run and are stored."""
    return [*(row for row in all_rows() if row.device == device), *(PROGRAMS if device == "cuda" else [])]
