"""The `offsets` argument of the operators on ragged rows."""

from torch import Tensor


def check_offsets(operator_name: str, offsets: Tensor, elements: Tensor) -> None:
    """Refuses what `csrc/binding/offsets.h` refuses on the CPU. It leaves shapes and dtypes to that."""
    if offsets.dim() != 1 or not len(offsets) or not offsets.dtype.is_signed or not elements.dim():
        return
    if len(falls := (offsets[1:] < offsets[:-1]).nonzero()):
        before, after = offsets[falls[0] :][:2].tolist()
        raise ValueError(f"gpuops.{operator_name}: offsets must not fall, got {after} after {before}")
    for offset in offsets[0].item(), offsets[-1].item():
        if not 0 <= offset <= len(elements):
            raise ValueError(
                f"gpuops.{operator_name}: offsets must be from 0 to {len(elements)}, got {offset}"
            )
