"""The check of `make compile` for register spills, tried on a kernel that is made to spill."""

import pytest

from tests import spills
from tests.compile_cuda import check_spills
from torch_gpuops._jit.recipe import Recipe

# 2,048 threads on a multiprocessor leave each 32 registers.
KERNELS = """
namespace {
template <int kLive>
__global__ __launch_bounds__(1024, 2) void hoard(volatile float* data) {
  float live[kLive];
  for (int i = 0; i < kLive; ++i) live[i] = data[i];
  for (int i = 0; i < kLive; ++i) data[i] = live[kLive - 1 - i];
}
}
void run(float* data) { hoard<4><<<1, 1>>>(data), hoard<48><<<1, 1>>>(data); }
"""


@pytest.mark.usefixtures("toolkit")
def test_a_new_or_larger_spill_fails_and_is_named(tmp_path, monkeypatch, capsys):
    folder, accepted = tmp_path / "greedy", tmp_path / "accepted.txt"
    folder.mkdir()
    (folder / "op.cpp").touch()
    (folder / "kernels.cu").write_text(KERNELS)
    monkeypatch.setenv("TORCH_GPUOPS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(spills, "ACCEPTED", accepted)

    def check(lines):
        accepted.write_text(lines)
        check_spills([Recipe(folder, "cuda", ("sm_80", "sm_90"))])

    with pytest.raises(SystemExit) as failure:
        check("# None.\n")
    (line,) = str(failure.value).splitlines()[1:]
    size, name = line.split()
    assert name == "hoard<48>"

    check(line)
    check(f"{size} hoard<*>")
    for too_little in (f"{int(size) - 1} hoard<*>", f"{size} another<*>"):
        with pytest.raises(SystemExit, match=line):
            check(too_little)
    assert capsys.readouterr().err.count("building greedy_cuda") == 1


def test_only_the_tuned_architecture_counts_and_it_must_be_there():
    def report(architecture, size):
        return (
            f"ptxas info    : Compiling entry function '_Z4idlev' for '{architecture}'\n"
            "ptxas info    : Function properties for _Z4idlev\n"
            f"    {size} bytes stack frame, {size} bytes spill stores, {size} bytes spill loads\n"
        )

    assert spills.new_spills(report("sm_75", 64) + report("sm_90", 8), "") == ["8 idle"]
    with pytest.raises(ValueError, match="no report of ptxas for sm_90"):
        spills.new_spills(report("sm_75", 64), "")
