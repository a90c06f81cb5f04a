"""The table's entries for `torch_gpuops.ops.image`."""

from math import inf, nan

import torch

from tests.operators.entry import Entry, photo, quarters, shape_of, zeros


def batch(side, dtype=torch.float32):
    return torch.rand(2, *shape_of(side)).to(dtype)


def hounsfield(side):
    return torch.randint(-1024, 3072, shape_of(side), dtype=torch.int16)


def eye():
    return torch.rand(3, 3, 5)


def one_level(arguments, result):
    return 1 / 255 if result.is_floating_point() else 1


BAD_LEVELS = [
    ("min", [0.5, -32769], "a whole number from -32768 to 32767"),
    ("min", [400, 401], "less than max"),
    ("max", [nan, inf], "finite"),
]

# fmt: off
ENTRIES = [
    Entry(
        "rgb_to_grayscale",
        samples={
            "batch": lambda n: {"image": batch(n, torch.float16)},
        },
        bad_arguments=[("image", [zeros(2, 4, 4)], "1, 3 or 4 channels")],
        device_tolerance=one_level,
    ),
    Entry(
        "gaussian_blur",
        samples={
            "photo": lambda n: {"image": photo(n), "kernel_size": (5, 3), "sigma": [1.5]},
            "volume": lambda n: {"image": photo(n), "kernel_size": (5, 3, 3), "padding_mode": "constant"},
        },
        bad_arguments=[
            ("kernel_size", [0, 4, -3, 32769], "odd and from 1 to 32767"),
            ("sigma", [0.0, -1.0, nan], "positive"),
            ("padding_mode", ["zeros"], "replicate or constant"),
        ],
        device_tolerance=one_level,
    ),
    Entry(
        "gaussian_blur.tensor_sigma",
        samples={
            "host": lambda n: {"image": batch(n), "kernel_size": (3, 5), "sigma": quarters(2, 2)},
            "batch": lambda n: {"image": batch(n), "kernel_size": (5, 3), "sigma": quarters(2, 2)},
        },
        bad_arguments=[
            ("sigma", [zeros(3), zeros(3, 2), zeros(1, 2, 2)], r"broadcast to \[2, 2\]"),
            ("kernel_size", [0, 4], "odd and from 1 to 32767"),
        ],
        on_host={"host": ("sigma",)},
        device_tolerance=one_level,
    ),
    Entry(
        "equalize",
        samples={
            "masked": lambda n: {"image": photo(n), "mask": quarters(n, n + 2) > 0.25},
            "hounsfield": lambda n: {"image": hounsfield(n), "min": -1000, "max": 400},
            "batch": lambda n: {"image": batch(n)},
        },
        bad_arguments=[
            ("image", [zeros(4)], r"\[\.\.\., C, H, W\]"),
            ("image", [zeros(1, 4, 4, dtype=torch.bool)], "float16, bfloat16"),
            ("image", [zeros(1, 1, 2**29 + 1)], r"at most 2\^29"),
            *BAD_LEVELS,
        ],
        device_tolerance=one_level,
    ),
    Entry(
        "clahe",
        samples={
            "hounsfield": lambda n: {"image": hounsfield(n), "grid": 2, "min": -1000, "max": 400, "bins": 64},
            "photo": lambda n: {"image": photo(n), "clip_limit": 3.0, "grid": (2, 3)},
        },
        bad_arguments=[
            ("clip_limit", [-1.0, nan], "positive"),
            ("grid", [0, 1025], "from 1 to 1024"),
            ("bins", [1, 4097], "from 2 to 4096"),
            *BAD_LEVELS,
        ],
        device_tolerance=one_level,
    ),
    Entry(
        "tone_map",
        samples={
            "batch": lambda n: {"image": batch(n) * 50, "bins": 64},
        },
        bad_arguments=[("bins", [0, 2**20 + 1], "from 1 to 1048576")],
        device_tolerance=one_level,
    ),
    Entry(
        "match_template",
        samples={
            "photo": lambda n: {"image": photo(n), "template": eye()},
        },
        bad_arguments=[
            ("template", [zeros(3, 3), zeros(1, 3, 3)], r"\[3, h, w\]"),
            ("template", [zeros(3, 0, 3), zeros(3, 1025, 1)], "from 1 to 1024"),
        ],
        device_tolerance=one_level,
    ),
    Entry(
        "remove_red_eye",
        samples={
            "photo": lambda n: {
                "image": photo(n), "template": eye(), "candidates": 3, "radius": 1, "min_score": 0.001},
        },
        bad_arguments=[
            ("candidates", [-1], "at least 0"),
            ("radius", [-1], "at least 0"),
            ("min_score", [nan], "a number"),
        ],
        device_tolerance=one_level,
    ),
]
# fmt: on
