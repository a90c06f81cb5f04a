"""`accelerate` puts our kernels behind torch's own functions. `csrc/accelerate` decides each call.

Importing this package does not import torch, because `run` must leave that to the program.
"""

from .handle import Acceleration, accelerate
from .options import FUNCTIONS

__all__ = ["FUNCTIONS", "Acceleration", "accelerate"]
