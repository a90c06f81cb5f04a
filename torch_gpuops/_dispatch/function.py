"""The one `autograd.Function` that serves every operator whose declaration names its backward pass.

Its arguments are an `Operator`, a function that runs it, and then every argument of the schema by position.
Beside a small kernel this code is most of a training step's call, so it works on positions that the
declaration has found beforehand, and leaves all that it can to the backward pass.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._torch_private import is_forward_mode_on, primal_of, with_tangents
from .declaration import Backward, Operator
from .refusal import no_gradient, refuse

_BEFORE_ARGUMENTS = (None, None)


class Differentiated(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, operator: Operator, run: Callable[..., Any], *values: Any) -> Any:
        results = run(*values)
        _save(context, operator, values, results)
        return results

    @staticmethod
    def backward(context: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        for gradient in gradients:  # Only one result is a float.
            if gradient is not None:
                wanted = context.needs_input_grad[len(_BEFORE_ARGUMENTS) :]
                return *_BEFORE_ARGUMENTS, *_gradients(context, context.saved_tensors, gradient, wanted)
        return (None,) * len(context.needs_input_grad)

    @staticmethod
    def jvp(context: Any, *tangents: Any) -> Any:
        with with_tangents():
            tangent, count = _tangent(context, tangents[len(_BEFORE_ARGUMENTS) :]), context.result_count
        return tangent if count == 1 else (tangent, *[None] * (count - 1))


class UnderTransforms(Differentiated):
    """The same in the form that `torch.func` asks for, which takes longer to apply."""

    generate_vmap_rule = True

    @staticmethod
    def forward(operator: Operator, run: Callable[..., Any], *values: Any) -> Any:  # type: ignore[override]
        return run(*values)

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], output: Any) -> None:
        _save(context, inputs[0], inputs[len(_BEFORE_ARGUMENTS) :], output)


def _save(context: Any, operator: Operator, values: Sequence[Any], results: Any) -> None:
    """Autograd keeps the tensors that are saved. Of the others, only the shape, dtype and device stay."""
    kept = [*values, results[-1] if type(results) is tuple else results]
    saved = []
    for position in operator.saved_positions:
        saved.append(kept[position])
    rule: Any = operator.gradient
    if rule.needs_first and not rule.needs_first(*values):
        saved[0] = None
    for position in operator.tensor_positions:
        if (tensor := kept[position]) is not None:
            kept[position] = tensor.shape, tensor.dtype, tensor.device
    kept[-1] = operator
    context.call = kept
    context.save_for_backward(*saved)
    context.set_materialize_grads(False)
    if is_forward_mode_on():
        first, context.result_count = (results[0], len(results)) if type(results) is tuple else (results, 1)
        context.result_like = first.shape, first.dtype, first.device
        context.save_for_forward(*saved)


def _gradients(
    context: Any, saved: Sequence[Tensor | None], gradient: Tensor, wanted: Sequence[bool]
) -> list[Tensor | None]:
    kept = context.call
    operator, gradients = kept[-1], [None] * len(wanted)
    rule, keywords = operator.gradient, dict(zip(operator.defaults, kept))  # noqa: B905
    keywords.update(zip(rule.saves, saved))  # noqa: B905
    if rule.shared_step:
        gradient = rule.shared_step(gradient, **keywords)
    for name, position in operator.gradient_positions:
        if wanted[position]:
            keywords["shape"], keywords["dtype"], device = kept[position]
            if type(rule) is Backward:
                gradients[position] = rule.functions[name](gradient, **keywords)
            else:
                gradients[position] = refuse(gradient.detach(), operator.name, keywords["shape"]).to(device)
    return gradients  # type: ignore[return-value]


def _tangent(context: Any, tangents: Sequence[Any]) -> Tensor | None:
    """A backward pass is linear in the gradient, so its own backward pass is the forward derivative."""
    *kept, operator = context.call
    duals = {name: place for name, place in operator.gradient_positions if tangents[place] is not None}
    if duals and type(operator.gradient) is not Backward:
        raise RuntimeError(no_gradient(operator.name))
    shape, dtype, device = context.result_like
    if not (dtype.is_floating_point or dtype.is_complex):
        return None
    zeros = torch.zeros(shape, dtype=dtype, device=device)
    if not duals:
        return zeros
    # A backward pass may call the operator again. If an argument still had its tangent there, that would
    # never end.
    saved = [None if tensor is None else primal_of(tensor) for tensor in context.saved_tensors]

    def backward(gradient: Tensor) -> list[Tensor]:
        found: list[Any] = _gradients(
            context, saved, gradient, [at in duals.values() for at in range(len(kept))]
        )
        return [found[at].sum_to_size(kept[at][0]).to(kept[at][1]) for at in duals.values()]

    return torch.func.vjp(backward, zeros)[1]([tangents[at] for at in duals.values()])[0]
