"""The wheel and the tarball, installed as a user would, away from the checkout.

By default the wheel is packed from the tree under test. With CMT_TEST_RELEASE naming the folder
that scripts/release has filled, that release and a build by pip are tested too.
"""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from support import tree
from support.tree import output_of

RELEASE = os.environ.get("CMT_TEST_RELEASE")
SYSROOT = tree.SOURCE / ".deps/conda/gxx_impl_linux-64/x86_64-conda-linux-gnu/sysroot"
COPY = [tree.PROGRAMS / "copies", "upload:8388608"]
needs_release = pytest.mark.skipif(not RELEASE, reason="needs CMT_TEST_RELEASE")

# Copies once through each of the names given.
COPY_THROUGH_NAMES = """
import ctypes, sys
host, context, device = bytes(8 << 20), ctypes.c_void_p(), ctypes.c_void_p()
size = ctypes.c_size_t(len(host))
libraries = [ctypes.CDLL(name) for name in sys.argv[1:]]
assert libraries[0].cuInit(0) == 0
assert libraries[0].cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert libraries[-1].cuCtxSetCurrent(context) == 0
assert libraries[-1].cuMemAlloc_v2(ctypes.byref(device), size) == 0
for cuda in libraries:
    assert cuda.cuMemcpyHtoD_v2(device, host, size) == 0
print(len({line.split()[-1] for line in open("/proc/self/maps") if "/libcmt.so" in line}))
"""

# Prints the file that holds cmt_version, as each of the libraries given sees it.
WHERE_IS_LIBCMT = """
import ctypes, os, sys
for library in [ctypes.CDLL(path) for path in sys.argv[1:]]:
    dl_info = (ctypes.c_char_p * 4)()
    assert ctypes.CDLL(None).dladdr(library.cmt_version, dl_info)
    print(os.path.realpath(dl_info[0].decode()))
"""


def pip_install(folder, *what):
    """Into a new virtual environment. Returns its bin folder."""
    python = shutil.which("python3")
    output_of(python, "-m", "venv", "--without-pip", folder)
    pip = ["pip3", "--python", folder / "bin/python"]
    output_of(*pip, "install", *what, cwd=folder, timeout=3600)
    return folder / "bin"


def released(pattern):
    (path,) = Path(RELEASE).resolve().glob(pattern)
    return path


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tar ball")
    output_of("tar", "-xf", released("*.tar.gz"), "-C", folder, "--strip-components=1")
    return folder


@pytest.fixture(
    scope="module",
    params=[
        pytest.param("wheel", marks=pytest.mark.network),
        pytest.param("released-wheel", marks=needs_release),
        pytest.param("released-tarball", marks=needs_release),
        pytest.param("git", marks=[needs_release, pytest.mark.network]),
    ],
)
def programs(request, tmp_path_factory):
    """The folder that an installation puts on PATH."""
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "released-tarball":
        return request.getfixturevalue("tarball") / "bin"
    if request.param == "released-wheel":
        return pip_install(folder, "--no-index", released("*.whl"))
    if request.param == "git":
        return pip_install(folder, f"git+file://{tree.SOURCE}")
    option = f"--config-settings=setup-args=-Dwheel_tree={tree.PREFIX}"
    return pip_install(folder, option, tree.SOURCE)


@pytest.fixture(scope="module")
def prefix(programs):
    """The installation's tree."""
    shim_folder = re.search("'(.+?)'", output_of(programs / "cmt", "env"))[1]
    return Path(shim_folder).parents[1]


def staged_copies(folder, *command, **variables):
    """Runs the command. Returns how many of its copies were staged, and what it printed."""
    stats = folder / "stats.json"
    env = tree.environment(CMT_STATS=stats, CMT_ADAPT=0, XDG_CACHE_HOME=folder, **variables)
    output = output_of(*command, env=env, cwd=folder)
    return json.loads(stats.read_text())["staged_copies"], output


def test_run_stages(programs, tmp_path):
    assert staged_copies(tmp_path, programs / "cmt", "run", "--simulate", "--", *COPY)[0] == 1


def test_cmt_tuner_tunes(programs, tmp_path):
    flags = ["--simulate", "--search", "instant", "--output", tmp_path / "mine.pb"]
    output_of(programs / "cmt-tuner", *flags)
    assert "simulated GPU" in output_of(programs / "cmt", "profile", "show", tmp_path / "mine.pb")


@pytest.mark.parametrize("names", ["libcuda.so libcuda.so.1", "libcuda.so.1 libcuda.so"])
def test_both_names_reach_one_engine(programs, names, tmp_path):
    program = [sys.executable, "-c", COPY_THROUGH_NAMES, *names.split()]
    command = [programs / "cmt", "run", "--simulate", "--", *program]
    assert staged_copies(tmp_path, *command) == (2, "1\n")


@pytest.mark.parametrize("locale", [{}, {"LC_CTYPE": "C"}])
def test_the_program_sees_no_trace_of_python(programs, locale):
    probe = ["run", "--quiet", "--", "/bin/sh", "-c", "grep SigIgn /proc/$$/status; echo $LC_CTYPE"]
    env = {"PATH": os.defpath, **locale}
    assert output_of(programs / "cmt", *probe, env=env) == output_of(tree.CMT, *probe, env=env)


def test_a_program_links_to_libcmt(prefix, tmp_path):
    """Directly, and through a library of its own."""
    (tmp_path / "own.c").write_text(
        "#include <cmt/cmt.h>\nint own(void) { return !cmt_version(); }\n"
    )
    (tmp_path / "main.c").write_text("int own(void);\nint main(void) { return own(); }\n")
    search = tree.environment(PKG_CONFIG_PATH=prefix / "lib/pkgconfig")
    flags = shlex.split(output_of("pkg-config", "--cflags", "--libs", "cmt", env=search))
    output_of("gcc", "-shared", "-fPIC", "own.c", *flags, "-o", "libown.so", cwd=tmp_path)
    for inputs in (["own.c", *flags], [tmp_path / "libown.so"]):
        output_of("gcc", "main.c", *inputs, "-o", "main", cwd=tmp_path)
        output_of(tmp_path / "main")
        output_of(prefix / "bin/cmt", "run", "--", tmp_path / "main")


@pytest.mark.parametrize("shim_first", [False, True])
def test_libcmt_outside_the_shims_folder_is_the_same_library(prefix, shim_first):
    """A copy there would be a second engine, and would not find the shipped profiles."""
    paths = [prefix / "lib/libcmt.so.1", prefix / "lib/cmt/libcuda.so.1"]
    program = [sys.executable, "-c", WHERE_IS_LIBCMT, *paths[:: -1 if shim_first else 1]]
    assert output_of(*program).splitlines() == [str(prefix / "lib/cmt/libcmt.so.1")] * 2
    # With no such header, the loader would make the program's stack executable.
    assert re.search(r"GNU_STACK .* RW ", output_of("readelf", "--wide", "--segments", paths[0]))


@needs_release
def test_release_needs_only_glibc_2_28_and_libgcc_s(tarball):
    allowed = r"lib(c|m|dl|rt|pthread|gcc_s|cmt)\.so\.\d|ld-linux-x86-64\.so\.2"
    newest = {"GLIBC": (2, 28), "GCC": (7, 0, 0)}  # What the manylinux_2_28 tag promises.
    files = [path for path in tarball.rglob("*") if path.is_file()]
    binaries = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    assert tarball / "bin/cmt" in binaries
    for path in binaries:
        listing = output_of("readelf", "--wide", "--dynamic", "--version-info", path)
        for name in re.findall(r"Shared library: \[(.+)\]", listing):
            assert re.fullmatch(allowed, name), path
        for family, version in re.findall(r"Name: ([A-Z]+)_(\S+) +Flags", listing):
            assert tuple(map(int, version.split("."))) <= newest[family], path
        for search_path in re.findall(r"Library r\w+: \[(.+)\]", listing):
            assert all(entry.startswith("$ORIGIN") for entry in search_path.split(":")), path


@needs_release
def test_release_runs_on_glibc_2_28(tarball, tmp_path):
    # cmt finds its tree by /proc/self/exe, so the old loader cannot simply be called with it.
    prefix = shutil.copytree(tarball, tmp_path / "cmt", symlinks=True)
    output_of("patchelf", "--set-interpreter", SYSROOT / "lib64/ld-2.28.so", prefix / "bin/cmt")
    libraries = f"{SYSROOT}/lib64:{SYSROOT.parent}/lib"
    env = tree.environment(LD_LIBRARY_PATH=libraries, XDG_CACHE_HOME=tmp_path)
    output_of(prefix / "bin/cmt", "tune", "--simulate", "--search", "instant", env=env)
    bench = [prefix / "bin/cmt", "bench", "--simulate", "--sizes", "16M", "--rounds", "1"]
    assert staged_copies(tmp_path, *bench, LD_LIBRARY_PATH=libraries)[0] > 0
