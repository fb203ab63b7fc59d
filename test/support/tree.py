"""The install tree under test, and how to run a program against it."""

import functools
import os
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
PREFIX = Path(os.environ.get("CMT_TEST_PREFIX", SOURCE / "build/test/install")).resolve()
CMT = PREFIX / "bin/cmt"
SHIM_DIR = PREFIX / "lib/cmt"
SHIM = SHIM_DIR / "libcuda.so.1"
LIBCMT = SHIM_DIR / "libcmt.so.1"
SIM_DIR = SHIM_DIR / "sim"
SIM = SIM_DIR / "libcuda.so.1"
PROGRAMS = PREFIX / "libexec/cmt-test"


def environment(*, shim=False, simulated=False, **variables):
    """A clean environment in which `libcuda.so.1` is the shim, the simulated or the real driver."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("CMT_")}
    first = [SHIM_DIR] if shim else [SIM_DIR] if simulated else []
    folders = [*map(str, first), *filter(None, [env.get("LD_LIBRARY_PATH")])]
    if folders:
        env["LD_LIBRARY_PATH"] = ":".join(folders)
    if shim and simulated:
        env["CMT_DRIVER"] = str(SIM)
    return env | {name: str(value) for name, value in variables.items()}


def run(*command, env=None, timeout=300, **options):
    return subprocess.run(
        [str(word) for word in command],
        env=environment() if env is None else env,
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
        **options,
    )


def succeed(*command, **options):
    """As `run`, but a failure fails the test, with all that the command printed."""
    result = run(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def output_of(*command, **options):
    return succeed(*command, **options).stdout


@functools.cache
def has_gpu():
    probe = "import ctypes, sys; sys.exit(ctypes.CDLL('libcuda.so.1').cuInit(0))"
    return run(sys.executable, "-c", probe).returncode == 0
