"""Launches, the limits of the device, and uploads."""

import pytest
import torch

from tests.other_gpus import capped, shared_kib
from tests.support import around, random_bits
from tests.support.green_contexts import SMS, each_way_into_a_green_context
from tests.support.probes import on_a_gpu


def limits_seen(run):
    """The SMs, the threads of each, a block's shared memory, and L2's bytes."""
    return run("limits", [], [4])[0].tolist()


@on_a_gpu
def test_kernels_see_the_gpus_limits_or_their_caps(run, device):
    real = torch.cuda.get_device_properties(0)
    assert limits_seen(run) == [
        capped("TORCH_GPUOPS_SMS", real.multi_processor_count),
        capped("TORCH_GPUOPS_THREADS_PER_SM", real.max_threads_per_multi_processor),
        shared_kib() * 1024,
        capped("TORCH_GPUOPS_L2_KIB", real.L2_cache_size // 1024) * 1024,
    ]


@on_a_gpu
@each_way_into_a_green_context
def test_kernels_see_only_the_sms_of_a_green_context(run, device, in_green_context):
    whole = limits_seen(run)
    with in_green_context():
        assert limits_seen(run) == [min(SMS, whole[0]), *whole[1:]]
    assert limits_seen(run) == whole


@on_a_gpu
def test_static_and_dynamic_shared_memory_must_fit_together(run, device):
    most = shared_kib() * 1024 - 1024  # The kernel has 1 KiB of its own.
    assert run("roll_call", [], [1], 3, 32, most, False) == [3]
    with pytest.raises(RuntimeError, match=f"{most + 1} bytes of dynamic shared memory"):
        run("roll_call", [], [1], 3, 32, most + 1, False)


@on_a_gpu
def test_a_cooperative_grid_must_be_resident(run, device):
    sms, threads, shared, _ = limits_seen(run)
    for most, shape in [(sms * (threads // 512), (512, 0)), (sms, (32, shared // 2))]:
        assert run("roll_call", [], [1], most, *shape, True) == [most]
        with pytest.raises(RuntimeError, match="cooperative launch"):
            run("roll_call", [], [1], most + 1, *shape, True)


@on_a_gpu
@pytest.mark.parametrize("size", [1, *around(4000), 9000])
def test_upload(probes, device, size):
    source, target = random_bits([size], torch.uint8), torch.zeros(size, dtype=torch.uint8, device=device)
    probes.run("upload_bytes", [target, source], [size])
    assert torch.equal(target.cpu(), source)
