"""Sets up the candidates of a stream once, and grades them in each of the ways."""

import ctypes
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from examples.track_finder.data import Hits
from examples.track_finder.finder import index_by_tube, make_candidates
from examples.track_finder.kernels import ops, prepare
from torch_gpuops import radix_sort_pairs

from . import LIBRARIES

Grades = list[Tensor]
Way = Callable[[], Grades]

_STREAMS = 16


class Grading:
    """`joined` is the example's way. The other methods prepare a way, and return the call to time."""

    def __init__(self, hits: Hits) -> None:
        time, (tube,) = radix_sort_pairs(hits.time, [hits.tube])
        self._hits = Hits(time, tube)
        self._detector = prepare(time.device)
        self._index, self._hit_in_slot = index_by_tube(self._detector, self._hits)
        self._candidates = make_candidates(self._detector, self._index, self._hits)
        self._columns = [*self._detector, *self._index, *self._candidates]
        self.count = len(self._candidates.early)

    def joined(self) -> Grades:
        return ops.grade(self._detector, self._index, self._candidates)

    def all_tubes(self) -> Way:
        step = self._step("variants", "all_tubes", self._columns)
        return lambda: step(self.count, torch.cuda.current_stream().cuda_stream)

    def array_of_structures(self) -> Way:
        detector, hit = self._detector, self._hit_in_slot
        tubes = _records([detector.x, detector.y, detector.neighbours, detector.pivot])
        hits = _records([self._index.time, hit, self._hits.tube[hit]])
        columns = [*detector, tubes, self._index.offsets, hits, _records(self._candidates)]
        step = self._step("variants", "array_of_structures", columns)
        return lambda: step(self.count, torch.cuda.current_stream().cuda_stream)

    def host_streams(self, bunch_ns: int) -> Way:
        step = self._step("variants", "host_streams", self._columns)
        starts = self._bunch_starts(bunch_ns).cpu()
        streams = [torch.cuda.Stream() for _ in range(_STREAMS)]
        handles = torch.tensor([stream.cuda_stream for stream in streams])

        def fork_and_join() -> Grades:
            main = torch.cuda.current_stream()
            for stream in streams:
                stream.wait_stream(main)
            grades = step(starts.data_ptr(), len(starts) - 1, handles.data_ptr(), len(streams))
            for stream in streams:
                main.wait_stream(stream)
            return grades

        return fork_and_join

    def dynamic_parallelism(self, bunch_ns: int) -> Way:
        step = self._step("dynamic", "dynamic_parallelism", self._columns)
        starts = self._bunch_starts(bunch_ns)
        return lambda: step(starts.data_ptr(), len(starts) - 1, torch.cuda.current_stream().cuda_stream)

    def _bunch_starts(self, bunch_ns: int) -> Tensor:
        """The first candidate of each bunch, and at the end their number."""
        time = self._candidates.early
        edges = torch.arange(int(time[-1]) // bunch_ns + 2, device=time.device) * bunch_ns
        return torch.searchsorted(time, edges)

    def _step(self, source: str, name: str, inputs: Sequence[Tensor]) -> Callable[..., Grades]:
        """Binds a C function to its inputs and grades, which it takes as one structure of pointers."""
        function = getattr(LIBRARIES[source].load(), name)
        grades = [torch.zeros_like(column) for column in self.joined()]

        def call(*arguments: int) -> Grades:
            step = [tensor.data_ptr() for tensor in (*inputs, *grades)]
            if status := function((ctypes.c_void_p * len(step))(*step), *map(ctypes.c_int64, arguments)):
                raise RuntimeError(f"{name} failed with CUDA error {status}")
            return grades

        return call


def _records(columns: Sequence[Tensor]) -> Tensor:
    """The columns' bytes side by side, padded as a C structure is whose widest fields come first."""
    fields = [column.view(torch.uint8).view(len(column), -1) for column in columns]
    padding = -sum(field.shape[1] for field in fields) % columns[0].element_size()
    return torch.cat([*fields, fields[0].new_zeros(len(fields[0]), padding)], dim=1)
