"""`test_methods.py` in this folder forces the methods of sampling, each on several kinds of rows."""

from tests.support.methods import FORCED_ELSEWHERE
from tests.support.sampling import METHODS

FORCED_ELSEWHERE.update((device, method) for device, methods in METHODS for method in methods)
FORCED_ELSEWHERE.add(("cuda", "sampling.shortlist"))
