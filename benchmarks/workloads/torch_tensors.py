"""PyTorch workloads that copy data."""

import shutil
from pathlib import Path
from typing import Any

import torch
from harness.job import MIB, Job, SkipError, shared_file

from workloads.arrays import random_array
from workloads.torch_common import checksum, checksums, gpu, until_idle


def upload(_: Path) -> Job:
    device, array = gpu(), random_array()
    pinned = torch.from_numpy(array).pin_memory()
    spare = torch.empty_like(pinned, device=device)
    return Job(
        until_idle(lambda: torch.from_numpy(array).to(device)),
        checksum,
        pinned=until_idle(lambda: spare.copy_(pinned)),
    )


def download(_: Path) -> Job:
    return Job(torch.from_numpy(random_array()).to(gpu()).cpu, checksum)


def small_copies(_: Path) -> Job:
    """Shows what the shim costs a program that it cannot help."""
    device = gpu()
    rows = torch.randn(2000, 1024).unbind()
    weights = torch.randn(1024, 1024, device=device)
    return Job(
        lambda: [(weights @ row.to(device)).relu().cpu() for row in rows],
        lambda outputs: checksum(torch.stack(outputs)),
    )


def moe_prefill(folder: Path) -> Job:
    """Uploads each expert from a mapped file just before the kernels that use it."""
    device, width, dtype = gpu(), 2048, torch.bfloat16
    tokens = torch.randn(2048, width, device=device, dtype=dtype)
    sizes = [mebibytes * MIB // dtype.itemsize for mebibytes in (1, 2, 4, 8, 16)] * 32

    def write(path: Path) -> None:
        weights = torch.randn(sum(sizes), device=device, dtype=dtype) / width**0.5
        weights.view(torch.int16).cpu().numpy().tofile(path)

    path = shared_file(folder / "experts.bin", write)
    experts = torch.from_file(str(path), size=sum(sizes), dtype=dtype).split(sizes)

    def run() -> Any:
        hidden = tokens
        for expert in experts:
            weights = expert.to(device, non_blocking=True).view(-1, width)
            hidden = hidden + (hidden @ weights.T).relu() @ weights
            hidden = torch.nn.functional.layer_norm(hidden, [width])
        return hidden

    return Job(until_idle(run), checksum)


def data_loader(_: Path) -> Job:
    """The images are already decoded, and no model runs: only loading is timed."""
    device, batch, batches = gpu(), 256, 8
    images = torch.randn(batch, 3, 224, 224, device=device).cpu()
    if shutil.disk_usage("/dev/shm").total < 2 * batches * images.nbytes:
        raise SkipError(f"needs {2 * batches * images.nbytes // MIB} MiB in /dev/shm")
    loader = torch.utils.data.DataLoader(
        images,
        batch,
        sampler=torch.randint(batch, [batch * batches]).tolist(),
        num_workers=4,
        persistent_workers=True,
        multiprocessing_context="fork",
    )
    return Job(until_idle(lambda: [each.to(device) for each in loader]), checksums)
