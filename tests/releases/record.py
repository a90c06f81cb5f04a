"""Records a release in `tests/releases/<version>`: its schemas, its public names, and files that it saved.

    PYTHONPATH=<a checkout of the release> python tests/releases/record.py

The package and its sample calls are then the checkout's. Use the oldest torch that the release supports:
torch opens the files of its older versions, and not always those of newer ones.
"""

import importlib
import inspect
import json
import pickle
import pkgutil
from pathlib import Path

import torch
from torch.utils._pytree import tree_flatten, tree_unflatten

import torch_gpuops
from tests.operators import SAMPLES, AllAtOnce, tensors_in
from torch_gpuops import transforms
from torch_gpuops._dispatch.registry import FAMILIES

SIDE = 5


def public_names():
    """Each public function's and class's parameters, and the public classes that a class derives from."""
    found = pkgutil.walk_packages(torch_gpuops.__path__, "torch_gpuops.")
    names = {}
    for module_name in ["torch_gpuops", *(module.name for module in found if "._" not in module.name)]:
        module = importlib.import_module(module_name)
        for name in getattr(module, "__all__", []):
            names[f"{module_name}.{name}"] = described(getattr(module, name))
    return names


def described(value):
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


def save_program(path, operators):
    """One exported program that makes every sample call of the operators. It holds its inputs."""
    overloads = {operator.overload for operator in operators}
    model = AllAtOnce([sample for sample in SAMPLES if sample.overload in overloads])
    arguments = model.arguments("cpu", SIDE)
    program = torch.export.export(OfTensors(model, arguments), (tensors_in(arguments),))
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # It has this machine's paths.
    torch.export.save(program, path)
    return tensors_in(model(arguments))


def save_transforms(path):
    """Every transform, with arguments that are not its defaults, and that leave nothing to chance."""
    image = torch.randint(0, 256, (3, 12, 14), dtype=torch.uint8)
    made = [
        transforms.CLAHE(3.0, (2, 3)),
        transforms.Equalize(),
        transforms.GaussianBlur((5, 3), sigma=1.5),
        transforms.Grayscale(3),
        transforms.LocalEntropy((3, 5), bins=16, min=10, max=200),
        transforms.LocalEntropy(footprint=torch.eye(3), normalize=True),
        transforms.RandomEqualize(p=1),
        transforms.RemoveRedEye(image[:, 2:5, 3:8], candidates=2, radius=1, min_score=0.5),
        transforms.RemoveRedEye(min_score=0.0, pupil_radius=1),
        transforms.ToneMap(64),
    ]
    assert {type(transform).__name__ for transform in made} == set(transforms.__all__)
    path.write_bytes(pickle.dumps((made, image)))
    return [transform(image) for transform in made]


def main():
    folder = Path(__file__).with_name(torch_gpuops.__version__)
    folder.mkdir()  # A record is never made again.
    torch.manual_seed(0)
    schemas = sorted(f"{operator.overload._schema}\n" for family in FAMILIES.values() for operator in family)
    (folder / "schemas.txt").write_text("".join(schemas))
    lines = [f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in public_names().items()]
    (folder / "names.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    results = {family: save_program(folder / f"{family}.pt2", FAMILIES[family]) for family in FAMILIES}
    results["transforms"] = save_transforms(folder / "transforms.pickle")
    torch.save(results, folder / "results.pt")
    print(f"recorded {Path(torch_gpuops.__file__).parent} with torch {torch.__version__} in {folder}")


if __name__ == "__main__":
    main()
