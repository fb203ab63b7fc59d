"""Unmodified programs give the same results with and without the shim, which stages copies."""

import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import tree
from support.modules import need

pytestmark = pytest.mark.gpu

PROGRAMS = Path(__file__).parent / "programs"


def results_of(run, side):
    if run.returncode != 0:
        message = f"{side}: exit status {run.returncode}\n{run.stdout[-1000:]}{run.stderr[-3000:]}"
        pytest.fail(message, pytrace=False)
    return json.loads(next(line for line in run.stdout.splitlines() if line.startswith('{"')))


def compare(folder, *command, **variables):
    stats_file = folder / "stats.json"
    environments = [
        tree.environment(**variables),
        tree.environment(shim=True, CMT_STATS=stats_file, **variables),
    ]
    with ThreadPoolExecutor() as pool:
        driver, shim = pool.map(lambda env: tree.run(*command, env=env), environments)
    expected = results_of(driver, "without the shim")
    assert results_of(shim, "with the shim") == expected

    assert stats_file.exists(), f"the shim was not loaded\n{shim.stderr}"
    stats = json.loads(stats_file.read_text())
    print(json.dumps(stats), shim.stderr)
    assert stats["staged_copies"] + sum(stats["forwarded_copies"].values()) > 0
    if expected["pageable_bytes"]:
        assert stats["staged_bytes"] > 0
        # The engine gives the driver a copy now and then, to see which of the two is faster.
        assert stats["staged_bytes"] + stats["forwarded"]["slower"] >= expected["pageable_bytes"]


def compare_python(folder, script, *arguments, **variables):
    command = [sys.executable, "-X", "faulthandler", PROGRAMS / script, *arguments]
    compare(folder, *command, OMP_NUM_THREADS=2, **variables)


@pytest.mark.parametrize(
    "flags",
    [
        pytest.param(["--cudart=static"], id="static-runtime"),
        pytest.param(["--cudart=shared"], id="shared-runtime"),
        pytest.param(["--default-stream=per-thread"], id="per-thread-stream"),
        pytest.param(["-DDRIVER_API", "-lcuda"], id="lcuda"),
    ],
)
def test_compiled_program(flags, tmp_path):
    nvcc = shutil.which("nvcc") or pytest.skip("needs nvcc")
    runtime = Path(nvcc).resolve().parents[1] / "lib64"
    runpath = f"-Xlinker=--enable-new-dtags,-rpath={runtime}"
    program = tmp_path / "round_trip"
    source = PROGRAMS / "round_trip.cu"
    build = tree.run(nvcc, "-O1", "-arch=native", runpath, source, *flags, "-o", program)
    assert build.returncode == 0, build.stderr
    compare(tmp_path, program)


@pytest.mark.parametrize("library", ["numba", "cupy"])
def test_array_library(library, tmp_path):
    need(library)
    compare_python(tmp_path, "arrays.py", library)


def test_jax(tmp_path):
    need("jax", "jax_plugins")
    compare_python(tmp_path, "arrays.py", "jax", XLA_PYTHON_CLIENT_PREALLOCATE="false")


@pytest.mark.parametrize("library", ["cublas", "cudnn", "nccl", "profiler", "triton"])
def test_library_under_torch(library, tmp_path):
    need("torch", *["triton"] * (library == "triton"))
    compare_python(
        tmp_path, "torch_libraries.py", library, NCCL_SOCKET_IFNAME="lo", NCCL_DEBUG="WARN"
    )


def test_training_is_bit_identical(tmp_path):
    need("torch")
    compare_python(
        tmp_path,
        "training.py",
        CUBLAS_WORKSPACE_CONFIG=":4096:8",
        PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True",
    )
