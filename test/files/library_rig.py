"""Runs a test's body in a process of its own, with libcmt and a driver bound through ctypes."""

import ctypes
import enum
import os
import pickle
import random
import runpy
import sys
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path

from support import tree

MIB = 1 << 20
PAGE = 4096
LIBRARIES = tree.PROGRAMS / "files"
FAULTS = LIBRARIES / "libfile_faults.so"
SIM_CUFILE = LIBRARIES / "libcufile.so.0"

Route = enum.IntEnum("Route", "AUTO STAGED CUFILE", start=0)
Status = enum.IntEnum(
    "Status",
    "OK ARGUMENT NO_MEMORY NO_DRIVER NO_CONTEXT CAPTURE DEVICE_RANGE CUDA FILE_TYPE FILE_RANGE"
    " TRUNCATED NO_SPACE IO ROUTE",
    start=0,
)


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def drop_from_cache(path):
    with open(path, "rb") as file:
        os.fdatasync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def has_disk(folder):
    """Whether files in `folder` allow O_DIRECT, and can leave the page cache."""
    kind = tree.run("stat", "--file-system", "--format=%T", folder).stdout.strip()
    try:
        os.close(os.open(folder / "probe", os.O_CREAT | os.O_RDWR | os.O_DIRECT))
    except OSError:
        return False
    return kind in ("ext2/ext3", "xfs", "overlayfs")


def is_loaded(name):
    return name in Path("/proc/self/maps").read_text()


def search_path(*entries):
    """Leaves out empty entries, which would stand for the current folder."""
    return ":".join(str(entry) for entry in entries if entry)


class Rig:
    """libcmt, on a thread with a current context. The current folder is the test's own."""

    def __init__(self):
        self.cuda = ctypes.CDLL("libcuda.so.1")
        self.cmt = ctypes.CDLL(str(tree.LIBCMT), use_errno=True)
        self.cmt.cmt_last_error.restype = ctypes.c_char_p
        self.cmt.cmt_counter.restype = ctypes.c_int64
        for copy in self.cmt.cmt_upload, self.cmt.cmt_download:
            copy.argtypes = [c_void_p, c_void_p, c_size_t, c_void_p]
        for copy in self.cmt.cmt_file_read, self.cmt.cmt_file_write:
            copy.argtypes = [c_void_p, c_void_p, c_size_t, c_uint64, c_void_p, c_void_p]
        self.context = c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", byref(self.context), 0)
        self.call("cuCtxSetCurrent", self.context)

    def call(self, name, *arguments):
        assert getattr(self.cuda, name)(*arguments) == 0, name

    def stream(self):
        stream = c_void_p()
        self.call("cuStreamCreate", byref(stream), 1)
        return stream

    def allocate(self, size):
        device = c_void_p()
        self.call("cuMemAlloc_v2", byref(device), c_size_t(size))
        return device.value

    def holding(self, data):
        device = self.allocate(len(data))
        self.call("cuMemcpyHtoD_v2", c_void_p(device), data, c_size_t(len(data)))
        self.call("cuCtxSynchronize")
        return device

    def contents(self, device, size):
        buffer = ctypes.create_string_buffer(size)
        self.call("cuMemcpyDtoH_v2", buffer, c_void_p(device), c_size_t(size))
        return buffer.raw

    def try_open(self, descriptor, route=Route.AUTO):
        file = c_void_p(1)
        status = Status(self.cmt.cmt_file_open(descriptor, c_int(route), byref(file)))
        assert bool(file) == (status == Status.OK)
        return status, file

    def open(self, path, flags=os.O_RDWR | os.O_CREAT, route=Route.AUTO):
        descriptor = os.open(path, flags)
        status, file = self.try_open(descriptor, route)
        os.close(descriptor)
        assert status == Status.OK, self.error()
        return file

    def read(self, *arguments, **options):
        return self._copy(self.cmt.cmt_file_read, *arguments, **options)

    def write(self, *arguments, **options):
        return self._copy(self.cmt.cmt_file_write, *arguments, **options)

    def _copy(self, function, file, device, size, offset=0, stream=None):
        done = c_size_t(12345)
        return Status(function(file, device, size, offset, stream, byref(done))), done.value

    def error(self):
        return self.cmt.cmt_last_error().decode()

    def counter(self, name):
        return self.cmt.cmt_counter(name.encode())

    def direct_bytes(self):
        return ctypes.CDLL(str(FAULTS)).fault_direct_bytes()

    def round_trip(self, size, offset, *, cached, route=Route.AUTO):
        """Reads a range and writes it, between guards at both ends. Gives the route taken."""
        before, guard = noise(offset + size + 2 * PAGE, size), b"\xa5" * 67
        path = Path("data")
        path.write_bytes(before)
        file = self.open(path, route=route)
        if not cached:
            drop_from_cache(path)
        device = self.holding(guard + bytes(size) + guard)
        assert self.read(file, device + len(guard), size, offset) == (Status.OK, size)
        expected = guard + before[offset : offset + size] + guard
        assert self.contents(device, len(expected)) == expected

        new = noise(size, size + 1)
        assert self.write(file, self.holding(b"." + new) + 1, size, offset) == (Status.OK, size)
        assert path.read_bytes() == before[:offset] + new + before[offset + size :]
        taken = Route(self.cmt.cmt_file_route(file))
        self.cmt.cmt_file_close(file)
        return taken


def in_process(folder, body, *arguments, simulated=True, libraries=(), **variables):
    """Calls body(rig, *arguments) in a new process. `body` is a function at a module's top."""
    variables.setdefault("CUFILE_FORCE_COMPAT_MODE", "true")  # Staged, whatever this machine has.
    env = tree.environment(simulated=simulated, LD_PRELOAD=FAULTS, **variables)
    env["LD_LIBRARY_PATH"] = search_path(*libraries, env.get("LD_LIBRARY_PATH"))
    env["PYTHONPATH"] = search_path(tree.SOURCE / "test", env.get("PYTHONPATH"))
    env["CMT_TEST_PREFIX"] = str(tree.PREFIX)
    call = pickle.dumps((body.__code__.co_filename, body.__name__, arguments)).hex()
    result = tree.run(sys.executable, __file__, call, env=env, cwd=folder)
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stderr


if __name__ == "__main__":
    source, name, arguments = pickle.loads(bytes.fromhex(sys.argv[1]))
    runpy.run_path(source)[name](Rig(), *arguments)
