"""Bodies of the tests in test_files.py. Each runs in a process of its own."""

import ctypes
import errno
import os
import resource
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

from library_rig import MIB, PAGE, Route, Status, drop_from_cache, is_loaded, noise

SIZE = 12 * MIB + 5


def prepare(rig, *, cached=True):
    data = noise(SIZE)
    Path("data").write_bytes(data)
    if not cached:
        drop_from_cache("data")
    return data, rig.open("data"), rig.holding(bytes(SIZE))


def any_range(rig, cached):
    for size, offset in [(0, 3), (1, 0), (PAGE, PAGE - 1), (MIB, 0), (MIB + 1, 1), (3 * MIB, PAGE)]:
        assert rig.round_trip(size, offset, cached=cached) == Route.STAGED
    staged, direct, size = rig.counter("staged_bytes"), rig.direct_bytes(), 37 * MIB + 11
    rig.round_trip(size, 4099, cached=cached)
    assert rig.counter("staged_bytes") - staged > 2 * (size - 2 * PAGE)
    assert rig.direct_bytes() - direct == (0 if cached else 2 * (37 * MIB - PAGE))
    assert not is_loaded("libcufile")


def without_direct(rig):
    rig.round_trip(SIZE, 7, cached=False)
    assert rig.direct_bytes() == 0
    assert rig.counter("staged_bytes") > SIZE


def without_slots(rig):
    for cached in True, False:
        rig.round_trip(SIZE, 7, cached=cached)
    assert rig.counter("staged_bytes") == 0


def one_read_from_the_cache(rig):
    data, file, device = prepare(rig)
    assert rig.read(file, device, SIZE) == (Status.OK, SIZE)
    assert rig.contents(device, SIZE) == data
    assert rig.direct_bytes() == 0
    assert rig.counter("staged_bytes") == SIZE


def extends_the_file(rig):
    data = noise(SIZE)
    file = rig.open("new", os.O_WRONLY | os.O_CREAT)
    assert rig.write(file, rig.holding(data), SIZE, 100) == (Status.OK, SIZE)
    assert Path("new").read_bytes() == bytes(100) + data


def leaves_the_descriptor_alone(rig):
    data, _, device = prepare(rig)
    for flags in os.O_RDONLY, os.O_RDONLY | os.O_DIRECT:
        descriptor = os.open("data", flags)
        os.lseek(descriptor, 5, os.SEEK_SET)
        descriptors = os.listdir("/proc/self/fd")
        _, file = rig.try_open(descriptor)
        assert rig.read(file, device, 1001, flags + 3) == (Status.OK, 1001)
        rig.cmt.cmt_file_close(file)
        assert rig.contents(device, 1001) == data[flags + 3 :][:1001]
        assert os.lseek(descriptor, 0, os.SEEK_CUR) == 5
        assert os.listdir("/proc/self/fd") == descriptors


def many_threads(rig):
    data, file, device = prepare(rig)
    part = SIZE // 6

    def load(index):
        rig.call("cuCtxSetCurrent", rig.context)
        return rig.read(file, device + index * part, part, index * part, stream=rig.stream())

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(load, range(6))) == [(Status.OK, part)] * 6
    assert rig.contents(device, 6 * part) == data[: 6 * part]


def stream_order(rig, route=Route.AUTO):
    data, stream, device = noise(SIZE), rig.stream(), rig.holding(bytes(SIZE))
    file, source = rig.open("data", route=route), rig.holding(data)
    steps = []

    def enqueue(step):
        @ctypes.CFUNCTYPE(None, c_void_p)
        def later(_):
            time.sleep(0.05)
            step()

        steps.append(later)  # It must outlive the call.
        rig.call("cuLaunchHostFunc", stream, later, None)

    enqueue(lambda: None)
    rig.call("cuMemcpyDtoDAsync_v2", c_void_p(device), c_void_p(source), c_size_t(SIZE), stream)
    assert rig.write(file, device, SIZE, stream=stream) == (Status.OK, SIZE)
    assert Path("data").read_bytes() == data

    os.truncate("data", 0)
    enqueue(lambda: Path("data").write_bytes(data[::-1]))
    assert rig.read(file, device, SIZE, stream=stream) == (Status.OK, SIZE)
    assert rig.contents(device, SIZE) == data[::-1]

    host = ctypes.create_string_buffer(100)
    enqueue(lambda: ctypes.memmove(host, data, 100))
    assert rig.cmt.cmt_upload(device, host, 100, stream) == Status.OK
    assert rig.contents(device, 100) == data[:100]


def memory_copies(rig):
    data, device, back = noise(SIZE), rig.allocate(SIZE), ctypes.create_string_buffer(SIZE)
    for size in 0, 100, SIZE:
        assert rig.cmt.cmt_upload(device, data, size, None) == Status.OK
        assert rig.cmt.cmt_download(back, device, size, rig.stream()) == Status.OK
        assert back.raw[:size] == data[:size]
    assert rig.counter("staged_bytes") == 2 * SIZE
    assert rig.counter("forwarded.small") == 200
    assert rig.cmt.cmt_upload(device, None, 1, None) == Status.ARGUMENT
    assert rig.cmt.cmt_download(back, device + 4 * MIB, SIZE, None) == Status.DEVICE_RANGE
    assert "readable device memory" in rig.error()


def bad_ranges(rig):
    data, file, device = prepare(rig)
    for size, offset in (SIZE, 1), (1, SIZE), (0, SIZE + 1), (2, 2**64 - 1):
        assert rig.read(file, device, size, offset) == (Status.FILE_RANGE, 0)
    assert rig.write(file, device, 2, 2**63 - 1) == (Status.FILE_RANGE, 0)
    host = ctypes.create_string_buffer(SIZE)
    for copy in rig.read, rig.write:
        for address, size in (device + 4 * MIB, SIZE), (None, 1), (host, SIZE), (device, 2**64 - 1):
            assert copy(file, address, size) == (Status.DEVICE_RANGE, 0)
    assert rig.contents(device, SIZE) == bytes(SIZE)
    assert Path("data").read_bytes() == data


def bad_descriptors(rig):
    data, _, device = prepare(rig)
    assert rig.error() == ""
    for descriptor in os.pipe()[0], os.open(".", os.O_RDONLY), os.open(os.devnull, os.O_RDWR):
        assert rig.try_open(descriptor)[0] == Status.FILE_TYPE
    for descriptor in -1, os.open("data", os.O_PATH):
        assert rig.try_open(descriptor)[0] == Status.ARGUMENT
    assert rig.try_open(os.open("data", os.O_RDONLY), 3)[0] == Status.ROUTE
    assert rig.cmt.cmt_file_open(0, 0, None) == Status.ARGUMENT
    assert rig.read(None, device, 1) == (Status.ARGUMENT, 0)
    assert rig.read(rig.open("data", os.O_WRONLY), device, 1) == (Status.ARGUMENT, 0)
    for flags in os.O_RDONLY, os.O_WRONLY | os.O_APPEND:
        assert rig.write(rig.open("data", flags), device, 1) == (Status.ARGUMENT, 0)
    assert "O_APPEND" in rig.error()
    assert Path("data").read_bytes() == data
    rig.cmt.cmt_file_close(None)


def no_context_or_a_capture(rig):
    _, file, device = prepare(rig)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(rig.read, file, device, SIZE).result() == (Status.NO_CONTEXT, 0)
    stream, graph = rig.stream(), c_void_p()
    rig.call("cuStreamBeginCapture_v2", stream, 0)
    assert rig.read(file, device, SIZE, stream=stream) == (Status.CAPTURE, 0)
    assert rig.cmt.cmt_upload(device, b"x", 1, stream) == Status.CAPTURE
    assert rig.read(file, device, SIZE, stream=rig.stream()) == (Status.OK, SIZE)
    rig.call("cuStreamEndCapture", stream, byref(graph))


def driver_failure(rig):
    _, file, device = prepare(rig)
    rig.cuda.cmt_sim_fail(b"cuMemcpyHtoDAsync_v2", 0, -1, 999)
    assert rig.read(file, device, SIZE) == (Status.CUDA, 0)
    assert "999" in rig.error()


def cut_short(rig, cached):
    data, file, device = prepare(rig, cached=cached)
    cut = 9 * MIB + 123
    os.environ["FAULT_CUT_AT"] = str(cut)
    assert rig.read(file, device, SIZE - 3, 3) == (Status.TRUNCATED, cut - 3)
    assert rig.contents(device, cut - 3) == data[3:cut]


def failing_disk(rig, cached):
    data, file, device = prepare(rig, cached=cached)
    stop = 9 * MIB + PAGE
    os.environ["FAULT_FAIL_AT"] = str(stop)
    assert rig.read(file, device, SIZE) == (Status.IO, stop)
    assert ctypes.get_errno() == errno.EIO
    assert rig.contents(device, stop) == data[:stop]

    os.environ["FAULT_ERRNO"] = str(errno.ENOSPC)
    assert rig.write(file, device, SIZE - 3, 3) == (Status.NO_SPACE, stop - 3)
    assert ctypes.get_errno() == errno.ENOSPC
    assert Path("data").read_bytes() == data[:3] + data[: stop - 3] + data[stop:]


def size_limit(rig):
    data, limit = noise(SIZE), 5 * MIB + 7
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    assert rig.write(rig.open("new"), rig.holding(data), SIZE) == (Status.NO_SPACE, limit)
    assert Path("new").read_bytes() == data[:limit]


def steady_memory(rig):
    size = 192 * MIB
    device, file = rig.allocate(size), rig.open("sparse")
    os.truncate("sparse", size)
    rig.call("cuMemsetD8_v2", c_void_p(device), 1, c_size_t(size))  # Simulated memory is resident.
    peaks = []
    for length in size // 3, size:
        assert rig.read(file, device, length) == (Status.OK, length)
        peaks.append(
            int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
        )
    assert peaks[1] - peaks[0] < 40 * MIB
