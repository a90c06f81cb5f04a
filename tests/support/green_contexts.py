"""The two ways to run on a part of a GPU: on a green context's stream, or with that context current."""

import contextlib
import functools
import warnings

import pytest
import torch
from torch.cuda.green_contexts import GreenContext

SMS = 8


# The context is never destroyed, since torch's allocator keeps memory for its streams.
@functools.cache
def _context_and_stream():
    torch.zeros(1, device="cuda")  # A green context needs the primary one.
    context = GreenContext.create(num_sms=SMS, device_id=0)
    return context, context.Stream()


@contextlib.contextmanager
def on_green_stream():
    _, stream = _context_and_stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        yield stream
    stream.synchronize()


@contextlib.contextmanager
def with_green_context_current():
    context, _ = _context_and_stream()
    torch.cuda.synchronize()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*GreenContext", FutureWarning)  # Newer torch prefers the stream.
        context.set_context()
        try:
            yield
            torch.cuda.current_stream().synchronize()
        finally:
            context.pop_context()


each_way_into_a_green_context = pytest.mark.parametrize(
    "in_green_context", [on_green_stream, with_green_context_current], ids=["by stream", "current"]
)
