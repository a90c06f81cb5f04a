"""The native code that our operators are timed beside. `build.py` builds each library at its first use.

- `baselines/` has the toolkit's CUB, the kernel that measures the read ceiling, and two published kernels.
- `classic/` has the textbook designs for a histogram, local entropy, a filter and a sort.
- `selection/` has the top-k of SGLang, DeepSelect, FlashInfer and a newer CUB, and FlashInfer's sampling.
- `tracks/` has other designs for one step of the track finder.
"""
