"""torch's own samples, error inputs and gradient checks, for every function that `accelerate` serves.

`pytest -s` prints how many cases we served, and how many we left to torch.
"""

import collections
import functools
import itertools
from unittest import mock

import pytest
import torch
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map, tree_map_only, tree_unflatten

from tests.support import DTYPES, FLOATS
from tests.support.accelerate import (
    assert_same_outcome,
    outcome_of,
    serving,
)
from tests.support.families import modules_named
from tests.support.opinfo import NO_OPINFO
from torch_gpuops._accelerate import FUNCTIONS

pytestmark = pytest.mark.filterwarnings("ignore")

SERVED = {served.function: served for module in modules_named("opinfo_cases") for served in module.SERVED}
BACKWARD = [name for name, served in SERVED.items() if served.is_backward]
FORWARD = [name for name, served in SERVED.items() if not served.is_backward and served.opinfo != NO_OPINFO]


def test_every_function_has_a_case():
    assert SERVED.keys() == FUNCTIONS.keys() - {"compiled"}


@functools.cache
def opinfos_of(function):
    """Some functions have a variant for each reduction.

    The import takes seconds, and would forbid other tests to set the flags in `torch.backends`. If
    an earlier test has imported PyG, `torch.index_select` is its wrapper, which refuses 0-dim inputs.
    """
    torchs_own = mock.patch.object(torch, "index_select", torch._C._VariableFunctions.index_select)
    with getattr(torch.backends, "__allow_nonbracketed_mutation")(), torchs_own:
        from torch.testing._internal.common_methods_invocations import op_db
    infos = [info for info in op_db if info.name == (SERVED[function].opinfo or function)]
    return infos if SERVED[function].has_variants else [info for info in infos if not info.variant_test_name]


@pytest.fixture(scope="module")
def totals():
    counts = collections.Counter()
    yield counts
    print("".join(f"\nOpInfo cases on {device}, {fate}: {n}" for (device, fate), n in sorted(counts.items())))


class Cases:
    """Counts the cases of one function: each is served, left to torch, or never reaches the function."""

    def __init__(self, function, device, totals):
        self.function, self.device, self.totals, self.served = function, device, totals, 0

    def run(self, call):
        with serving(self.device, only=self.function) as handle:
            result = call()
        served, left = handle.report()[self.function]
        self.served += served > 0
        self.totals[
            self.device, "served" if served else "left to torch" if left else "not a call of ours"
        ] += 1
        return result


@pytest.fixture
def cases(function, device, totals):
    return Cases(function, device, totals)


def forms_of(info, sample):
    """The function, its method, its in-place form, and `out=` with empty and with fitting tensors."""
    input, args, kwargs = sample.input, sample.args, sample.kwargs
    plain = functools.partial(info.op, input, *args, **kwargs)
    yield plain
    if info.method_variant and info.name != "__getitem__":
        yield lambda: info.method_variant(input, *args, **kwargs)
    if info.inplace_variant:
        yield lambda: info.inplace_variant(input.clone(), *args, **kwargs)
    if info.supports_out and not isinstance(results := outcome_of(plain), Exception):
        for make in (lambda result: result.new_empty(0), torch.zeros_like):
            yield functools.partial(call_with_out, plain, results, make)


def call_with_out(call, like, make):
    outs = tuple(map(make, like))
    returned = tree_leaves(call(out=outs if len(outs) > 1 else outs[0]))
    assert all(result is out for result, out in zip(returned, outs, strict=True))
    return outs


def sample_inputs(function, info, device, dtype, **options):
    for sample in info.sample_inputs(device, dtype, **options):
        yield sample
        yield from SERVED[function].more_samples(sample, device)


def samples_of(function, info, device, dtype):
    """A dtype that torch lacks must still be refused. Its own samples may be impossible to make."""
    if info.supports_dtype(dtype, device):
        return list(sample_inputs(function, info, device, dtype))
    samples = list(itertools.islice(info.sample_inputs(device, SERVED[function].usual_dtype), 20))
    for sample in samples:
        sample.input = sample.input.abs().to(dtype)
    return samples


@pytest.mark.parametrize("function", [name for name in FORWARD if name != "histogram"])
def test_samples(function, device, cases):
    for info, dtype in itertools.product(opinfos_of(function), [*DTYPES, torch.complex64]):
        samples = samples_of(function, info, device, dtype)
        # Some functions have hundreds. Each still meets float32 and int64.
        step = 1 if dtype in (torch.float32, torch.int64) or len(samples) < 100 else 7
        for sample in samples[::step]:
            for call in forms_of(info, sample):
                ours, torchs = cases.run(functools.partial(outcome_of, call)), outcome_of(call)
                try:
                    assert_same_outcome(
                        ours, torchs, lambda *both, s=sample: SERVED[function].comparison(s)(*both)
                    )
                except AssertionError as error:
                    raise AssertionError(f"{dtype}: {sample.summary()}") from error
    assert cases.served > 0


@pytest.mark.cuda
@pytest.mark.parametrize(("function", "device"), [("histogram", "cuda")])
def test_histogram_on_cuda_gives_what_the_cpu_does(cases):
    (info,) = opinfos_of("histogram")
    samples = [
        sample for dtype in (torch.float32, torch.float64) for sample in info.sample_inputs("cpu", dtype)
    ]
    for sample in samples:
        arguments = (sample.input, sample.args, sample.kwargs)
        input, args, kwargs = tree_map_only(torch.Tensor, torch.Tensor.cuda, arguments)
        expected = list(info.op(sample.input, *sample.args, **sample.kwargs))
        plain = functools.partial(info.op, input, *args, **kwargs)
        for call in (
            plain,
            functools.partial(call_with_out, plain, [input, input], lambda x: x.new_empty(0)),
        ):
            results = tree_map(torch.Tensor.cpu, list(cases.run(call)))
            torch.testing.assert_close(results, expected, rtol=1e-4, atol=1e-5, equal_nan=True)
    assert cases.served == 2 * len(samples)


def test_error_inputs(device, totals):
    with_errors = [(name, info) for name in SERVED for info in opinfos_of(name) if info.error_inputs_func]
    assert with_errors
    for function, info in with_errors:
        cases = Cases(function, device, totals)
        for error in info.error_inputs(device):
            sample = error.sample_input
            call = functools.partial(info.op, sample.input, *sample.args, **sample.kwargs)
            raised = cases.run(functools.partial(outcome_of, call))
            assert isinstance(raised, error.error_type)
            assert_same_outcome(raised, outcome_of(call))


def check_gradients(info, sample, cases):
    """With respect to every tensor of the sample that asks for a gradient."""
    leaves, structure = tree_flatten((sample.input, sample.args, sample.kwargs))
    inputs = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor) and leaf.requires_grad]

    def call(*values):
        given = {id(input): value for input, value in zip(inputs, values, strict=True)}
        input, args, kwargs = tree_unflatten([given.get(id(leaf), leaf) for leaf in leaves], structure)
        results = tree_leaves(info.op(input, *args, **kwargs))
        return tuple(result for result in results if result.is_floating_point())

    options = {"fast_mode": True, "nondet_tol": 1e-12}
    first = functools.partial(torch.autograd.gradcheck, check_forward_ad=info.supports_forward_ad)
    for check in [first, *[torch.autograd.gradgradcheck] * info.supports_gradgrad]:
        assert cases.run(functools.partial(check, call, inputs, **options)), sample.summary()


@pytest.mark.parametrize("function", [name for name in FORWARD if SERVED[name].has_gradient])
def test_gradients(function, device, cases):
    for info in opinfos_of(function):
        samples = list(sample_inputs(function, info, device, torch.float64, requires_grad=True))
        for sample in samples[:: SERVED[function].gradient_step]:
            check_gradients(info, sample, cases)
    assert cases.served > 0


@pytest.mark.parametrize("function", BACKWARD)
def test_backward_passes(function, device, cases):
    """Padding and frequencies make these differ from the true gradient, so torch's is the reference."""
    (info,) = opinfos_of(function)
    for dtype in FLOATS:
        for sample in info.sample_inputs(device, dtype, requires_grad=True):
            output = info.op(sample.input, *sample.args, **sample.kwargs)
            grad = torch.randn_like(output)

            def backward(output=output, table=sample.input, grad=grad):
                return torch.autograd.grad(output, table, grad, retain_graph=True)[0].to_dense()

            ours = cases.run(functools.partial(outcome_of, backward))
            assert_same_outcome(ours, outcome_of(backward), SERVED[function].comparison(sample))
    assert cases.served > 0
