"""Workloads on one saved Llama of 2.6 GiB, with random weights."""

from pathlib import Path
from typing import Any

import torch
from accelerate import cpu_offload
from harness.job import Job, shared_file
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, LlamaConfig, LlamaForCausalLM

from workloads.torch_common import checksum, gpu, state_checksums, until_idle


def saved_llama(folder: Path) -> Path:
    def write(path: Path) -> None:
        config = LlamaConfig(hidden_size=2048, intermediate_size=8192, num_hidden_layers=19)
        with gpu():
            model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
        model.save_pretrained(path)

    return shared_file(folder / "llama", write)


def from_pretrained(folder: Path) -> Job:
    path, device = saved_llama(folder), gpu()
    return Job(
        until_idle(lambda: LlamaForCausalLM.from_pretrained(path, dtype="auto", device_map=device)),
        lambda model: state_checksums(model.state_dict()),
    )


def load_tensors(folder: Path) -> Job:
    path, device = saved_llama(folder) / "model.safetensors", gpu()
    return Job(until_idle(lambda: load_file(path, device=str(device))), state_checksums)


def offload(folder: Path) -> Job:
    """One forward pass, in which Accelerate uploads each layer as it is reached."""
    path, device = saved_llama(folder), gpu()
    model = cpu_offload(LlamaForCausalLM.from_pretrained(path, dtype="auto"), device)
    tokens = torch.randint(model.config.vocab_size, [1, 512], device=device)

    def run() -> Any:
        with torch.no_grad():
            return model(tokens, use_cache=False).logits

    return Job(until_idle(run), checksum)
