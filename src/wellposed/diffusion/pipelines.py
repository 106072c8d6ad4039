"""What must be known of a diffusers pipeline, whether it was opened here or is the user's own."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from accelerate.hooks import CpuOffload
from accelerate.utils import has_offloaded_params
from diffusers import StableDiffusionImg2ImgPipeline, StableDiffusionXLImg2ImgPipeline
from torch import Tensor, nn

from wellposed.errors import InputError

type Pipeline = Any  # diffusers builds its pipelines' attributes as it runs

SMALL_UNET = 50_000_000  # parameters
BYTE_TOKENS = 256  # every CLIP tokenizer has at least these
SAMPLED = 10_000  # values of each weight, in a checksum


def networks(pipeline: Pipeline) -> dict[str, nn.Module]:
    return {name: part for name, part in pipeline.components.items() if isinstance(part, nn.Module)}


def checksum(pipeline: Pipeline) -> int:
    """Of the scheduler, the precision and a sample of every weight, since all would take seconds."""
    settings = {key: value for key, value in pipeline.scheduler.config.items() if not key.startswith("_")}
    described = [type(pipeline.scheduler).__name__, sorted(settings.items()), pipeline.unet.dtype]
    total = zlib.crc32(repr(described).encode())
    for _, network in sorted(networks(pipeline).items()):
        for weight in network.parameters():
            if not weight.is_meta:  # as it is under sequential offload
                sample = weight.detach().flatten()[:: 1 + weight.numel() // SAMPLED]
                total = zlib.crc32(sample.float().cpu().numpy().tobytes(), total)
    return total


def is_small(pipeline: Pipeline) -> bool:
    return pipeline.unet.num_parameters() < SMALL_UNET


def is_distilled(pipeline: Pipeline) -> bool:
    """Whether the UNet takes the guidance as an input, as a latent consistency model's does."""
    return pipeline.unet.config.time_cond_proj_dim is not None


def is_offloaded(pipeline: Pipeline) -> bool:
    """Whether its weights leave the device between uses."""
    return any(
        isinstance(getattr(module, "_hf_hook", None), CpuOffload) or has_offloaded_params(module)
        for module in pipeline.unet.modules()
    )


def require_supported(pipeline: Pipeline) -> None:
    if any(getattr(pipeline, part, None) is None for part in ("unet", "vae", "text_encoder", "tokenizer")):
        raise InputError(
            "This is not a whole Stable Diffusion 1.x, 2.x or XL pipeline. Refiners are not taken."
        )
    for name in ("tokenizer", "tokenizer_2"):
        tokenizer = getattr(pipeline, name, None)
        if tokenizer is not None and tokenizer.vocab_size < BYTE_TOKENS:  # as transformers makes of no files
            raise InputError("This model's tokenizer is empty. Its files are missing.")
    if pipeline.unet.config.in_channels != pipeline.vae.config.latent_channels:
        raise InputError("This model takes a picture or a mask. Only text-to-image models are taken.")
    if pipeline.vae.config.get("shift_factor"):
        raise InputError("This model's VAE has a shift_factor, which Stable Diffusion's pipelines ignore.")


def allow_gradients(pipeline: Pipeline) -> None:
    """Weights made in `torch.inference_mode()` pass no gradient, so they give way to equal copies."""
    with torch.inference_mode(False):
        for network in networks(pipeline).values():
            for module in network.modules():
                for name, weight in list(module.named_parameters(recurse=False)):
                    if weight.is_inference():
                        setattr(module, name, nn.Parameter(weight.detach().clone(), weight.requires_grad))
                for name, buffer in list(module.named_buffers(recurse=False)):
                    if buffer.is_inference():
                        setattr(module, name, buffer.clone())


def image_to_image(pipeline: Pipeline) -> Pipeline:
    """A stock pipeline on the same parts. Unlike `from_pipe`, this leaves their precision alone."""
    if "text_encoder_2" in pipeline.components:
        twin = StableDiffusionXLImg2ImgPipeline(
            **pipeline.components,
            force_zeros_for_empty_prompt=pipeline.config.force_zeros_for_empty_prompt,
            add_watermarker=pipeline.watermark is not None,
        )
    else:
        twin = StableDiffusionImg2ImgPipeline(**pipeline.components, requires_safety_checker=False)
    twin.set_progress_bar_config(**getattr(pipeline, "_progress_bar_config", {}))
    return twin


def not_finite(what: str, dtype: torch.dtype) -> InputError:
    advice = "Try --precision float32." if dtype == torch.float16 else "Its weights may be damaged."
    return InputError(f"The model's {what} gives numbers that are not finite. {advice}")


@contextmanager
def careful_decoding(pipeline: Pipeline) -> Iterator[None]:
    """Around a call of the pipeline, which would make a black picture of numbers that are not finite."""
    vae = pipeline.vae
    dtype = vae.dtype

    def require_finite(decoder: nn.Module, inputs: tuple[Tensor, ...], pixels: Tensor) -> None:
        if not pixels.isfinite().all():
            raise not_finite("VAE", dtype)

    try:
        with vae.decoder.register_forward_hook(require_finite):
            yield
    finally:
        if vae.dtype != dtype:  # SDXL decodes in float32, and goes back only if all went well
            vae.to(dtype=dtype)
