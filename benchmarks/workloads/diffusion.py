"""A workload from Diffusers, with random weights."""

from pathlib import Path
from typing import Any

import torch
from diffusers import AutoencoderKL, DDIMScheduler, StableDiffusionPipeline, UNet2DConditionModel
from harness.job import Job

from workloads.torch_common import checksum, gpu, until_idle


def offload(_: Path) -> Job:
    """One image in four steps, from models shaped like Stable Diffusion 1.5's: 1.8 GiB."""
    device, dtype = gpu(), torch.bfloat16
    with device:
        unet = UNet2DConditionModel(sample_size=64, cross_attention_dim=768)
        vae = AutoencoderKL(
            down_block_types=["DownEncoderBlock2D"] * 4,
            up_block_types=["UpDecoderBlock2D"] * 4,
            block_out_channels=[128, 256, 512, 512],
            layers_per_block=2,
        )
        prompt = torch.randn(1, 77, 768, dtype=dtype)
        noise = torch.randn(1, 4, 64, 64, dtype=dtype)
    pipeline = StableDiffusionPipeline(
        unet=unet.to(dtype),
        vae=vae.to(dtype),
        scheduler=DDIMScheduler(steps_offset=1, clip_sample=False),
        text_encoder=None,
        tokenizer=None,
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )
    pipeline.set_progress_bar_config(disable=True)
    pipeline.enable_model_cpu_offload(device=device)

    def run() -> Any:
        return pipeline(
            prompt_embeds=prompt,
            latents=noise,
            num_inference_steps=4,
            guidance_scale=1,
            output_type="pt",
        ).images

    return Job(until_idle(run), checksum)
