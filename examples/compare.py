"""Times the operators beside torch on your own shapes: `python examples/compare.py 1000000 64x4096`."""

import argparse

import torch
from torch.utils.benchmark import Compare, Timer

import torch_gpuops

# Ours, and torch's.
STATEMENTS = {
    "histogram": ("ops.histogram(x, 100, 0, 100)", "torch.histc(x.float(), 100, 0, 100)"),
    "prefix_sum": ("ops.prefix_sum(x)", "x.cumsum(-1)"),
    "compact": ("ops.compact(x, mask)", "x[mask]"),
    "radix_sort": ("ops.radix_sort(x)", "x.sort(stable=True)"),
}
DTYPES = ["float32", "float64", "float16", "bfloat16", "int64", "int32", "int16", "uint8"]


def shape(text: str) -> list[int]:
    sizes = [int(size) for size in text.split("x")]
    if min(sizes) < 1:
        raise ValueError(text)
    return sizes


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "shapes", type=shape, nargs="*", default=[[2**20], [256, 4096]], help="such as 64x4096"
    )
    parser.add_argument("--dtype", choices=DTYPES, default="float32")
    parser.add_argument("--device", choices=["cuda", "cpu"], help="by default cuda if there is a GPU")
    options = parser.parse_args(arguments)
    device = options.device or ("cuda" if torch.cuda.is_available() else "cpu")
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("there is no GPU here")

    measurements = []
    for sizes in options.shapes:
        x = (100 * torch.rand(sizes, device=device)).to(getattr(torch, options.dtype))
        for name, statements in STATEMENTS.items():
            for library, statement in zip(("gpuops", "torch"), statements, strict=True):
                timer = Timer(
                    statement,
                    globals={"ops": torch_gpuops, "x": x, "mask": x < 50},
                    label=f"{options.dtype} on {device}",
                    sub_label=f"{name} {sizes}",
                    description=library,
                    num_threads=torch.get_num_threads(),
                )
                timer.timeit(1)  # The first call may build the kernels.
                measurements.append(timer.blocked_autorange(min_run_time=0.1))
    Compare(measurements).print()


if __name__ == "__main__":
    main()
