"""The table's entries for `torch_gpuops.ops.sampling`."""

import torch

from tests.operators.entry import Entry, quarters, zeros


def steep_logits(side):
    """Masses 1/2, 1/4 and so on, in any order: no running mass is near a p that the samples use."""
    return torch.rand(3, side, side + 2).argsort(-1) * -0.6931472


# fmt: off
ENTRIES = [
    Entry(
        "top_k_top_p",
        samples={
            "on the host": lambda n: {
                "logits": steep_logits(n).bfloat16(), "k": torch.tensor(5), "p": torch.tensor([0.6])},
            "by row": lambda n: {
                "logits": steep_logits(n), "k": torch.randint(0, 6, (3, n)),
                "p": quarters(3, n, 1) / 2 - 0.02},
        },
        bad_arguments=[
            ("logits", [zeros(3, dtype=torch.int32)], "float16, bfloat16, float32 or float64"),
            ("k", [zeros(), zeros(dtype=torch.bool), 0.5], "an integer type"),
            ("k", [zeros(3, dtype=torch.int64)], "broadcast to"),
            ("p", [[0.5, 0.5], zeros(3, 10, 12), zeros(1, 1, 1, 1)], "broadcast to"),
        ],
        without_gradient=("p",),
        on_host={"on the host": ("k", "p")},
    ),
    Entry(
        "sample",
        samples={
            "on the host": lambda n: {
                "logits": steep_logits(n).bfloat16(), "uniform": torch.tensor(0.3), "k": torch.tensor(5),
                "p": torch.tensor(0.9), "temperature": torch.tensor([2.0])},
            "by row": lambda n: {
                "logits": steep_logits(n), "uniform": quarters(3, n).double() / 2 - 0.11,
                "k": torch.randint(0, 6, (3, n)), "p": quarters(3, n, 1) / 2 - 0.02,
                "temperature": torch.randint(2, (n,)).float()},
        },
        bad_arguments=[
            ("logits", [zeros(3, dtype=torch.int32)], "float16, bfloat16, float32 or float64"),
            ("logits", [zeros(3, 0)], "at least one token"),
            ("uniform", [-0.1, 1.0, float("nan")], "at least 0 and below 1"),
            ("uniform", [zeros(2)], "broadcast to"),
            ("k", [zeros(), 0.5], "an integer type"),
            ("temperature", [-1.0, float("nan")], "at least 0"),
            ("temperature", [zeros(3, 10, 12)], "broadcast to"),
        ],
        on_host={"on the host": ("uniform", "k", "p", "temperature")},
    ),
]
# fmt: on
