"""Ten thousand mixed calls on four streams, beside a matrix product."""

import random

import pytest
import torch

from tests.operators import LARGE, SAMPLES, SMALL, tensors_in
from tests.support import bits_of

ROUNDS, CALLS_A_ROUND, STREAMS = 10, 1000, 4


@pytest.mark.cuda
def test_mixed_calls_stay_right_and_hold_no_memory():
    calls = [(sample, sample.arguments("cuda", side)) for sample in SAMPLES for side in (SMALL, 150, LARGE)]
    expected = [tensors_in(sample(arguments)) for sample, arguments in calls]
    matrix = torch.randn(2048, 2048, device="cuda")
    busy_stream, *streams = (torch.cuda.Stream() for _ in range(1 + STREAMS))
    # Results are compared on the GPU, so that the host does not drain the streams between calls.
    wrong = torch.zeros(STREAMS, len(calls), dtype=torch.bool, device="cuda")
    torch.cuda.synchronize()

    def check(stream, index):
        sample, arguments = calls[index]
        with torch.cuda.stream(streams[stream]):
            for result, wanted in zip(tensors_in(sample(arguments)), expected[index], strict=True):
                assert result.shape == wanted.shape, str(sample)
                wrong[stream, index].logical_or_((bits_of(result) != bits_of(wanted)).any())

    chooser = random.Random(0)
    held = []
    for _ in range(ROUNDS):
        for step in range(CALLS_A_ROUND):
            if step % STREAMS == 0:
                with torch.cuda.stream(busy_stream):
                    matrix @ matrix
            check(step % STREAMS, chooser.randrange(len(calls)))
        torch.cuda.synchronize()
        held.append(torch.cuda.memory_allocated())

    assert [str(calls[index][0]) for index in wrong.any(0).nonzero().flatten().tolist()] == []
    assert held[-1] <= held[0]
