"""The native code that our operators are timed beside. `build.py` builds each library at its first use.

- `baselines/` has the toolkit's CUB, the kernel that measures the read ceiling, and two published kernels.
- `classic/` has the textbook designs for a histogram, local entropy, a filter and a sort.
- `selection/` has FlashInfer's top-k and top-p, and the top-k of a newer CUB.
- `tracks/` has other designs for one step of the track finder.
"""
