"""What the two libraries bring into someone else's process."""

import json
import re
import shutil

import pytest
from shim_support import EXPORTS, exports_of, readelf, run
from support import tree
from support.cli import COPIES, MIB, under_shim

GLIBC = {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "ld-linux-x86-64.so.2"}


def test_the_shim_exports_the_drivers_names_and_no_others():
    assert exports_of(tree.SHIM) == set(EXPORTS)
    assert len(set(EXPORTS)) == len(EXPORTS)


def test_libcmt_exports_its_interface_and_no_other_names():
    header = (tree.PREFIX / "include/cmt/cmt.h").read_text()
    exports = exports_of(tree.LIBCMT)
    assert exports >= set(re.findall(r"CMT_API [^(]*\b(cmt_\w+)\(", header)) >= {"cmt_version"}
    assert [name for name in exports if not re.fullmatch(r"cmt_\w+", name)] == []


@pytest.mark.parametrize("library", [tree.SHIM, tree.LIBCMT], ids=lambda path: path.name)
def test_a_library_needs_only_glibc_libgcc_and_its_own_folder(library):
    dynamic = readelf("--dynamic", library)

    def values(tag):
        return set(re.findall(rf"\({tag}\).*\[(.*)\]", dynamic))

    assert values("SONAME") == {library.name}
    assert values("NEEDED") <= GLIBC | {"libgcc_s.so.1", "libcmt.so.1"}
    assert values("RUNPATH") | values("RPATH") == {"$ORIGIN"}
    assert "(VERDEF)" not in dynamic
    assert "NODELETE" in dynamic
    assert re.search(r"GNU_STACK.* RW ", readelf("--program-headers", library))


def test_loading_starts_no_thread_and_opens_no_driver():
    (threads, files), errors = run("CDLL('libcuda.so.1')", "threads(), mapped_files()")
    assert len(threads) == 1
    assert str(tree.LIBCMT.resolve()) in files
    assert str(tree.SIM.resolve()) not in files
    assert errors == []


def test_cuinit_starts_no_thread_and_pins_nothing():
    start = "assert CDLL('libcuda.so.1').cuInit(0) == 0"
    pinned = f"CDLL('{tree.SIM}').cmt_sim_registered_bytes()"
    state = f"len(threads()), {pinned}"
    assert run(start, state) == run(start, state, LD_LIBRARY_PATH=tree.SIM_DIR)
    assert run("round_trip()", pinned).value > 0


@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs Valgrind")
def test_valgrind_finds_no_fault(tmp_path):
    """Without Valgrind, the small copies would have the shim read a stack that it has not set."""
    stats, excused = tmp_path / "stats.json", tmp_path / "excused"
    excused.write_text("{\nThe loader reads $ORIGIN by words\nMemcheck:Addr8\n...\nfun:is_dst\n}\n")
    steps = [f"{way}:{size}:4" for size in (8, MIB) for way in ("upload", "download")]
    valgrind = ["valgrind", "--quiet", f"--suppressions={excused}"]
    assert tree.succeed(*valgrind, COPIES, *steps, env=under_shim(CMT_STATS=stats)).stderr == ""
    counters = json.loads(stats.read_text())
    assert (counters["forwarded_copies"]["small"], counters["staged_copies"]) == (8, 8)


def test_the_install_tree_can_be_moved(tmp_path):
    moved = tmp_path.resolve() / "a new place/lib/cmt"
    shutil.copytree(tree.SHIM_DIR, moved, symlinks=True)
    (copies, files), errors = run(
        f"staged_copies('{moved}/libcuda.so'), mapped_files()",
        LD_LIBRARY_PATH=None,
        CMT_DRIVER=moved / "sim/libcuda.so.1",
    )
    assert (copies, errors) == (2, [])
    assert f"{moved}/libcmt.so.1" in files
    assert [path for path in files if path.startswith(str(tree.SHIM_DIR))] == []


def test_a_libcmt_of_another_version_only_forwards(tmp_path):
    ask = "version = CDLL('libcmt.so.1').cmt_version; version.restype = ctypes.c_char_p"
    version = run(ask, "version().decode()").value
    other = re.sub(r"\d", "9", version)
    shim = tree.SHIM.read_bytes().replace(f"{version}\0".encode(), f"{other}\0".encode())
    (tmp_path / "libcuda.so.1").write_bytes(shim)
    shutil.copy(tree.LIBCMT, tmp_path)

    result = run("staged_copies()", LD_LIBRARY_PATH=tmp_path)
    assert result.value == 0
    assert f"the shim is version {other} and libcmt is {version}" in result.line()


def test_workers_escape_the_binding_that_openmp_gave_the_main_thread():
    steps = ["assert staged_copies() == 2", "threads()"]

    def workers(threads):
        return [cpus for name, cpus in threads if name == "cmt-worker"]

    free = workers(run(*steps).value)
    if not free or not run("import ctypes.util", "ctypes.util.find_library('gomp')").value:
        pytest.skip("needs two CPUs and libgomp")
    bind = "CDLL('libgomp.so.1'); assert len(os.sched_getaffinity(0)) == 1"
    assert workers(run(bind, *steps, OMP_PROC_BIND="true", OMP_PLACES="threads").value) == free
