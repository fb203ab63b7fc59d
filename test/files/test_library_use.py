"""libcmt as its users meet it: the link line, the examples, and `cmt bench --file`."""

import json
import os
import shlex
import shutil
import sys

import pytest
from library_rig import MIB, Status, has_disk, noise, search_path
from support import tree
from support.modules import need
from support.tree import output_of

LIB = tree.PREFIX / "lib"
NEEDS_COMMAND = pytest.mark.skipif(not tree.CMT.exists(), reason="built without the cmt command")


def with_libcmt(**options):
    env = tree.environment(**options)
    return env | {"LD_LIBRARY_PATH": search_path(env.get("LD_LIBRARY_PATH"), LIB)}


@pytest.fixture
def sample(tmp_path):
    path = tmp_path / "sample"
    path.write_bytes(noise(9 * MIB + 3))
    return path


@pytest.mark.sanitize
@pytest.mark.race
@pytest.mark.parametrize("shim", [False, True])
def test_the_c_example(sample, shim):
    copy = sample.with_name("copy")
    env = with_libcmt(shim=shim, simulated=True, CUFILE_FORCE_COMPAT_MODE="true")
    output = output_of(tree.PROGRAMS / "copy_file", sample, copy, env=env)
    assert copy.read_bytes() == sample.read_bytes()
    assert "by the staged route" in output
    assert int(output.splitlines()[-1].split()[0]) >= 18 * MIB


def test_a_moved_tree_links_by_pkg_config_and_brings_no_shim(tmp_path):
    if not (shutil.which("cc") and shutil.which("pkg-config")):
        pytest.skip("needs cc and pkg-config")
    for folder in "include", "lib":
        shutil.copytree(tree.PREFIX / folder, tmp_path / "moved" / folder, symlinks=True)
    search = tree.environment(PKG_CONFIG_PATH=tmp_path / "moved/lib/pkgconfig")
    flags = shlex.split(output_of("pkg-config", "--cflags", "--libs", "cmt", env=search))
    (tmp_path / "main.c").write_text(
        "#include <cmt/cmt.h>\nint main(void) { return cmt_upload(0, 0, 0, 0); }\n"
    )
    output_of("cc", "-std=c99", "-pedantic", "-Werror", "main.c", *flags, cwd=tmp_path)

    result = tree.run(
        tmp_path / "a.out", env=tree.environment(CMT_DRIVER=tree.SIM, LD_DEBUG="libs")
    )
    assert result.returncode == Status.NO_CONTEXT
    started = [line for line in result.stderr.splitlines() if "calling init" in line]
    assert any("moved" in line and "libcmt" in line for line in started)
    assert not any("moved" in line and "libcuda" in line for line in started)

    env = tree.environment(CMT_DRIVER=tmp_path / "missing")
    assert tree.run(tmp_path / "a.out", env=env).returncode == Status.NO_DRIVER


@pytest.mark.parametrize("path", [tree.LIBCMT, LIB / "libcmt.so.1"], ids=["itself", "link"])
def test_calling_libcmt_first_keeps_the_shim_in_front(path):
    program = f"""
import ctypes as c
cmt = c.CDLL({str(path)!r})
assert cmt.cmt_upload(None, None, c.c_size_t(0), None) == {int(Status.NO_CONTEXT)}
cuda, context, device, size = c.CDLL("libcuda.so.1"), c.c_void_p(), c.c_void_p(), 8 << 20
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(c.byref(context), 0), cuda.cuCtxSetCurrent(context)
cuda.cuMemAlloc_v2(c.byref(device), c.c_size_t(size))
cuda.cuMemcpyHtoD_v2(device, b"x" * size, c.c_size_t(size))
print(cmt.cmt_counter(b"staged_bytes"))
"""
    env = tree.environment(shim=True, simulated=True, CMT_ADAPT=0)
    assert int(output_of(sys.executable, "-c", program, env=env)) == 8 * MIB


def test_a_missing_driver_leaves_no_error_for_dlerror(tmp_path):
    # Through the link, since the library itself would find the shim beside it.
    program = f"""
import ctypes as c
dlerror, upload = c.CDLL(None).dlerror, c.CDLL({str(LIB / "libcmt.so.1")!r}).cmt_upload
dlerror.restype = c.c_char_p
print(upload(None, None, c.c_size_t(0), None), dlerror())
"""
    env = tree.environment(CMT_DRIVER=tmp_path / "missing")
    assert output_of(sys.executable, "-c", program, env=env) == f"{int(Status.NO_DRIVER)} None\n"


def run_beside_the_safetensors_example(program, folder):
    need("torch", "safetensors")
    env = with_libcmt(shim=True, CMT_ADAPT=0, PYTHONPATH=tree.SOURCE / "examples")
    return output_of(sys.executable, "-c", program, env=env, cwd=folder)


@pytest.mark.gpu
def test_the_safetensors_example_and_the_shim_after_it(tmp_path):
    program = """
import ctypes
cmt = ctypes.CDLL("libcmt.so.1")
cmt.cmt_upload(None, None, ctypes.c_size_t(0), None)
import torch, safetensors.torch, load_safetensors
saved = {"large": torch.randn(3000, 1001), "half": torch.randn(7, 3).bfloat16(),
         "empty": torch.zeros(0, 4), "scalar": torch.tensor(3), "mask": torch.rand(5) > 0.5}
safetensors.torch.save_file(saved, "model", {"format": "pt"})
loaded = load_safetensors.load_file("model")
by_file = cmt.cmt_counter(b"staged_bytes")
assert by_file >= saved["large"].nbytes - 8192 and loaded.keys() == saved.keys()
for name, tensor in loaded.items():
    assert tensor.is_cuda and tensor.dtype == saved[name].dtype
    assert torch.equal(tensor.cpu(), saved[name])
assert cmt.cmt_counter(b"staged_bytes") >= by_file + saved["large"].nbytes
"""
    run_beside_the_safetensors_example(program, tmp_path)


@pytest.mark.gpu
def test_the_safetensors_example_waits_for_all_its_readers_and_reports_their_failure(tmp_path):
    program = """
import os, torch, safetensors.torch, load_safetensors
saved = {str(rows): torch.randn(rows, 1001) for rows in range(100, 3000, 100)}
safetensors.torch.save_file(saved, "model")
with torch.cuda.stream(torch.cuda.Stream()):
    loaded = load_safetensors.load_file("model")
assert load_safetensors.cmt.cmt_counter(b"staged_bytes") > os.path.getsize("model") // 2
assert all(torch.equal(loaded[name].cpu(), tensor) for name, tensor in saved.items())
os.truncate("model", os.path.getsize("model") - 1)
try:
    load_safetensors.load_file("model")
except OSError as error:
    print(error)
"""
    assert "run past the file's end" in run_beside_the_safetensors_example(program, tmp_path)


@NEEDS_COMMAND
def test_bench_times_each_way_and_leaves_the_file_alone(sample):
    before = sample.read_bytes(), sample.stat().st_mtime_ns
    command = tree.CMT, "bench", "--simulate", "--rounds=1", "--file", sample
    result = json.loads(output_of(*command, "--json", env=tree.environment(CMT_ADAPT=0)))
    rows = {(row["source"], row["way"]): row for row in result["file_rows"]}
    limits = {"cache": "pinned"} | ({"disk": "direct_read"} if has_disk(sample.parent) else {})
    for source, limit in limits.items():
        assert rows[source, limit]["to_limit"] == 1
        assert rows[source, "read_and_driver"]["staged_share"] == 0
        assert rows[source, "mapped_and_shim"]["staged_share"] == 1
        assert rows[source, "staged"]["staged_share"] > 0.99
    table = output_of(*command)
    assert "SIMULATED" in table
    assert "mapped_and_shim" in table
    assert (sample.read_bytes(), sample.stat().st_mtime_ns) == before


@NEEDS_COMMAND
@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("missing", "No such"),
        ("empty", "is empty"),
        ("fifo", "not a regular"),
        (".", "not a regular"),
    ],
)
def test_bench_refuses_what_it_cannot_time(tmp_path, name, why):
    (tmp_path / "empty").touch()
    os.mkfifo(tmp_path / "fifo")
    result = tree.run(tree.CMT, "bench", "--simulate", "--file", tmp_path / name)
    assert result.returncode == 2
    assert why in result.stderr
    assert not (tmp_path / "missing").exists()
