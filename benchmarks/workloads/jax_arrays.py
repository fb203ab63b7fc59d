"""JAX workloads that copy one array."""

from pathlib import Path
from typing import Any

import jax
import numpy as np
from harness.job import Job, host_checksum

from workloads.arrays import random_array


def put(array: Any) -> Any:
    return jax.device_put(array, jax.devices("cuda")[0]).block_until_ready()


def upload(_: Path, mebibytes: int) -> Job:
    array = random_array(mebibytes)
    return Job(lambda: put(array), lambda device: host_checksum(np.asarray(device)))


def download(_: Path, mebibytes: int) -> Job:
    device = put(random_array(mebibytes))

    def renew() -> None:  # An array remembers its host copy, so each turn needs a new one.
        nonlocal device
        device = (device + 1).block_until_ready()

    return Job(lambda: np.asarray(device), host_checksum, before=renew)
