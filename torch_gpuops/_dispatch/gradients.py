"""Gives the typed functions their gradients, from the `gradient` of an operator's declaration.

`torch.ops.gpuops` stays free of autograd. A call that needs a gradient goes through one `autograd.Function`,
which serves every operator. A tracer would either refuse that function, or look inside it and lose the
gradient. So tracers record the operator's twin in `torch.ops.gpuops_autograd`, whose kernel is
`call_with_gradient`.
"""

import itertools
import sys
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .._torch_private import are_transforms_active, is_forward_mode_on, requires_grad_at_any_level
from .arguments import Arguments, named_tensors
from .declaration import Backward, Composite, Operator, Undefined

TRACED_NAMESPACE = "gpuops_autograd"


def call_with_gradient(operator: Operator, /, *args: Any, **kwargs: Any) -> Any:
    """Calls the operator, with a gradient if any argument needs one."""
    rule, given = operator.gradient, dict(zip(operator.defaults, args, strict=False), **kwargs)
    if rule is None or not any(name in rule.of and is_tracked(one) for name, one in named_tensors(given)):
        return operator.overload(*args, **kwargs)
    sharding = sys.modules.get(f"{__package__}.sharding")
    if sharding and sharding.has_dtensor(given):
        return sharding.run_with_gradient(operator, operator.defaults | given)
    return differentiate(operator, given)


def differentiate(operator: Operator, given: Arguments) -> Any:
    """Some argument in `given`, which this takes over, needs a gradient. None is a DTensor."""
    rule: Any = operator.gradient
    if type(rule) is Composite:
        return rule.function(**operator.defaults | given)
    names = [name for name in operator.all_tensors if given.get(name) is not None]
    tensors = [given.pop(name) for name in names]
    function = _UnderTransforms if are_transforms_active() else _Differentiated
    return function.apply(_Call(operator, rule, names, given), *tensors)


def without_gradient(name: str, result: Tensor, *inputs: Tensor) -> Tensor:
    """A copy of `result`, for a function that is no operator. A backward pass that reaches it raises."""
    return _Refused.apply(name, result, *inputs) if any(map(is_tracked, inputs)) else result


def is_tracked(tensor: Tensor) -> bool:
    if torch.is_grad_enabled() and requires_grad_at_any_level(tensor):
        return True
    return is_forward_mode_on() and (tensor.is_floating_point() or tensor.is_complex())


class _Call:
    """One call of an operator, without its tensors: autograd must see those, and keeps them itself."""

    def __init__(
        self, operator: Operator, rule: Backward | Undefined, names: list[str], others: Arguments
    ) -> None:
        self.operator, self.rule, self.names, self.others = operator, rule, names, others

    def run(self, tensors: Sequence[Tensor]) -> Any:
        return self.operator.overload(**dict(zip(self.names, tensors, strict=True)), **self.others)

    def save(self, context: Any, tensors: Sequence[Tensor], results: Any) -> None:
        named = dict(zip(self.names, tensors, strict=False))
        if "indices" in self.rule.saves:
            named.setdefault("indices", results[-1] if type(results) is tuple else results)
        saved = [named.get(name) for name in self.rule.saves]
        context.save_for_backward(*saved)
        if is_forward_mode_on():
            context.save_for_forward(*saved)
            first, count = (results[0], len(results)) if type(results) is tuple else (results, 1)
            context.result_like = first.shape, first.dtype, first.device, count
        context.set_materialize_grads(False)
        context.call, context.likes = self, [(one.shape, one.dtype, one.device) for one in tensors]

    def gradients(
        self, context: Any, saved: Sequence[Tensor | None], gradient: Tensor, wanted: Sequence[bool]
    ) -> list[Tensor | None]:
        rule, keywords = self.rule, self.operator.defaults | self.others
        keywords.update(zip(rule.saves, saved, strict=False))
        gradients: list[Tensor | None] = [None] * len(self.names)
        for index, name in enumerate(self.names):
            if not wanted[index] or name not in rule.of:
                continue
            keywords["shape"], keywords["dtype"], device = context.likes[index]
            if isinstance(rule, Backward):
                gradients[index] = rule.functions[name](gradient, **keywords)
            else:
                gradients[index] = _refuse(gradient.detach(), self.operator.name, keywords["shape"]).to(
                    device
                )
        return gradients

    def tangents(self, context: Any, tangents: Sequence[Tensor | None]) -> tuple[Tensor | None, ...]:
        """A backward pass is linear in the gradient, so its own backward pass is the forward derivative."""
        shape, dtype, device, count = context.result_like
        pairs = zip(self.names, tangents, strict=True)
        wanted = [name in self.rule.of and tangent is not None for name, tangent in pairs]
        if any(wanted) and isinstance(self.rule, Undefined):
            raise RuntimeError(_no_gradient(self.operator.name))
        if not (dtype.is_floating_point or dtype.is_complex):
            return (None,) * count
        zeros = torch.zeros(shape, dtype=dtype, device=device)
        if not any(wanted):
            return zeros, *[None] * (count - 1)
        # A backward pass may call the operator again. If a parameter such as `sigma` still had its tangent
        # there, that would never end.
        parameters = [name for name, is_dual in zip(self.names[1:], wanted[1:], strict=True) if is_dual]
        saved = [
            forward_ad.unpack_dual(one).primal if name in parameters else one
            for name, one in zip(self.rule.saves, context.saved_tensors, strict=True)
        ]

        def backward(gradient: Tensor) -> list[Tensor]:
            found = zip(self.gradients(context, saved, gradient, wanted), context.likes, strict=True)
            return [one.sum_to_size(like[0]).to(like[1]) for one, like in found if one is not None]

        transposed = torch.func.vjp(backward, zeros)[1]
        return *transposed(list(itertools.compress(tangents, wanted))), *[None] * (count - 1)


class _Differentiated(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, call: _Call, *tensors: Tensor) -> Any:
        results = call.run(tensors)
        call.save(context, tensors, results)
        return results

    @staticmethod
    def backward(context: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        for gradient in gradients:  # Only one result is a float.
            if gradient is not None:
                wanted = context.needs_input_grad[1:]
                return None, *context.call.gradients(context, context.saved_tensors, gradient, wanted)
        return (None,) * len(context.needs_input_grad)

    @staticmethod
    def jvp(context: Any, _: None, *tangents: Tensor | None) -> Any:
        results = context.call.tangents(context, tangents)
        return results if len(results) > 1 else results[0]


class _UnderTransforms(_Differentiated):
    """The same in the form that `torch.func` asks for, which takes longer to apply."""

    generate_vmap_rule = True

    @staticmethod
    def forward(call: _Call, *tensors: Tensor) -> Any:  # type: ignore[override]
        return call.run(tensors)

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], output: Any) -> None:
        inputs[0].save(context, inputs[1:], output)


class _Refused(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, name: str, result: Tensor, *inputs: Tensor) -> Tensor:
        context.function_name = name
        return result.clone()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        raise RuntimeError(_no_gradient(context.function_name))


def _no_gradient(name: str) -> str:
    return f"gpuops.{name} has no gradient, but one is needed. Call detach() on its input or on its result."


def _refuse_unless_zero(gradient: Tensor, name: str, shape: Sequence[int]) -> Tensor:
    """A compiled graph passes zeros for a result that the loss does not use, and that is no error."""
    if gradient.any():
        raise RuntimeError(_no_gradient(name))
    return gradient.new_zeros(shape)


# The error comes from an operator, because compiling traces a backward pass that may never run.
_library = torch.library.Library(TRACED_NAMESPACE, "FRAGMENT")
_library.define(
    "refuse(Tensor gradient, str name, SymInt[] shape) -> Tensor", tags=(torch.Tag.cudagraph_unsafe,)
)
_library.impl("refuse", _refuse_unless_zero, "CompositeExplicitAutograd")
_library.impl("refuse", lambda gradient, name, shape: gradient.new_empty(shape), "Meta")
_refuse = torch.ops.gpuops_autograd.refuse.default
