"""What the PyTorch workloads share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Callable

import torch
from harness.job import SkipError, host_checksum


def gpu() -> Any:
    """The device, with every generator reset, so that all sides build the same weights."""
    if not torch.cuda.is_available():
        raise SkipError("this PyTorch cannot use the GPU")
    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    return torch.device("cuda", 0)


def until_idle(work: Callable[[], Any]) -> Callable[[], Any]:
    def run() -> Any:
        output = work()
        torch.cuda.synchronize()
        return output

    return run


def checksum(tensor: Any) -> list[int]:
    """Computed where the tensor is. On the GPU, each word is weighted by its place."""
    words = tensor.detach().reshape(-1).view(torch.int16)
    if words.is_cpu:
        return host_checksum(words.numpy())
    if tensor.is_floating_point() and not tensor.isfinite().all():
        raise ArithmeticError("the output overflowed, so equal outputs would prove nothing")
    return [
        int((part * torch.arange(1, 2 * len(part), 2, device=part.device)).sum())
        for part in words.split(1 << 24)
    ]


def checksums(tensors: Iterable[Any]) -> list[list[int]]:
    return [checksum(tensor) for tensor in tensors]


def state_checksums(state: Mapping[str, Any]) -> list[list[int]]:
    return checksums(state[name] for name in sorted(state))
