"""PyTorch workloads that move a model's weights."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import torch
import torch.distributed.checkpoint as dcp
from harness.job import Job, shared_file

from workloads.torch_common import checksum, checksums, gpu, state_checksums, until_idle


def language_model(layers: int = 19) -> Any:
    """The matrices of a Llama, on the GPU: 250 MiB, and 128 MiB for each layer."""
    shapes = [(2048, 32000)] * 2 + ([(2048, 2048)] * 4 + [(2048, 8192)] * 3) * layers
    options = {"bias": False, "device": gpu(), "dtype": torch.bfloat16}
    return torch.nn.ModuleList(torch.nn.Linear(*shape, **options) for shape in shapes)


class ChecksumWriter(dcp.FileSystemWriter):  # type: ignore[misc]
    """Stages as its base does. The background write is not timed, so a checksum replaces it."""

    def write_data(self, plan: Any, planner: Any) -> Any:
        self.sums = {item.index.fqn: checksum(planner.resolve_data(item)) for item in plan.items}
        written = torch.futures.Future()
        written.set_result([])
        return written


def async_save(folder: Path) -> Job:
    state = language_model().state_dict()
    writer = ChecksumWriter(folder / f"checkpoint-{os.getpid()}")

    def wait(saving: Any) -> object:
        saving.result()
        return [writer.sums[name] for name in state]

    return Job(
        lambda: dcp.async_save(state, storage_writer=writer, no_dist=True),
        lambda sums: sums,
        finish=wait,
    )


def round_trip(_: Path) -> Job:
    model = language_model()
    return Job(until_idle(lambda: model.cpu().cuda().parameters()), checksums)


def wake(_: Path) -> Job:
    """A sleeping server keeps its weights in host memory, and has given back the GPU's."""
    device = gpu()
    weights = list(language_model().cpu().state_dict().values())
    return Job(
        until_idle(lambda: [tensor.to(device) for tensor in weights]),
        checksums,
        before=torch.cuda.empty_cache,
    )


def save(folder: Path) -> Job:
    state = language_model(layers=3).state_dict()
    path = folder / f"saved-{os.getpid()}.pt"
    return Job(
        lambda: torch.save(state, path),
        lambda _: state_checksums(torch.load(path, map_location="cpu", mmap=True)),
        before=lambda: path.unlink(missing_ok=True),
    )


def load(folder: Path) -> Job:
    device = gpu()
    path = shared_file(
        folder / "weights.pt", lambda path: torch.save(language_model(layers=3).state_dict(), path)
    )
    return Job(until_idle(lambda: torch.load(path, map_location=device)), state_checksums)
