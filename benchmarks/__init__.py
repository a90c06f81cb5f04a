"""Times each operator beside torch, CUB and the memory's ceiling. Run `python -m benchmarks --help`."""
