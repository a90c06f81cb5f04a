"""`python -m tests.other_gpus [names] [pytest arguments]` runs the CUDA tests as smaller GPUs would.

The GPU at hand stands in for each. The kernels see that GPU's limits and take its architecture's paths, and a
launch that it would refuse is refused. Speed and the timing of races remain those of the GPU at hand.
"""

import itertools
import os
import subprocess
import sys
from dataclasses import dataclass

import torch

from tests.support.processes import ROOT


@dataclass(frozen=True)
class Gpu:
    architecture: int
    sms: int
    threads_per_sm: int
    shared_kib: int  # For one block.
    l2_kib: int

    def variables(self, real_architecture):
        variables = {
            "TORCH_GPUOPS_SMS": self.sms,
            "TORCH_GPUOPS_THREADS_PER_SM": self.threads_per_sm,
            "TORCH_GPUOPS_SHARED_KIB": self.shared_kib,
            "TORCH_GPUOPS_L2_KIB": self.l2_kib,
        }
        if self.architecture < real_architecture:
            variables["TORCH_GPUOPS_ARCH"] = f"compute_{self.architecture}"
            # The build turns that PTX into machine code, or the driver would in every process that starts.
            machine_code = f"-gencode=arch=compute_{self.architecture},code=sm_{real_architecture}"
            flags = os.environ.get("TORCH_GPUOPS_NVCCFLAGS", "")
            variables["TORCH_GPUOPS_NVCCFLAGS"] = f"{flags} {machine_code}".strip()
        return {name: str(value) for name, value in variables.items()}


GPUS = {
    "t4": Gpu(75, sms=40, threads_per_sm=1024, shared_kib=64, l2_kib=4096),
    "a10": Gpu(86, sms=72, threads_per_sm=1536, shared_kib=99, l2_kib=6144),
    "a100": Gpu(80, sms=108, threads_per_sm=2048, shared_kib=163, l2_kib=40960),
    "partition": Gpu(90, sms=16, threads_per_sm=2048, shared_kib=227, l2_kib=6400),  # An H100's least MIG.
}


def capped(variable, real):
    return min(int(os.environ.get(variable) or real), real)


def shared_kib():
    """The shared memory that a block may take in this process."""
    real = torch.cuda.get_device_properties(0).shared_memory_per_block_optin // 1024
    return capped("TORCH_GPUOPS_SHARED_KIB", real)


def multiprocessors():
    return capped("TORCH_GPUOPS_SMS", torch.cuda.get_device_properties(0).multi_processor_count)


def has_clusters():
    """Code that is built for an older architecture has none, whatever GPU runs it."""
    is_older = os.environ.get("TORCH_GPUOPS_ARCH", "").startswith(("compute_7", "compute_8"))
    return torch.cuda.get_device_capability() >= (9, 0) and not is_older


def passes_as(name, arguments):
    major, minor = torch.cuda.get_device_capability()
    variables = GPUS[name].variables(10 * major + minor)
    print(f"--- {name}:", *(f"{variable}={value}" for variable, value in variables.items()), flush=True)

    def succeeds(*command):
        process = subprocess.run([sys.executable, "-m", *command], cwd=ROOT, env=os.environ | variables)
        return process.returncode == 0

    # All families build side by side, where the tests would build one after another.
    is_built = succeeds("torch_gpuops", "build", "--device", "cuda")
    return succeeds("pytest", "-m", "cuda and not huge", *arguments) and is_built


def main(arguments):
    if arguments[:1] in (["-h"], ["--help"]):
        return print(f"{__doc__}\nThe names are {', '.join(GPUS)}; by default all.")
    if not torch.cuda.is_available():
        sys.exit("there is no GPU here")
    names = list(itertools.takewhile(GPUS.__contains__, arguments))
    failed = [name for name in names or GPUS if not passes_as(name, arguments[len(names) :])]
    sys.exit(f"failed as: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main(sys.argv[1:])
