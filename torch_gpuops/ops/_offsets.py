"""The `offsets` argument of the operators on ragged rows."""

from torch import Tensor

from .._dispatch.arguments import Arguments, first_tensor


def check_offsets(operator_name: str, offsets: Tensor, arguments: Arguments) -> None:
    """Refuses what `csrc/binding/offsets.h` refuses on the CPU. It leaves shapes and dtypes to that."""
    elements = first_tensor(arguments) if arguments.get("gather") is None else arguments["gather"]
    has_length = getattr(elements, "ndim", isinstance(elements, list | tuple))  # `gather` may be a list.
    if offsets.dim() != 1 or not len(offsets) or not offsets.dtype.is_signed or not has_length:
        return
    if len(falls := (offsets[1:] < offsets[:-1]).nonzero()):
        before, after = offsets[falls[0] :][:2].tolist()
        raise ValueError(f"gpuops.{operator_name}: offsets must not fall, got {after} after {before}")
    for offset in offsets[0].item(), offsets[-1].item():
        if not 0 <= offset <= len(elements):
            raise ValueError(
                f"gpuops.{operator_name}: offsets must be from 0 to {len(elements)}, got {offset}"
            )
