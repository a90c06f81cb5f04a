"""Records a release in `tests/releases/format-<n>`: its schemas, its public names, and files that it saved.

    PYTHONPATH=<a checkout of the release> python tests/releases/record.py <n>

The package and its sample calls are then the checkout's. Use the oldest torch that the release supports:
torch opens the files of its older versions, and not always those of newer ones.
"""

import copy
import importlib
import inspect
import json
import pickle
import sys
from pathlib import Path

import torch
from torch.utils._pytree import tree_flatten, tree_unflatten

import torch_gpuops
from docs.make_reference import MODULES
from tests.operators import FAMILIES, SAMPLES, AllAtOnce, tensors_in
from torch_gpuops import transforms
from torch_gpuops.nn import RunningHistogram

SIDE = 5
QUANTILES = [0, 0.1, 0.5, 0.9, 1]


def documented_names():
    """The functions, classes and methods that docs/reference.md shows."""
    names = {}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            value = getattr(module, name)
            if inspect.ismodule(value):
                continue
            if name not in ("Acceleration", "Unique"):  # Users get these as results, and never make one.
                names[f"{module.__name__}.{name}"] = described(value)
            for member, method in vars(value).items() if inspect.isclass(value) else []:
                if inspect.isfunction(method) and method.__doc__ and not member.startswith("_"):
                    names[f"{module.__name__}.{name}.{member}"] = described(method)
    return names


def described(value):
    """The parameters of a function or a class, and the public classes that a class derives from."""
    is_class = inspect.isclass(value)
    parameters = inspect.signature(value.__init__ if is_class else value).parameters.values()
    bare = [parameter.replace(annotation=parameter.empty) for parameter in parameters]
    description = {"parameters": str(inspect.Signature(bare[1:] if is_class else bare))}
    if is_class:
        description["bases"] = [base.__name__ for base in value.__mro__[1:-1] if base.__name__[0] != "_"]
    return description


class OfTensors(torch.nn.Module):
    """A model as a module of tensors alone. Its other arguments are constants, as in most programs."""

    def __init__(self, model, arguments):
        super().__init__()
        self.model = model
        leaves, self.structure = tree_flatten(arguments)
        self.constants = [... if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]

    def forward(self, tensors):
        remaining = iter(tensors)
        leaves = [next(remaining) if constant is ... else constant for constant in self.constants]
        return tensors_in(self.model(tree_unflatten(leaves, self.structure)))


def export(module, arguments, path):
    program = torch.export.export(module, arguments)
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # It has this machine's paths.
    torch.export.save(program, path)


def save_program(path, overloads):
    """Saves one exported program, with its inputs, that makes every sample call of the overloads."""
    model = AllAtOnce([sample for sample in SAMPLES if sample.overload in overloads])
    arguments = model.arguments("cpu", SIDE)
    export(OfTensors(model, arguments), (tensors_in(arguments),), path)
    return tensors_in(model(arguments))


def save_transforms(path):
    """Saves every transform, with arguments that are not its defaults, and that leave nothing to chance."""
    image = torch.randint(0, 256, (3, 12, 14), dtype=torch.uint8)
    made = [
        transforms.CLAHE(3.0, (2, 3)),
        transforms.CLAHE(3.0, 2, min=20, max=220, bins=32),
        transforms.Equalize(),
        transforms.Equalize(min=20, max=220),
        transforms.GaussianBlur((5, 3), sigma=1.5),
        transforms.Grayscale(3),
        transforms.LocalEntropy((3, 5), bins=16, min=10, max=200),
        transforms.LocalEntropy(footprint=torch.eye(3), normalize=True),
        transforms.MedianBlur((3, 5)),
        transforms.RandomEqualize(p=1),
        transforms.RandomEqualize(p=1, min=20, max=220),
        transforms.RemoveRedEye(image[:, 2:5, 3:8], candidates=2, radius=1, min_score=0.5),
        transforms.RemoveRedEye(min_score=0.0, pupil_radius=1),
        transforms.ToneMap(64),
    ]
    assert {type(transform).__name__ for transform in made} == set(transforms.__all__)
    path.write_bytes(pickle.dumps((made, image)))
    return [transform(image) for transform in made]


def save_running_histogram(folder, batches, **arguments):
    """Saves a histogram that has counted the batches, in each way that a module can be saved."""
    folder.mkdir(parents=True)
    histogram = RunningHistogram(**arguments)
    for batch in batches:
        histogram(batch)
    torch.save(histogram.state_dict(), folder / "state_dict.pt")
    (folder / "module.pickle").write_bytes(pickle.dumps(histogram))
    export(copy.deepcopy(histogram), (torch.zeros_like(batches[0]),), folder / "program.pt2")
    members = {
        "counts": histogram.counts,
        "edges": histogram.edges,
        "quantile": histogram.quantile(QUANTILES),
    }
    torch.save({"arguments": arguments, "batches": batches, **members}, folder / "results.pt")


def main(format_version):
    folder = Path(__file__).with_name(f"format-{format_version:d}")
    earlier = "".join(path.read_text() for path in folder.parent.glob("*/schemas.txt")).splitlines()
    folder.mkdir()  # A record is never made again.
    torch.manual_seed(0)
    schemas = sorted(f"{operator.overload._schema}\n" for family in FAMILIES.values() for operator in family)
    (folder / "schemas.txt").write_text("".join(schemas))
    lines = [f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in documented_names().items()]
    (folder / "names.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")

    results = {"transforms": save_transforms(folder / "transforms.pickle")}
    for family, operators in FAMILIES.items():
        # An operator that an earlier record has, with the same schema, is saved there already.
        if added := {one.overload for one in operators if str(one.overload._schema) not in earlier}:
            results[family] = save_program(folder / f"{family}.pt2", added)
    torch.save(results, folder / "results.pt")

    # The second batch widens the bins. The last channel has counted nothing yet.
    batches = [scale * torch.randn(40, 2, 3) + torch.tensor([0, 50, torch.nan]) for scale in (1, 3)]
    save_running_histogram(folder / "running_histogram" / "one", batches, bins=64)
    save_running_histogram(folder / "running_histogram" / "channels", batches, bins=32, channels=3, dim=-1)
    print(f"recorded {Path(torch_gpuops.__file__).parent} with torch {torch.__version__} in {folder}")


if __name__ == "__main__":
    main(int(sys.argv[1]))
