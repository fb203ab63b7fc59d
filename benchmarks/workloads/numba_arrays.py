"""numba workloads that copy one array."""

from pathlib import Path
from typing import Any

from harness.job import Job, host_checksum
from numba import cuda

from workloads.arrays import random_array


def upload(_: Path) -> Job:
    array = random_array()

    def run() -> Any:
        device = cuda.to_device(array)
        cuda.synchronize()
        return device

    return Job(run, lambda device: host_checksum(device.copy_to_host()))


def download(_: Path) -> Job:
    return Job(cuda.to_device(random_array()).copy_to_host, host_checksum)
