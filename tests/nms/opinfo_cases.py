"""torch has no samples of torchvision's functions. `test_accelerated.py` has ours."""

from tests.support.opinfo import NO_OPINFO, Served

SERVED = [Served("nms", NO_OPINFO)]
