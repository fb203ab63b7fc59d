"""CuPy workloads that copy one array."""

from pathlib import Path
from typing import Any

import cupy
from harness.job import Job, host_checksum

from workloads.arrays import random_array


def upload(_: Path) -> Job:
    array = random_array()

    def run() -> Any:
        device = cupy.asarray(array)
        cupy.cuda.runtime.deviceSynchronize()
        return device

    return Job(run, lambda device: host_checksum(device.get()))


def download(_: Path) -> Job:
    return Job(cupy.asarray(random_array()).get, host_checksum)
