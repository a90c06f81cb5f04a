"""`test_methods.py` in this folder forces the methods of selection, each on several kinds of rows."""

from tests.support import (
    selection_methods,
)
from tests.support.methods import FORCED_ELSEWHERE

FORCED_ELSEWHERE.update(selection_methods.METHODS)
FORCED_ELSEWHERE.add(("cuda", "kth.thread_per_row"))  # In test_tiny_rows.py.
