"""The options as flags, which `run`, TORCH_GPUOPS_ACCELERATE and the pytest plugin all take."""

import argparse
import shlex

from .options import FUNCTIONS, Options, chosen_functions, device_types


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", action="extend", type=_devices, help="cpu or cuda; by default both")
    parser.add_argument(
        "--only", action="extend", type=_functions, metavar="NAMES", help="such as sort,topk; by default all"
    )
    parser.add_argument("--skip", action="extend", type=_functions, metavar="NAMES", help="such as cumsum")
    parser.add_argument("--no-thresholds", action="store_true", help="serve calls even where torch is faster")
    parser.add_argument("--build-first", action="store_true", help="build all libraries at the start")
    parser.set_defaults(profile=False)


def options_from(flags: argparse.Namespace) -> Options:
    return Options(
        devices=device_types(flags.device or ("cpu", "cuda")),
        functions=chosen_functions(flags.only, flags.skip or ()),
        profile=flags.profile,
        thresholds=not flags.no_thresholds,
        build_first=flags.build_first,
    )


def parse(text: str, source: str, may_profile: bool = False) -> Options:
    """Exits with a message that names `source` if the text is not a list of flags."""
    parser = argparse.ArgumentParser(prog=source, add_help=False)
    add_flags(parser)
    if may_profile:
        parser.add_argument("--profile", action="store_true")
    try:
        words = shlex.split(text)
    except ValueError as error:
        parser.error(str(error))
    return options_from(parser.parse_args(words))


def _devices(names: str) -> list[str]:
    try:
        return device_types(names.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{names!r} is neither cpu nor cuda") from None


def _functions(names: str) -> list[str]:
    functions = names.split(",")
    if unknown := [name for name in functions if name not in FUNCTIONS]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is none of {', '.join(FUNCTIONS)}")
    return functions
