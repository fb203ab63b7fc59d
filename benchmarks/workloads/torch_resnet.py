"""A workload from torchvision, with random weights."""

from pathlib import Path
from typing import Any

import torch
from harness.job import Job
from torchvision.models import resnet152

from workloads.torch_common import checksums, gpu, until_idle


def save_on_cpu(_: Path) -> Job:
    """A training step whose activations wait in host memory for the backward pass."""
    with gpu():
        model = resnet152()
        images, labels = torch.randn(32, 3, 224, 224), torch.randint(1000, [32])
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)

    def step() -> Any:
        optimizer.zero_grad()
        with torch.autograd.graph.save_on_cpu():
            loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        return [parameter.grad for parameter in model.parameters()]

    return Job(until_idle(step), checksums)
