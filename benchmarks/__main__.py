"""Checks each operator's result, then times it beside its peers. Without a GPU, runs the CPU rows."""

import argparse
import json
import re
import sys
from pathlib import Path

import cv2
import torch
from tqdm import tqdm

from .case import MUSTS
from .runner import Result, all_rows, ceilings, machine, measure
from .timing import CPU_THREADS


def _summary(result: Result) -> str:
    if "error" in result:
        return f"{result['row']:10} {result['work']}: FAILED: {result['error']}"
    peers = ", ".join(f"{name} {ms:.4g}" for name, ms in result["peers_ms"].items())
    musts = [result[kind] for kind in MUSTS if kind in result]
    verdict = "".join(f" | {must['measured']}: {'met' if must['is_met'] else 'MISSED'}" for must in musts)
    left_out = "".join(
        f"\n{'':10} LEFT OUT {name}: {why}" for name, why in result.get("left_out", {}).items()
    )
    timed = f"{result['ours_ms']:.4g} ms | {peers}" if peers else f"{result['ours_ms']:.4g} ms"
    return f"{result['row']:10} {result['work']}: {timed}{verdict}{left_out}"


def _main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "rows", nargs="*", help="names or regular expressions, such as H1 or 'S.'; default: all"
    )
    parser.add_argument("--device", choices=["cuda", "cpu"], help="by default cuda if there is a GPU")
    parser.add_argument("--json", type=Path, help="where to write the results; default: out/<device>.json")
    parser.add_argument(
        "--only-ours", action="store_true", help="no peers and no checks: quick, for benchmarks.compare"
    )
    options = parser.parse_args()
    device = options.device or ("cuda" if torch.cuda.is_available() else "cpu")
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("there is no GPU here")
    available = [row for row in all_rows() if row.device == device]
    wanted = f"({'|'.join(options.rows) or '.*'})(-.*)?"  # So A1 chooses A1-sort and its siblings.
    try:
        chosen = [row for row in available if re.fullmatch(wanted, row.name)]
    except re.error as error:
        parser.error(f"rows must be regular expressions: {error}")
    if not chosen:
        parser.error(f"no {device} row matches. There are: {' '.join(row.name for row in available)}")

    torch.set_num_threads(CPU_THREADS)
    cv2.setNumThreads(CPU_THREADS)
    path = options.json or Path("out", f"{device}.json")
    path.parent.mkdir(parents=True, exist_ok=True)
    report = machine(device)
    if device == "cuda" and not options.only_ours:
        report["ceilings"] = ceilings()
    report["results"] = []
    for row in tqdm(chosen, unit="row", disable=None):
        for result in measure(row, options.only_ours):
            tqdm.write(_summary(result))
            report["results"].append(result)
        path.write_text(json.dumps(report, indent=1) + "\n")
    print(f"wrote {path}")
    sys.exit("\n".join(_summary(result) for result in report["results"] if "error" in result) or None)


if __name__ == "__main__":
    _main()
